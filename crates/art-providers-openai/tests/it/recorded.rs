//! Real providers' traffic.

use art_providers_openai::{ChatAdapter, ResponsesAdapter};

use crate::recordings::replay_all;

#[tokio::test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
async fn shared_recordings_of_chat_completions_replay() {
    replay_all("openai-chat", ChatAdapter::new).await;
}

#[tokio::test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
async fn shared_recordings_of_responses_replay() {
    replay_all("openai-responses", ResponsesAdapter::new).await;
}
