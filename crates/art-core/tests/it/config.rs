use art_core::{AdapterOptions, ErrorKind, ProviderConfig};
use serde_json::json;

fn with(options: AdapterOptions) -> ProviderConfig {
    ProviderConfig::new("p", "m").with_options(options)
}

#[test]
fn a_model_name_splits_at_its_first_colon() {
    let config: ProviderConfig = "ollama:qwen3:8b".parse().unwrap();
    assert_eq!((config.provider_name(), config.model_id()), ("ollama", "qwen3:8b"));
    for wrong in ["", "ollama", "ollama:", ":m"] {
        assert_eq!(wrong.parse::<ProviderConfig>().unwrap_err().kind(), ErrorKind::InvalidConfig);
    }
}

#[test]
fn the_signature_covers_every_option_whatever_the_order() {
    let new = AdapterOptions::new;
    let [ab, ba] = [json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1})];
    let one = with(new().with_setting("x", ab).with_setting("y", 1));
    assert_eq!(one.signature(), with(new().with_setting("y", 1).with_setting("x", ba)).signature());
    let distinct = [
        one,
        with(new()),
        with(new().with_api_key("a")),
        with(new().with_api_key("b")),
        with(new().with_header("h", "a")),
        with(new().with_header("h", "b")),
        with(new().with_base_url("a")),
        ProviderConfig::new("pm", ""),
    ];
    let signatures: std::collections::HashSet<_> = distinct.iter().map(ProviderConfig::signature).collect();
    assert_eq!(signatures.len(), distinct.len());
}

#[test]
fn secrets_are_neither_printed_nor_stored_and_come_back_from_the_registered_options() {
    let url = "https://me:hush@host:1/v1?key=hush";
    let registered = AdapterOptions::new().with_api_key("hush").with_header("X-Token", "hush").with_base_url(url);
    let stored = json!(with(registered.clone()));
    assert!(!format!("{stored} {registered:?}").contains("hush"));
    let withheld = json!({"key": true, "headers": true, "part_of_url": true});
    assert_eq!(stored["adapter_options"], json!({"base_url": "https://host:1/v1", "withheld": withheld}));
    let loaded: ProviderConfig = serde_json::from_value(stored).unwrap();
    assert_eq!(loaded.options().lacks_secret_of(loaded.options()), Some("API key"));
    assert_eq!(registered.lacks_secret_of(loaded.options()), None);
    assert_eq!(with(loaded.options().clone().or(&registered)), with(registered));
}

#[test]
fn an_address_is_the_same_only_if_a_client_goes_to_the_same_host() {
    let at = |url| AdapterOptions::new().with_base_url(url);
    let home = at("https://home/v1");
    assert!(at("https://user:word@home/v1?token=1").has_address_of(&home));
    for other in
        [r"https://other\@home/v1", "https://other/@home/v1", "https://other?@home/v1", "https://other#@home/v1"]
    {
        assert!(!at(other).has_address_of(&home), "{other}");
    }
}
