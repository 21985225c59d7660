//! What one process read of a system prompt serves the next.

use std::{fs, path::PathBuf};

use art_core::{AdapterOptions, Message};

use crate::tiny::{LETTERS, Tiny, ask, capped};

const SYSTEM_TOKENS: u64 = 3 * LETTERS.len() as u64;

/// The reply of a model that has just been loaded, and its cached tokens.
async fn ask_anew(tiny: &Tiny, system: &str, question: &str, keeps: bool) -> (String, u64) {
    let config = tiny.config().with_options(AdapterOptions::new().with_setting("keep_prompts", keeps));
    let prompt = [Message::system(format!("{system}{}", &LETTERS.repeat(3)[system.len()..])), Message::user(question)];
    let reply = ask(&tiny.factory.load(&config).await.unwrap(), prompt, capped(30)).await.unwrap();
    (reply.text().into(), reply.metadata.usage.cached_tokens.unwrap())
}

fn kept_files(tiny: &Tiny) -> Vec<PathBuf> {
    let entries = fs::read_dir(tiny.root.path().join("home/assets/art/prompts"));
    entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_kept_system_prompt_is_not_read_again_and_changes_nothing() {
    let tiny = Tiny::new();
    let (expected, _) = ask_anew(&tiny, "", "second", false).await;
    assert!(kept_files(&tiny).is_empty());
    assert_eq!(ask_anew(&tiny, "", "first", true).await.1, 0);
    assert_eq!(ask_anew(&tiny, "", "second", true).await, (expected, SYSTEM_TOKENS));
    assert_eq!(ask_anew(&tiny, "other", "second", true).await.1, 0);

    tiny.configure("rope_theta", 500.into());
    assert_eq!(ask_anew(&tiny, "", "second", true).await.1, 0);
}

#[tokio::test]
async fn a_damaged_file_is_replaced() {
    let tiny = Tiny::new();
    let (expected, _) = ask_anew(&tiny, "", "why", true).await;
    let [file] = &kept_files(&tiny)[..] else { panic!("one file is kept") };
    let sound = fs::read(file).unwrap();
    for damaged in [&sound[..sound.len() / 2], &vec![0xff; sound.len()], &[]] {
        fs::write(file, damaged).unwrap();
        assert_eq!(ask_anew(&tiny, "", "why", true).await, (expected.clone(), 0));
        assert_eq!(ask_anew(&tiny, "", "why", true).await, (expected.clone(), SYSTEM_TOKENS));
    }
}

#[tokio::test]
async fn eight_files_are_kept() {
    let tiny = Tiny::new();
    for system in LETTERS[..10].chars() {
        ask_anew(&tiny, &system.to_string(), "why", true).await;
    }
    assert_eq!(kept_files(&tiny).len(), 8);
}
