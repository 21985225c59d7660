use art_core::{
    CallOptions, Error, EventStream, Message, ModelParams, Prompt, ProviderAdapter, ProviderConfig, Result, Role,
    async_trait,
};
use art_example_adapter::AcmeAdapter;
use art_testkit::{conformance, strict::StrictProvider};

use crate::acme::Acme;

/// It drops parameters and media, retries, and puts its key into errors.
struct Spoilt(AcmeAdapter);

#[async_trait]
impl ProviderAdapter for Spoilt {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let options = options.clone().with_params(ModelParams::new());
        let only_text = |message: &Message| match message.role() {
            Role::User => Message::user(message.text()),
            _ => message.clone(),
        };
        let prompt = &prompt.iter().map(only_text).collect();
        let with_key = |error: Error| error.map_message(|why| format!("{why} ({})", StrictProvider::API_KEY));
        match self.0.call(prompt, &options).await {
            Err(error) if error.retry_after().is_some() => self.0.call(prompt, &options).await,
            outcome => outcome.map_err(with_key),
        }
    }
}

#[tokio::test]
async fn the_suite_names_each_fault() {
    let factory = |config: &ProviderConfig| AcmeAdapter::new(config).map(Spoilt);
    let suite = conformance::adapter(Acme, ProviderConfig::new("acme", "anvil-1"), factory);
    let found: String = *tokio::spawn(suite).await.unwrap_err().into_panic().downcast().unwrap();
    let failed: Vec<_> = found.lines().filter_map(|line| line.strip_prefix("- ")?.split_once(" (whole)")).collect();
    assert_eq!(
        failed.into_iter().map(|(check, _)| check).collect::<Vec<_>>(),
        [
            "a_rate_limit_is_reported_and_not_retried",
            "the_key_stays_out_of_urls_and_errors",
            "parameters_are_sent_or_reported",
            "media_are_sent_or_reported",
        ]
    );
}
