//! A synthetic hub. As on the real one, large files redirect to a storage host whose `etag` is no checksum.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use art_core::{AdapterOptions, ErrorKind, ProviderConfig, Result};
use art_providers_embedded::{EmbeddedAdapter, Progress};
use sha2::Digest;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::tiny::{SHARDS, Tiny, ask, capped};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CUT: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Sound,
    /// Every response ends early.
    Cutting,
    /// The first response ends early, and ranges fail.
    Failing,
    WithoutRanges,
    Corrupting,
}

struct Rig {
    tiny: Tiny,
    hub: MockServer,
    storage: MockServer,
    mode: Arc<Mutex<Storage>>,
}

impl Rig {
    async fn new(mode: Storage) -> Self {
        let (tiny, hub, storage) = (Tiny::new(), MockServer::start().await, MockServer::start().await);
        let (folder, address) = (tiny.folder.clone(), storage.uri());
        Mock::given(any()).respond_with(move |it: &Request| resolve(&folder, &address, it)).mount(&hub).await;
        let mode = Arc::new(Mutex::new(mode));
        let (folder, current) = (tiny.folder.clone(), mode.clone());
        let respond = move |request: &Request| serve(&folder, *current.lock().unwrap(), request);
        Mock::given(any()).respond_with(respond).mount(&storage).await;
        Self { tiny, hub, storage, mode }
    }

    async fn load(&self, model: &str) -> Result<EmbeddedAdapter> {
        let options = AdapterOptions::new().with_base_url(self.hub.uri()).with_api_key("hf_secret");
        self.tiny.factory.load(&ProviderConfig::new("embedded", model).with_options(options)).await
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.tiny.root.path().join("home/hub/models--acme--tiny").join(path)
    }

    fn shard(&self) -> Vec<u8> {
        fs::read(self.tiny.folder.join(SHARDS[0])).unwrap()
    }

    fn leave_partial(&self, content: &[u8]) {
        fs::create_dir_all(self.cached("blobs")).unwrap();
        fs::write(self.cached(&format!("blobs/{}.incomplete", sha256(&self.shard()))), content).unwrap();
    }

    /// Where each download of the first shard began.
    async fn starts(&self) -> Vec<usize> {
        let requests = self.storage.received_requests().await.unwrap();
        assert!(requests.iter().all(|request| !request.headers.contains_key("authorization")));
        requests.iter().filter(|it| it.method == "GET" && file_name(it) == SHARDS[0]).map(range_start).collect()
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn sha256(content: &[u8]) -> String {
    hex(&sha2::Sha256::digest(content))
}

fn file_name(request: &Request) -> &str {
    request.url.path().rsplit('/').next().unwrap()
}

fn range_start(request: &Request) -> usize {
    let range = request.headers.get("range").map(|range| range.to_str().unwrap());
    range.map_or(0, |range| range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap())
}

fn resolve(folder: &Path, storage: &str, request: &Request) -> ResponseTemplate {
    let is_known = request.headers.get("authorization").is_some_and(|token| token == "Bearer hf_secret");
    if !is_known || !request.url.path().starts_with("/acme/tiny/resolve/") {
        return ResponseTemplate::new(401);
    }
    let name = file_name(request);
    let Ok(content) = fs::read(folder.join(name)) else { return ResponseTemplate::new(404) };
    let response = if name.ends_with(".json") {
        let git_object = [format!("blob {}\0", content.len()).as_bytes(), &content].concat();
        let etag = format!("W/\"{}\"", hex(&sha1::Sha1::digest(git_object)));
        ResponseTemplate::new(200).insert_header("etag", etag).set_body_bytes(content)
    } else {
        ResponseTemplate::new(302)
            .insert_header("location", format!("{storage}/{name}"))
            .insert_header("x-linked-etag", format!("\"{}\"", sha256(&content)))
            .insert_header("x-linked-size", content.len().to_string())
    };
    response.insert_header("x-repo-commit", COMMIT)
}

fn serve(folder: &Path, mode: Storage, request: &Request) -> ResponseTemplate {
    let start = if mode == Storage::WithoutRanges { 0 } else { range_start(request) };
    let mut body = fs::read(folder.join(file_name(request))).unwrap().split_off(start);
    match mode {
        Storage::Failing if start > 0 => return ResponseTemplate::new(503),
        Storage::Cutting | Storage::Failing => body.truncate(CUT),
        Storage::Corrupting => body[CUT] ^= 1,
        Storage::Sound | Storage::WithoutRanges => {}
    }
    ResponseTemplate::new(if start > 0 { 206 } else { 200 }).insert_header("etag", "f".repeat(64)).set_body_bytes(body)
}

#[tokio::test]
async fn a_download_is_announced_kept_in_the_standard_layout_and_not_repeated() {
    let rig = Rig::new(Storage::Sound).await;
    let model = rig.load("acme/tiny").await.unwrap();
    let progress = rig.tiny.progress();
    let Progress::DownloadPlanned { total_bytes: planned, resumed_bytes: 0, .. } = progress[0] else {
        panic!("{progress:?}");
    };
    let size = |name: &&str| fs::metadata(rig.tiny.folder.join(name)).unwrap().len();
    assert_eq!(planned, SHARDS.iter().chain(&["tokenizer.json", "tokenizer_config.json"]).map(size).sum::<u64>());
    let last = progress.iter().rfind(|step| matches!(step, Progress::Downloading { .. }));
    assert!(matches!(last, Some(Progress::Downloading { done_bytes, .. }) if *done_bytes == planned));

    assert_eq!(fs::read_to_string(rig.cached("refs/main")).unwrap(), COMMIT);
    assert_eq!(fs::read(rig.cached(&format!("snapshots/{COMMIT}/{}", SHARDS[0]))).unwrap(), rig.shard());
    assert!(rig.cached("blobs").join(sha256(&rig.shard())).is_file());
    let local = ask(&rig.tiny.load().await, "hello", capped(9)).await.unwrap();
    assert_eq!(ask(&model, "hello", capped(9)).await.unwrap().text(), local.text());

    rig.hub.reset().await;
    rig.load("acme/tiny").await.unwrap();
    rig.load(&format!("acme/tiny@{COMMIT}")).await.unwrap();
    assert!(rig.hub.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_whole_snapshot_is_converted_while_the_hub_is_down() {
    let rig = Rig::new(Storage::Sound).await;
    rig.load("acme/tiny").await.unwrap();
    fs::remove_dir_all(rig.tiny.root.path().join("home/assets")).unwrap();
    Mock::given(any()).respond_with(ResponseTemplate::new(503)).with_priority(1).mount(&rig.hub).await;
    rig.load("acme/tiny").await.unwrap();
}

#[tokio::test]
async fn a_cut_download_goes_on_where_it_stopped() {
    let rig = Rig::new(Storage::Failing).await;
    assert!(rig.load("acme/tiny").await.unwrap_err().is_transient());
    rig.tiny.progress();
    *rig.mode.lock().unwrap() = Storage::Cutting;
    rig.load("acme/tiny").await.unwrap();
    let planned = &rig.tiny.progress()[0];
    assert!(matches!(planned, Progress::DownloadPlanned { resumed_bytes, .. } if *resumed_bytes == CUT as u64));
    let resumed = (CUT..rig.shard().len()).step_by(CUT);
    assert_eq!(rig.starts().await, [0, CUT].into_iter().chain(resumed).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_leftover_that_cannot_be_continued_is_replaced() {
    for (mode, starts) in [(Storage::WithoutRanges, &[7][..]), (Storage::Sound, &[7, 0])] {
        let rig = Rig::new(mode).await;
        rig.leave_partial(b"garbage");
        rig.load("acme/tiny").await.unwrap();
        assert_eq!(rig.starts().await, starts);
    }
}

#[tokio::test]
async fn a_corrupt_download_is_discarded() {
    let rig = Rig::new(Storage::Corrupting).await;
    let error = rig.load("acme/tiny").await.unwrap_err();
    assert!(error.message().contains("model-1.safetensors did not match its checksum"), "{error}");
    *rig.mode.lock().unwrap() = Storage::Sound;
    rig.load("acme/tiny").await.unwrap();
    assert_eq!(rig.starts().await, [0, 0]);
}

#[tokio::test]
async fn two_loads_at_once_download_and_convert_once() {
    let rig = Rig::new(Storage::Sound).await;
    tokio::try_join!(rig.load("acme/tiny"), rig.load("acme/tiny")).unwrap();
    assert_eq!(rig.starts().await, [0]);
    let is_finish =
        |step: &&_| matches!(step, Progress::Converting { done_bytes, total_bytes, .. } if done_bytes == total_bytes);
    assert_eq!(rig.tiny.progress().iter().filter(is_finish).count(), 1);
}

#[tokio::test]
async fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let rig = Rig::new(Storage::Sound).await;
    rig.tiny.configure("model_type", "bert".into());
    assert!(rig.load("acme/tiny").await.unwrap_err().message().contains("`bert`"));
    assert!(rig.storage.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn one_gguf_file_can_be_named() {
    let rig = Rig::new(Storage::Sound).await;
    rig.tiny.load().await;
    fs::copy(rig.tiny.factory.cached_file(&rig.tiny.config()).unwrap(), rig.tiny.folder.join("q8.gguf")).unwrap();
    rig.load("acme/tiny/small/q8.gguf").await.unwrap();
    assert_eq!(rig.load("acme/tiny/q4.gguf").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(rig.load("acme/other").await.unwrap_err().message().contains("HF_TOKEN"));
}
