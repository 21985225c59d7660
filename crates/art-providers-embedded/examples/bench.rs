//! Compares the embedded model with llama.cpp's `llama-bench`, on the same GGUF file and threads, in turns.
//!
//! `cargo run --release -p art-providers-embedded --example bench -- [MODEL [ROUNDS [THREADS]]]`
//!
//! `llama-bench` must be on `PATH`. The exit status is 1 if decoding is slower than it, or memory peaks at 6 GB.

use std::{
    error::Error,
    path::Path,
    process::{Command, ExitCode},
    time::Instant,
};

use art_core::{AdapterOptions, CallOptions, Metadata, ModelParams, ProviderAdapter, ProviderConfig};
use art_providers_embedded::{EmbeddedFactory, Progress, RECOMMENDED_MODEL};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DECODED_TOKENS: u32 = 64;
const MEMORY_LIMIT_GB: f64 = 6.0;

/// In tokens per second.
struct Speed {
    prompt: f64,
    decode: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let model = arguments.next().unwrap_or(RECOMMENDED_MODEL.into());
    let rounds: usize = arguments.next().map_or(Ok(5), |text| text.parse())?.max(1);
    let threads = arguments.next().map_or(Ok(std::thread::available_parallelism()?.get()), |text| text.parse())?;
    let options = AdapterOptions::new().with_setting("threads", threads).with_setting("keep_prompts", false);
    let config = ProviderConfig::new("embedded", &model).with_options(options);

    let factory = EmbeddedFactory::new().with_progress(announce);
    let started = Instant::now();
    let adapter = factory.load(&config).await?;
    println!("{model}, {threads} threads, ready in {:.1} s", started.elapsed().as_secs_f64());
    let file = factory.cached_file(&config).ok_or("the model has left the cache")?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 1..=rounds {
        let (art, prompt_tokens) = measure(&adapter, &config).await?;
        let llama = llama_bench(&file, threads, prompt_tokens)?;
        print_row(&format!("round {round}, {prompt_tokens} prompt tokens"), &art, &llama);
        ours.push(art);
        theirs.push(llama);
    }
    let (art, llama, peak) = (median(&ours), median(&theirs), peak_memory_gb());
    print_row("median", &art, &llama);
    println!("peak memory: {}", peak.map_or("unknown on this system".into(), |peak| format!("{peak:.2} GB")));
    let passed = art.decode >= llama.decode && peak.is_none_or(|peak| peak < MEMORY_LIMIT_GB);
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn announce(progress: &Progress) {
    if let Progress::DownloadPlanned { model, total_bytes, .. } = progress {
        println!("downloading {model} ({} MB)", total_bytes / 1_000_000);
    }
}

fn print_row(label: &str, art: &Speed, llama: &Speed) {
    let pair = |art: f64, llama: f64| format!("ART {art:.1}, llama-bench {llama:.1} tokens/s ({:.2}x)", art / llama);
    println!("{label}: decode {}; prompt {}", pair(art.decode, llama.decode), pair(art.prompt, llama.prompt));
}

/// Times whole calls, with template, sampling and detokenizing, which llama-bench leaves out.
async fn measure(adapter: &dyn ProviderAdapter, config: &ProviderConfig) -> Result<(Speed, u64)> {
    let long = ask(adapter, config, &"The quick brown fox jumps over the lazy dog. ".repeat(50), 1).await?;
    let short = ask(adapter, config, "Write a long story about a lighthouse.", DECODED_TOKENS + 1).await?;
    let per_second = |tokens: u64, ms: u64| tokens as f64 * 1000.0 / ms as f64;
    let speed = || {
        let read = long.usage.input_tokens? - long.usage.cached_tokens?;
        let decode = per_second(short.usage.output_tokens? - 1, short.generation_ms? - short.first_token_ms?);
        Some((Speed { prompt: per_second(read, long.first_token_ms?), decode }, read))
    };
    Ok(speed().ok_or("the model did not report its usage and timings")?)
}

async fn ask(adapter: &dyn ProviderAdapter, config: &ProviderConfig, text: &str, cap: u32) -> Result<Metadata> {
    let options = CallOptions::new("bench", config.clone()).with_params(ModelParams::new().with_max_tokens(cap));
    Ok(adapter.call(&text.into(), &options).await?.reply().await?.metadata)
}

fn llama_bench(file: &Path, threads: usize, prompt_tokens: u64) -> Result<Speed> {
    let flags = format!("-t {threads} -p {prompt_tokens} -n {DECODED_TOKENS} -r 1 -ngl 0 -o json");
    let output = Command::new("llama-bench").arg("-m").arg(file).args(flags.split(' ')).output();
    let output = output.map_err(|error| format!("cannot run llama-bench: {error}"))?;
    let tests: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match (tests[0]["avg_ts"].as_f64(), tests[1]["avg_ts"].as_f64()) {
        (Some(prompt), Some(decode)) => Ok(Speed { prompt, decode }),
        _ => Err(format!("llama-bench failed: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn median(speeds: &[Speed]) -> Speed {
    let middle = |figure: fn(&Speed) -> f64| {
        let mut figures: Vec<_> = speeds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    Speed { prompt: middle(|speed| speed.prompt), decode: middle(|speed| speed.decode) }
}

fn peak_memory_gb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e9)
}
