//! The embeddings beside those of sentence-transformers itself.

use std::{env, fs, path::Path, process::Command};

use art_core::EmbedTask;
use art_providers_embedded::DEFAULT_EMBEDDING_MODEL;
use tempfile::TempDir;

use crate::embedding::{load, truncating};

fn texts() -> Vec<String> {
    let short = [
        "",
        " \t\n",
        "a",
        "The quick brown fox jumps over the lazy dog.",
        "  SHOUTING, with   odd\tspacing\r\nand a line break  ",
        "Über den Wolken muß die Freiheit wohl grenzenlos sein.",
        "Cafe\u{301} or café? İstanbul, ΟΔΥΣΣΕΥΣ, ﬁne.",
        "Съешь ещё этих мягких французских булок.",
        "東京は日本の首都です。我喜欢学习中文。",
        "안녕하세요, 만나서 반갑습니다.",
        "مرحبا بالعالم، كيف حالك؟ שלום",
        "नमस्ते दुनिया สวัสดี",
        "🙂",
        "Ship it 🚀🎉 with 👩‍👩‍👧‍👦 and 🇳🇴!",
        "zero\u{200b}width, no\u{a0}break, nul\0 and \u{feff}\u{fffd}",
        "[CLS] special [SEP] tokens [MASK] in the [PAD] text [UNK]",
        "fn main() { println!(\"{}\", 6 * 7); } // https://example.com/a?b=1.5e-3",
    ];
    let prose = include_str!("../../../../../LICENSE-APACHE");
    let long = ["x".repeat(20_000), "word ".repeat(254), "word ".repeat(255), "漢字".repeat(3000), prose.into()];
    let padded = format!("{}late words", " ".repeat(40_000));
    short.map(String::from).into_iter().chain(long).chain([padded]).collect()
}

fn length(vector: &[f32]) -> f64 {
    dot(vector, vector).sqrt()
}

fn dot(one: &[f32], other: &[f32]) -> f64 {
    one.iter().zip(other).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

async fn compare(name: &str, as_variant: bool) {
    let python = env::var_os("ART_LIVE_SENTENCE_PYTHON").expect("ART_LIVE_SENTENCE_PYTHON; run `cargo xtask live`");
    let (folder, texts) = (TempDir::new().unwrap(), texts());
    fs::write(folder.path().join("texts.json"), serde_json::to_vec(&texts).unwrap()).unwrap();
    let mut reference = Command::new(python);
    reference.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/live/embeddings.py")).arg(folder.path());
    assert!(reference.arg(name).args(as_variant.then_some("variant")).status().unwrap().success());
    let expected: [Vec<Vec<f32>>; 2] =
        serde_json::from_slice(&fs::read(folder.path().join("vectors.json")).unwrap()).unwrap();

    let saved = folder.path().join("model");
    let model = load(if as_variant { saved.to_str().unwrap() } else { name }).await;
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let mut lowest = 1.0_f64;
    for (task, expected) in [EmbedTask::Document, EmbedTask::Query].into_iter().zip(expected) {
        let mut options = truncating();
        options.task = task;
        let vectors = model.embed(&texts, &options).await.unwrap().vectors;
        assert_eq!((vectors.len(), expected.len()), (texts.len(), texts.len()));
        for ((ours, theirs), text) in vectors.iter().zip(&expected).zip(&texts) {
            let (cosine, ratio) = (dot(ours, theirs) / length(ours) / length(theirs), length(ours) / length(theirs));
            assert!(cosine >= 0.999 && (ratio - 1.0).abs() < 0.001, "cosine {cosine}, length × {ratio}: {text:.80}");
            lowest = lowest.min(cosine);
        }
    }
    println!("{name}: the lowest cosine over {} texts is {lowest:.9}", texts.len());
}

#[tokio::test]
#[ignore = "needs sentence-transformers; run `cargo xtask live`"]
async fn the_default_model_agrees_with_sentence_transformers() {
    compare(DEFAULT_EMBEDDING_MODEL, false).await;
}

#[tokio::test]
#[ignore = "needs sentence-transformers; run `cargo xtask live`"]
async fn a_saved_model_with_prompts_and_first_token_pooling_agrees() {
    compare(DEFAULT_EMBEDDING_MODEL, true).await;
}

#[tokio::test]
#[ignore = "needs sentence-transformers; run `cargo xtask live`"]
async fn a_multilingual_model_agrees() {
    compare("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", false).await;
}
