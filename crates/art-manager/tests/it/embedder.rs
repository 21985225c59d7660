//! Batching, retry and checks, over a host whose vector for a text is its length and its first byte.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{
    AdapterFactory, BatchLimits, EmbedOptions, EmbeddingAdapter, Embeddings, Error, ErrorKind, ProviderAdapter,
    ProviderConfig, ProviderManager, Result, async_trait,
};
use art_manager::{Embedder, Manager, Provider};
use tokio::time::{Instant, sleep};

use crate::support::{Lifecycle, SECOND};

type Answer = dyn Fn(usize, &[&str]) -> Result<Embeddings> + Send + Sync;

/// It takes 4 texts or 100 bytes, and a second for each byte of a batch's first text.
#[derive(Clone)]
struct Host {
    /// Given the number of the request, from 0.
    answer: Arc<Answer>,
    batches: Arc<Mutex<Vec<Vec<String>>>>,
    chat: Lifecycle,
}

impl Host {
    fn new(answer: impl Fn(usize, &[&str]) -> Result<Embeddings> + Send + Sync + 'static) -> Self {
        Self { answer: Arc::new(answer), batches: Arc::default(), chat: Lifecycle::default() }
    }

    fn sound() -> Self {
        Self::new(|_, texts| Ok(vectors(texts)))
    }

    fn embedder(&self) -> Embedder {
        embedder(&Manager::builder().provider(Provider::new("p", self.clone())).build())
    }

    fn sizes(&self) -> Vec<usize> {
        self.batches.lock().unwrap().iter().map(Vec::len).collect()
    }
}

fn embedder(manager: &Manager) -> Embedder {
    manager.embedder(ProviderConfig::new("p", "m")).unwrap()
}

fn vectors(texts: &[impl AsRef<str>]) -> Embeddings {
    let vector = |text: &str| vec![text.len() as f32, text.as_bytes()[0].into()];
    Embeddings::new(texts.iter().map(|text| vector(text.as_ref())).collect())
        .with_input_tokens(Some(texts.len() as u64))
}

#[async_trait]
impl AdapterFactory for Host {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        self.chat.build(config).await
    }

    async fn build_embedder(&self, _: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl EmbeddingAdapter for Host {
    async fn embed(&self, texts: &[&str], _: &EmbedOptions) -> Result<Embeddings> {
        let number = self.sizes().len();
        self.batches.lock().unwrap().push(texts.iter().map(|&text| text.into()).collect());
        sleep(SECOND * texts[0].len() as u32).await;
        (self.answer)(number, texts)
    }

    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(4, 100)
    }
}

#[tokio::test(start_paused = true)]
async fn batches_keep_to_the_limits_and_vectors_to_the_order_whichever_answers_first() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts: Vec<_> =
        (0..300).map(|_| random.alphabetic().to_string().repeat(random.usize(1..120) / 2 + 1)).collect();
    let texts = [texts, vec!["x".repeat(500), "y".into()]].concat();
    let host = Host::sound();
    let embedder = host.embedder();
    let copy = texts.clone();
    let done = tokio::spawn(async move { embedder.embed_documents(&copy).await }).await.unwrap();
    assert_eq!(done.unwrap(), vectors(&texts));
    let fits = |batch: &Vec<String>| batch.len() == 1 || batch.len() <= 4 && batch.concat().len() <= 100;
    assert!(host.batches.lock().unwrap().iter().all(fits));
    assert!(host.sizes().contains(&4));
}

#[tokio::test(start_paused = true)]
async fn requests_share_the_providers_cap_with_its_calls() {
    let host = Host::sound();
    let manager = Manager::builder().provider(Provider::new("p", host.clone()).with_max_parallel(3)).build();
    let _call = manager.get_adapter(&ProviderConfig::new("p", "chat")).await.unwrap();
    let (one, other, started) = (embedder(&manager).with_batch_size(1), embedder(&manager), Instant::now());
    tokio::try_join!(one.embed_documents(&["a"; 5]), other.embed_documents(&["a"; 12])).unwrap();
    assert_eq!((host.sizes().len(), started.elapsed()), (8, 4 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn the_local_chat_model_is_neither_waited_for_nor_unloaded() {
    let host = Host::sound();
    let manager = Manager::builder().provider(Provider::new("p", host.clone()).local()).build();
    let chat = ProviderConfig::new("p", "chat");
    let call = manager.get_adapter(&chat).await.unwrap();
    embedder(&manager).embed_queries(&["during a call"]).await.unwrap();
    drop(call);
    embedder(&manager).embed_queries(&["between calls"]).await.unwrap();
    drop(manager.get_adapter(&chat).await.unwrap());
    assert_eq!(host.chat.take(), ["build chat"]);

    manager.shutdown().await;
    assert_eq!(embedder(&manager).embed_queries(&["late"]).await.unwrap_err().kind(), ErrorKind::ManagerShutDown);
}

#[tokio::test(start_paused = true)]
async fn only_the_failed_batch_is_sent_again_after_the_wait_that_was_asked_for() {
    let wait = Duration::from_secs(40);
    let host = Host::new(move |number, texts| match number {
        1 => Err(Error::new(ErrorKind::RateLimited, "slow down").with_retry_after(wait)),
        _ => Ok(vectors(texts)),
    });
    let (texts, started) = (["a", "b", "c", "d", "e", "f"], Instant::now());
    assert_eq!(host.embedder().embed_documents(&texts).await.unwrap(), vectors(&texts));
    assert_eq!((host.sizes(), started.elapsed()), (vec![4, 2, 2], wait + 2 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_retried_as_far_as_is_set_and_only_if_it_is_transient() {
    for (kind, retries, requests) in [(ErrorKind::Server, 3, 4), (ErrorKind::Server, 0, 1), (ErrorKind::Auth, 3, 1)] {
        let host = Host::new(move |_, _| Err(Error::new(kind, "no")));
        let error = host.embedder().with_retries(retries).embed_documents(&["a", "b"]).await.unwrap_err();
        assert_eq!((error.kind(), host.sizes().len()), (kind, requests));
        assert!(error.message().starts_with("cannot embed texts 1 to 2 of 2: no"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_with_a_lower_limit_gets_smaller_batches() {
    let host = Host::new(|_, texts| match texts.len() {
        1 => Ok(vectors(texts)),
        _ => Err(Error::new(ErrorKind::TooLarge, "one at a time")),
    });
    let texts = ["a", "bb", "ccc", "d", "ee"];
    assert_eq!(host.embedder().embed_documents(&texts).await.unwrap(), vectors(&texts));
}

#[tokio::test(start_paused = true)]
async fn a_text_past_the_limit_is_named_or_else_cut_and_listed() {
    let host = Host::new(|_, texts| match texts.iter().all(|text| text.len() <= 20) {
        true => Ok(vectors(texts)),
        false => Err(Error::new(ErrorKind::ContextOverflow, "too long")),
    });
    let long = "é".repeat(15);
    let texts = ["a", "b", "c", "d", "e", &long, "g"];
    let error = host.embedder().embed_documents(&texts).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextOverflow);
    assert_eq!(error.message(), "cannot embed text 6 of 7: too long; split the text, or allow truncation");

    let done = host.embedder().with_truncation(true).embed_documents(&texts).await.unwrap();
    assert_eq!(done, vectors(&["a", "b", "c", "d", "e", &long[..20], "g"]).with_truncated(vec![5]));

    let never = Host::new(|_, _| Err(Error::new(ErrorKind::ContextOverflow, "too long")));
    let error = never.embedder().with_truncation(true).embed_documents(&[long]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextOverflow);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_is_not_what_was_asked_for_is_an_error() {
    let reply = |vectors: &[&[f32]]| Embeddings::new(vectors.iter().map(|vector| vector.to_vec()).collect());
    for (reply, words) in [
        (reply(&[]), "the number of vectors is 0, not 1"),
        (reply(&[&[1.0], &[1.0]]), "the number of vectors is 2, not 1"),
        (reply(&[&[]]), "empty"),
        (reply(&[&[f32::NAN]]), "finite"),
        (reply(&[&[1.0, 2.0, 3.0]]), "both 2 and 3 dimensions"),
        (reply(&[&[1.0, 2.0]]).with_truncated(vec![0]), "only the start"),
    ] {
        let host = Host::new(move |number, texts| Ok(if number == 0 { vectors(texts) } else { reply.clone() }));
        let error = host.embedder().embed_documents(&["a"; 5]).await.unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
    let error = Host::sound().embedder().with_dimensions(8).embed_documents(&["a"]).await.unwrap_err();
    assert!(error.message().ends_with("gives 2 dimensions, not the 8 that were asked for"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn usage_is_unknown_unless_every_batch_has_it() {
    let host = Host::new(|number, texts| Ok(vectors(texts).with_input_tokens(Some(number as u64))));
    assert!(host.embedder().embed_documents(&["a"; 5]).await.unwrap().usage.is_unknown());
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_for_no_texts_an_empty_text_or_a_size_of_zero() {
    let host = Host::sound();
    assert_eq!(host.embedder().embed_documents(&[""; 0]).await.unwrap(), Embeddings::default());
    let error = host.embedder().embed_documents(&["a", "b", "c", "d", ""]).await.unwrap_err();
    assert_eq!(error.message(), "cannot embed text 5 of 5: p:m takes no empty text");
    for embedder in [host.embedder().with_batch_size(0), host.embedder().with_dimensions(0)] {
        assert_eq!(embedder.embed_documents(&["a"]).await.unwrap_err().kind(), ErrorKind::InvalidConfig);
    }
    assert_eq!(host.sizes(), [0; 0]);

    let chat_only = Manager::builder().provider(Lifecycle::default().provider("p")).build();
    assert_eq!(embedder(&chat_only).embed_documents(&["a"]).await.unwrap_err().kind(), ErrorKind::Unsupported);
}
