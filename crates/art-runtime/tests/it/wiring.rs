use art_core::{Error, ErrorKind, ProviderConfig};
use art_runtime::{Config, Runtime};
use art_testkit::{
    ScriptedModel, ScriptedReply,
    strict::{StrictProvider, Wire},
};

use crate::runtime;

#[tokio::test]
async fn each_provider_of_a_chain_gets_its_own_headers_and_body_fields() {
    let down = ScriptedReply::error(Error::new(ErrorKind::Overloaded, "busy"));
    let first = StrictProvider::start(Wire::ChatCompletions, [down]).await.unwrap();
    let second = StrictProvider::start(Wire::Ollama, ["Hello."]).await.unwrap();
    let toml = format!(
        r#"
        fallback = ["ollama:m"]
        retries = 0
        system = "Be brief."
        providers.ollama = {{ base_url = "{}", settings.num_ctx = 999 }}
        [providers.lab]
        kind = "openai-compatible"
        base_url = "{}"
        api_key_env = "KEY"
        headers_env.x-team = "TEAM"
        extra_body.user = "me"
        "#,
        second.base_url(),
        first.base_url()
    );
    let runtime = runtime(&toml, &[("KEY", "k"), ("TEAM", "blue")]).unwrap();

    let result = runtime.agent("lab:m".parse().unwrap()).build().run("Hi.").await.unwrap();

    assert_eq!(result.response.unwrap(), "Hello.");
    let (first, second) = (&first.requests()[0], &second.requests()[0]);
    assert_eq!((first.headers["x-team"].as_str(), first.body["user"].as_str()), ("blue", Some("me")));
    assert_eq!((second.headers.get("x-team"), second.body.get("user")), (None, None));
    assert_eq!(
        (second.body["options"]["num_ctx"].as_u64(), second.body["messages"][0]["content"].as_str()),
        (Some(999), Some("Be brief."))
    );
}

#[tokio::test]
async fn an_adapter_of_ones_own_can_be_configured_like_any_other() {
    let config = Config::parse("providers.copy = { kind = \"mine\", max_parallel = 7 }", [("", ""); 0]).unwrap();
    let factory = |_: &ProviderConfig| Ok(ScriptedModel::new(["Mine."]));
    let runtime = Runtime::builder(config).provider("mine", factory).build().unwrap();
    assert_eq!(runtime.agent("copy:m".parse().unwrap()).build().run("Hi.").await.unwrap().response.unwrap(), "Mine.");
    assert_eq!(runtime.manager().stats().iter().find(|stats| stats.name == "copy").unwrap().max_parallel, 7);
}
