//! Compares costs with those of the genai-prices package, which `cargo xtask live` installs.

use std::{env, process::Command};

use art_core::Usage;

use super::*;

#[derive(Debug, Deserialize)]
struct Case {
    seller: String,
    model: String,
    second: u64,
    usage: Usage,
    /// `None` if the package does not know the model.
    usd: Option<f64>,
}

fn seller(name: &str) -> Seller {
    match name {
        "aws" => Seller::Bedrock,
        "azure" => Seller::Azure,
        "google" => Seller::Vertex,
        "anthropic" => Host::Anthropic.into(),
        "cerebras" => Host::Cerebras.into(),
        "deepseek" => Host::DeepSeek.into(),
        "groq" => Host::Groq.into(),
        "mistral" => Host::Mistral.into(),
        "openai" => Host::OpenAi.into(),
        "openrouter" => Host::OpenRouter.into(),
        "together" => Host::Together.into(),
        "x-ai" => Host::Xai.into(),
        other => panic!("no seller is named {other}"),
    }
}

/// `ART_PRICES_SEED` and `ART_PRICES_CASES` draw other cases.
#[test]
#[ignore = "needs genai-prices; run `cargo xtask live -p art-models`"]
fn costs_equal_those_of_genai_prices() {
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/price_cases.py"));
    python.args([setting("ART_PRICES_SEED", "2027"), setting("ART_PRICES_CASES", "200")]);
    let output = python.env("PYTHONPATH", env::var("ART_LIVE_GENAI_PRICES").unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let cases: Vec<Case> = serde_json::from_slice(&output.stdout).unwrap();

    let mut differences = Vec::new();
    for case in &cases {
        let (config, moment) = (ProviderConfig::new("p", &case.model), Timestamp::from_millis(case.second * 1000));
        let ours =
            pricing_by_clock(seller(&case.seller), &config, move || moment).and_then(|it| it.cost(&case.usage).usd());
        let is_equal = match (ours, case.usd) {
            (Some(ours), Some(theirs)) => (ours - theirs).abs() <= 1e-12,
            (ours, theirs) => ours == theirs,
        };
        if !is_equal {
            differences.push(format!("{ours:?} for {case:?}"));
        }
    }
    let priced = cases.iter().filter(|case| case.usd.is_some()).count();
    println!("{} of {} cases are equal; {priced} have a price", cases.len() - differences.len(), cases.len());
    assert!(priced >= 200 && differences.is_empty(), "{differences:#?}");
}
