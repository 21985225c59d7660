use art_core::{CallOptions, Cost, EventKind, EventStream, Metadata, Pricing, ProviderConfig, Usage};
use serde_json::json;

fn priced(usd: f64) -> Usage {
    Usage::new(10, 1).with_cost(Cost::from_usd(usd))
}

fn sum(usages: &[Usage]) -> Option<Cost> {
    let mut total = Usage::default();
    for usage in usages {
        total += usage;
    }
    total.cost
}

#[test]
fn a_total_says_when_it_leaves_a_call_out() {
    let unpriced = Usage::new(5, 5);
    assert_eq!(sum(&[unpriced.clone(), unpriced.clone()]), None);
    assert_eq!(json!(sum(&[priced(0.1), Usage::default(), priced(0.2)])), json!({"usd": 0.3}));
    for usages in [[unpriced.clone(), priced(0.1)], [priced(0.1), unpriced]] {
        let cost = sum(&usages).unwrap();
        assert_eq!((cost.usd(), cost.to_string().as_str()), (None, "at least $0.100"));
        assert_eq!(json!(cost), json!({"at_least_usd": 0.1, "has_unpriced_calls": true}));
        assert_eq!(serde_json::from_value::<Cost>(json!(cost)).unwrap(), cost);
    }
}

#[test]
fn a_small_cost_does_not_print_as_zero() {
    let printed = [0.0, 0.000_012_34, 0.038, 1234.5].map(|usd| Cost::from_usd(usd).to_string());
    assert_eq!(printed, ["$0.00", "$0.0000123", "$0.0380", "$1234.50"]);
}

#[test]
fn a_missing_count_matters_only_if_it_is_charged_for() {
    let mut input_only = Usage::default();
    input_only.input_tokens = Some(1000);
    let cut = Pricing::per_million(2.0, 8.0).cost(&input_only);
    assert_eq!(json!(cut), json!({"at_least_usd": 0.002, "unreported_calls": 1}));
    assert_eq!(Pricing::per_million(2.0, 0.0).cost(&input_only).usd(), Some(0.002));
    assert_eq!(Pricing::free().cost(&Usage::default()).usd(), Some(0.0));
    assert_eq!(Pricing::per_million(f64::NAN, 1.0).cost(&input_only), Cost::unpriced());
}

#[tokio::test]
async fn a_stream_is_priced_by_all_its_reports() {
    let (mut first, mut second) = (Usage::default(), Usage::default());
    first.input_tokens = Some(1000);
    second.output_tokens = Some(100);
    let reports = [first, second, Usage::default()].map(|usage| EventKind::from(Metadata::new().with_usage(usage)));
    let events = EventStream::from_events(&CallOptions::new("t", ProviderConfig::new("p", "m")), reports);
    let reply = events.priced(Pricing::per_million(3.0, 15.0)).reply().await.unwrap();
    assert_eq!(reply.metadata.usage, Usage::new(1000, 100).with_cost(Cost::from_usd(0.0045)));
}
