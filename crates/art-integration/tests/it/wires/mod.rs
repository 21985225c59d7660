//! The cases of fixtures/wires, on the traffic that each provider gave them.

mod cases;

use std::{
    fs,
    path::{Path, PathBuf},
};

use art_core::sorted_json;
use serde_json::{Map, Value};
use wiremock::MockServer;

use self::cases::Asker;
use crate::traffic::mock;

#[tokio::test]
async fn every_fixture_replays() {
    for provider in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/wires")) {
        let mut outcomes = Map::new();
        for file in entries(&provider) {
            outcomes.insert(stem(&file).into(), replay(&file).await);
        }
        insta::assert_snapshot!(stem(&provider), format!("{:#}", sorted_json(&outcomes.into())));
    }
}

async fn replay(file: &Path) -> Value {
    println!("replaying {}", file.display());
    let fixture: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let server = MockServer::start().await;
    for exchange in fixture["exchanges"].as_array().unwrap() {
        mock(&exchange["request"], &exchange["response"]).mount(&server).await;
    }
    Asker::new(fixture["model"].as_str().unwrap(), &server.uri(), None).ask(stem(file)).await
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths.sort();
    paths
}

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}
