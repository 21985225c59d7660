//! Token counts, under either wire's names.

use art_core::Usage;
use serde::Deserialize;

/// Counts are floats because some hosts write `12.0`.
#[derive(Deserialize)]
struct Report {
    prompt_tokens: Option<f64>,
    input_tokens: Option<f64>,
    completion_tokens: Option<f64>,
    output_tokens: Option<f64>,
    total_tokens: Option<f64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<f64>,
    cache_read_input_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
    num_cached_tokens: Option<f64>,
    cached_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

/// `None` for a report that is empty or cannot be read, which does not fail a reply.
pub(super) fn read(json: &str) -> Option<Usage> {
    let report: Report = serde_json::from_str(json).ok()?;
    let input = report.prompt_tokens_details.or(report.input_tokens_details).unwrap_or_default();
    let output = report.completion_tokens_details.or(report.output_tokens_details).unwrap_or_default();
    let mut usage = Usage::default();
    usage.input_tokens = first([report.prompt_tokens, report.input_tokens]);
    usage.output_tokens = first([report.completion_tokens, report.output_tokens]);
    usage.cached_tokens = first([
        input.cached_tokens,
        report.prompt_cache_hit_tokens,
        report.cache_read_input_tokens,
        report.num_cached_tokens,
        report.cached_tokens,
    ]);
    usage.cache_write_tokens = first([input.cache_write_tokens, report.cache_creation_input_tokens]);
    usage.reasoning_tokens = first([output.reasoning_tokens, report.reasoning_tokens]);

    // Some hosts, such as xAI, count reasoning beside the output; their total shows it.
    if let (Some(input), Some(output), Some(reasoning)) =
        (usage.input_tokens, usage.output_tokens, usage.reasoning_tokens)
        && first([report.total_tokens]) == Some(input.saturating_add(output).saturating_add(reasoning))
    {
        usage.output_tokens = Some(output.saturating_add(reasoning));
    }
    Some(usage).filter(|usage| !usage.is_unknown())
}

fn first<const N: usize>(counts: [Option<f64>; N]) -> Option<u64> {
    counts.into_iter().flatten().find(|count| *count >= 0.0).map(|count| count as u64)
}
