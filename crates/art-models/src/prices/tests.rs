use art_core::{AdapterOptions, Usage};
use serde_json::{Value, json};

use super::*;

const NEW_YEAR_2027: u64 = 1_798_761_600;

fn usd_at(second: u64, seller: impl Into<Seller>, config: &ProviderConfig, usage: &Usage) -> Option<f64> {
    pricing_by_clock(seller.into(), config, move || Timestamp::from_millis(second * 1000))?.cost(usage).usd()
}

/// What a thousand tokens in and a thousand out cost.
fn usd(seller: impl Into<Seller>, model: &str) -> Option<f64> {
    usd_at(NEW_YEAR_2027, seller, &ProviderConfig::new("p", model), &Usage::new(1000, 1000))
}

fn with_setting(model: &str, name: &str, value: Value) -> ProviderConfig {
    ProviderConfig::new("p", model).with_options(AdapterOptions::new().with_setting(name, value))
}

#[test]
fn every_row_can_be_read() {
    assert!(list::ROWS.lines().count() > 1000);
    for row in list::ROWS.lines() {
        let cells = row.splitn(3, '\t').nth(2).unwrap();
        assert_eq!(Schedule::read(cells).is_some(), cells != "null", "{row}");
    }
}

#[test]
fn a_model_is_found_under_each_sellers_name_for_it() {
    assert_eq!(usd(Host::Anthropic, "Claude-Haiku-4-5-20251001"), Some(0.006));
    assert_eq!(usd(Seller::Vertex, "claude-haiku-4-5@20251001"), Some(0.006));
    assert_eq!(usd(Seller::Bedrock, "global.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(0.006));
    assert_eq!(usd(Seller::Bedrock, "eu.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(0.0066));
    assert_eq!(usd(Host::Bedrock, "eu.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(0.0066));
    assert_eq!(usd(Seller::Azure, "gpt-4o-20240806"), Some(0.0125));
    assert_eq!(usd(Host::Gemini, "models/gemini-2.5-pro"), Some(0.009));
}

#[test]
fn what_is_not_known_to_be_free_has_no_price() {
    for (host, model) in [
        (Host::OpenAi, "unheard-of"),
        (Host::OpenAi, "whisper-1"),
        (Host::Compatible, "gpt-4o"),
        (Host::Cerebras, "qwen-3-coder-480b"),
        (Host::SelfHosted, "gpt-oss:120b-cloud"),
    ] {
        assert_eq!(usd(host, model), None, "{model}");
    }
    let served_at = |url| {
        let config = ProviderConfig::new("p", "qwen3").with_options(AdapterOptions::new().with_base_url(url));
        usd_at(0, Host::SelfHosted, &config, &Usage::new(9, 9))
    };
    assert_eq!(["http://localhost:1", "http://[::1]/v1"].map(served_at), [Some(0.0); 2]);
    assert_eq!(["https://ollama.com", "http://localhost@gpu.example", "?"].map(served_at), [None; 3]);
}

#[test]
fn a_stated_price_has_cache_rates_and_tiers() {
    let tiers = json!([{"above": 1000, "price": {"input": 20, "output": 100}}]);
    let price =
        json!({"input": 10, "output": 50, "cache_read": 1, "cache_write": 12, "cache_write_1h": 30, "tiers": tiers});
    let config = with_setting("gpt-4o", "models", json!({"gpt-4o": {"price": price}}));
    let mut usage = Usage::new(1000, 10);
    usage.cached_tokens = Some(500);
    usage.cache_write_tokens = Some(300);
    usage.cache_write_1h_tokens = Some(100);
    assert_eq!(usd_at(0, Host::OpenAi, &config, &usage), Some(0.0084));
    usage.input_tokens = Some(1001);
    assert_eq!(usd_at(0, Host::OpenAi, &config, &usage), Some(0.02102));
}

#[test]
fn writes_are_priced_for_an_hour_if_that_was_asked_for() {
    let mut usage = Usage::new(1000, 0);
    usage.cache_write_tokens = Some(1000);
    let written = |ttl: &str| {
        let config = with_setting("global.anthropic.claude-sonnet-5-5", "prompt_cache", ttl.into());
        usd_at(NEW_YEAR_2027, Seller::Bedrock, &config, &usage)
    };
    assert_eq!(["5m", "1h"].map(written), [Some(0.0025), Some(0.004)]);
}

#[test]
fn a_deployment_costs_what_its_model_does() {
    let config = with_setting("ours", "models", json!({"ours": {"like": "gpt-4o"}}));
    assert_eq!(usd_at(0, Seller::Azure, &config, &Usage::new(1000, 1000)), Some(0.0125));
}

#[test]
fn a_price_follows_the_day_and_the_hour() {
    let config = ProviderConfig::new("p", "deepseek-v4-pro");
    let input_at = |second| usd_at(second, Host::DeepSeek, &config, &Usage::new(1_000_000, 0)).unwrap();
    let moments = [0, NEW_YEAR_2027, NEW_YEAR_2027 + 3600, NEW_YEAR_2027 + 4 * 3600];
    assert_eq!(moments.map(input_at), [0.435, 0.66, 1.32, 0.66]);
}

#[test]
fn a_wrong_price_is_refused_by_name() {
    for (price, cause) in [
        (json!({"input": -1, "output": 1}), "0 or more"),
        (json!({"input": 1}), "missing field `output`"),
        (json!({"input": 1, "output": 1, "cached": 1}), "unknown field `cached`"),
    ] {
        let config = with_setting("m", "models", json!({"m": {"price": price}}));
        assert!(crate::Model::find(Host::OpenAi, &config).unwrap_err().message().contains(cause), "{cause}");
    }
}
