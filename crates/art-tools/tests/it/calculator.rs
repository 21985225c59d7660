use art_core::{Tool, ToolContext};
use art_tools::Calculator;
use futures_util::FutureExt;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::support::{assert_error, holding, shown};

fn calculate(expression: &str) -> String {
    let arguments = json!({"expression": expression, "scope": {"x": 2.5, "n": -3}});
    Calculator::new().run(arguments, &ToolContext::new()).now_or_never().unwrap().render().into_owned()
}

#[test]
fn results_are_right() {
    let cases = [
        ("1234 * 5678", "7006652"),
        ("1234 × 5678 =", "7006652"),
        ("1234 x 5678", "7006652"),
        ("2 + 3 * 4 - 10 / 4", "11.5"),
        ("-2^2 + 2^3^2 + 2**-1", "508.5"),
        ("2^100 + 1", "1267650600228229401496703205377"),
        ("9007199254740993 * 3 / 3", "9007199254740993"),
        ("(10^20 + 1) / 2", "50000000000000000000.5"),
        ("100.1 - 100 + .2", "0.3"),
        ("1/3", "0.333333333333333"),
        ("-1/8 + 1_000 + 1.5e-3", "999.8765"),
        ("1e-30", "1e-30"),
        ("-7 % 3 + 7 // 2", "5"),
        ("17% of 2350 - 200 * (5%) + 50% * 2", "390.5"),
        ("25!", "15511210043330985984000000"),
        ("combinations(52, 5) + nPr(5, 2) + comb(2, 3)", "2598980"),
        ("sqrt(2)", "1.4142135623731"),
        ("Math.sqrt(10^40)", "100000000000000000000"),
        ("exp(50)", "5.18470552858707e21"),
        ("sin(pi) + cos(60°)", "0.5"),
        ("log(e) + log(8, 2) + log10(1000)", "7"),
        ("mean([1, 2, 6]) + median(4, 1, 3, 2) + max(1, pi, 4)", "9.5"),
        ("variance(2, 4, 6) + std(2, 4, 6)", "6"),
        ("gcd(12, 18) * lcm(4, 6)", "72"),
        ("round(2.675, 2) + floor(-0.5) + abs(n) * x", "9.18"),
        ("round(1.0001^100000, 9)", "22015.456048552"),
    ];
    let wrong: Vec<_> =
        cases.iter().map(|(it, expected)| (it, expected, calculate(it))).filter(|it| *it.1 != it.2).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn faults_are_named() {
    let cases = [
        ("1 +", "a number at the end"),
        ("(1", "`)`"),
        ("1,234 * 2", "without commas"),
        ("2 3", "an operator"),
        ("1.2.3", "not a number"),
        ("1 / (2 - 2)", "Division by zero"),
        ("0^-1", "Division by zero"),
        ("sqrt(-1)", "not a real number"),
        ("tan(pi / 2)", "infinite"),
        ("y + 1", "`y` has no value"),
        ("foo(1)", "No function `foo`"),
        ("2.5!", "not a whole number"),
        ("9^9^9^9", "too large"),
        ("(10^15)!", "too large"),
        (&"(".repeat(1000), "nested deeper"),
        (&"-".repeat(1000), "nested deeper"),
        (&"1+".repeat(3000), "longer than"),
        (&format!("sum(1/3^8000{})", ",1".repeat(1900)), "too many large numbers"),
        (&"3^8000+".repeat(400), "too many large numbers"),
    ];
    for (expression, words) in cases {
        assert_error(&calculate(expression), words);
    }
}

#[test]
fn close_fractions_are_compared_on_a_small_stack() {
    let (one, other) = ("3^8380 / 5^5720", "(3^8380 + 1) / (5^5720 + 2)");
    let expressions = [format!("max({other}, {one}) - {one}"), format!("floor(sqrt({other}))")];
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(move || expressions.map(|it| calculate(&it)));
    assert_eq!(thread.unwrap().join().unwrap(), ["0", "1"]);
}

#[tokio::test]
async fn ans_belongs_to_its_conversation() {
    let registry = holding(Calculator::new());
    let within = async |thread: &str, expression: &str| {
        shown(&registry, "calculator", json!({"expression": expression}), &ToolContext::new().with_thread_id(thread))
            .await
    };
    within("a", "1/3").await;
    assert_error(&within("b", "ans").await, "no previous result");
    assert_error(&within("a", "1/0").await, "zero");
    assert_eq!(within("a", "ans * 3").await, "1");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whole_numbers_are_exact(a: i64, b: i64, c: i64) {
        let expected = i128::from(a) * i128::from(b) - i128::from(c);
        prop_assert_eq!(calculate(&format!("{a} * {b} - {c}")), expected.to_string());
    }

    #[test]
    fn no_expression_panics(text in r"((0|9|\.5|1e308|1e-400|pi|é|-1|(round|comb|lcm|std|ln)\(0,99\))[-+*/^%!,()]){0,5}(0|-9|2e9)") {
        prop_assert!(!calculate(&text).is_empty());
    }
}
