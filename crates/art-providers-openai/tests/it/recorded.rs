//! Real providers' traffic.

use art_providers_openai::{ChatAdapter, ResponsesAdapter};

use crate::recordings::replay_all;

#[tokio::test]
async fn chat_completions() {
    replay_all("openai-chat", ChatAdapter::new).await;
}

#[tokio::test]
async fn responses() {
    replay_all("openai-responses", ResponsesAdapter::new).await;
}
