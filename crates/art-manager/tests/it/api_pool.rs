//! The registry, and the pools of API providers.

use art_core::{AdapterOptions, Error, ErrorKind, ProviderConfig, ProviderManager, Result};
use art_manager::{Manager, ManagerBuilder, Provider};
use futures_util::{FutureExt, future::try_join_all};
use tokio::time::sleep;

use crate::support::{Lifecycle, MockAdapter, SECOND, lease, model, request};

fn setup(settings: ManagerBuilder) -> (Manager, Lifecycle) {
    let log = Lifecycle::default();
    (settings.provider(log.provider("q")).provider(log.provider("p")).build(), log)
}

#[tokio::test]
async fn an_unknown_name_lists_the_known_ones() {
    let (manager, _) = setup(Manager::builder());
    assert_eq!(manager.provider_names(), ["p", "q"]);
    let error = lease(&manager, "x:m").await.unwrap_err();
    assert_eq!(error, Error::new(ErrorKind::UnknownProvider, "there is no provider named `x`; choose one of p, q"));
}

#[tokio::test]
async fn call_options_override_base_options_for_either_kind_of_provider() {
    let factory = |config: &ProviderConfig| {
        assert_eq!(config.options().base_url.as_deref(), Some("http://base"));
        assert_eq!(config.options().api_key.as_ref().unwrap().expose(), "sk-call");
        let mut adapter = MockAdapter::new();
        adapter.expect_has_native_tools().return_const(true);
        Ok(adapter)
    };
    let base = AdapterOptions::new().with_base_url("http://base").with_api_key("sk-base");
    let provider = Provider::new("p", factory).with_options(base);
    for provider in [provider.clone(), provider.local()] {
        let builder = Manager::builder().provider(provider);
        let manager = builder.clone().build();
        let config = model("p:m").with_options(AdapterOptions::new().with_api_key("sk-call"));
        let lease = manager.get_adapter(&config).await.unwrap();
        assert!(!format!("{builder:?} {manager:?} {lease:?}").contains("sk-"));
    }
}

#[tokio::test(start_paused = true)]
async fn only_equal_signatures_share_an_instance() {
    let (manager, log) = setup(Manager::builder());
    let key = |key| AdapterOptions::new().with_api_key(key);
    for (options, builds) in [
        (key("one").with_setting("a", 1).with_setting("b", 2), 1),
        (key("two").with_setting("a", 1).with_setting("b", 2), 1),
        (key("one").with_setting("b", 2).with_setting("a", 1), 0),
    ] {
        manager.get_adapter(&model("p:m").with_options(options)).await.unwrap();
        assert_eq!(log.take().len(), builds);
    }
}

#[tokio::test(start_paused = true)]
async fn five_leases_across_models_fill_a_provider_and_no_other() {
    let (manager, log) = setup(Manager::builder());
    let mut held = try_join_all(["p:a", "p:a", "p:a", "p:b", "p:c"].map(|name| lease(&manager, name))).await.unwrap();
    assert_eq!(log.take().len(), 5);
    let sixth = request(&manager, "p:c").await;
    lease(&manager, "q:a").await.unwrap();
    let stats = manager.stats().into_iter().find(|stats| stats.name == "p").unwrap();
    assert_eq!((stats.max_parallel, stats.active, stats.waiting, stats.local), (5, 5, 1, false));

    held.pop();
    sixth.await.unwrap().unwrap();
    let stats = &manager.stats()[0];
    assert_eq!((stats.active, stats.waiting, stats.leases, stats.waits, stats.wait_time.as_secs()), (4, 0, 6, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn waiters_go_in_order_past_cancelled_and_failed_ones() {
    let (manager, log) = setup(Manager::builder().max_parallel(1));
    let held = lease(&manager, "p:idle").await.unwrap();
    let cancelled = request(&manager, "p:cancelled").await;
    let failed = request(&manager, "p:broken").await;
    let served = request(&manager, "p:served").await;
    drop(held);
    cancelled.abort();
    assert!(lease(&manager, "p:idle").now_or_never().is_none(), "an idle instance is no way round the queue");

    let error = failed.await.unwrap().unwrap_err();
    assert_eq!(error, Error::new(ErrorKind::AdapterInstantiation, "p:broken could not be set up: no such weights"));
    served.await.unwrap().unwrap();
    assert_eq!(log.take(), ["build idle", "build broken", "build served"]);
}

#[tokio::test(start_paused = true)]
async fn a_request_dropped_in_mid_build_frees_its_slot() {
    let (manager, _) = setup(Manager::builder().max_parallel(1).queue_timeout(SECOND));
    request(&manager, "p:a").await.abort();
    lease(&manager, "p:b").await.unwrap();
}

#[tokio::test]
async fn a_factorys_advice_keeps_its_kind() {
    for kind in [ErrorKind::Auth, ErrorKind::InvalidConfig] {
        let factory = move |_: &ProviderConfig| -> Result<MockAdapter> { Err(Error::new(kind, "set THE_KEY")) };
        let manager = Manager::builder().provider(Provider::new("p", factory)).build();
        assert_eq!(lease(&manager, "p:m").await.unwrap_err(), Error::new(kind, "set THE_KEY"));
    }
}

#[tokio::test(start_paused = true)]
async fn extreme_settings_are_refused_or_work() {
    let (manager, _) = setup(Manager::builder().max_parallel(0));
    assert_eq!(lease(&manager, "p:m").await.unwrap_err().kind(), ErrorKind::InvalidConfig);
    let for_ever = std::time::Duration::MAX;
    let (manager, _) =
        setup(Manager::builder().max_parallel(usize::MAX).idle_timeout(for_ever).queue_timeout(for_ever));
    lease(&manager, "p:m").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_queue_timeout_fires_and_leaves_the_queue() {
    let (manager, _) = setup(Manager::builder().max_parallel(1).queue_timeout(10 * SECOND));
    let held = lease(&manager, "p:m").await.unwrap();
    let error = lease(&manager, "p:m").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ApiQueueTimeout);
    assert!(error.message().starts_with("provider p had no free slot for 10s"), "{error}");
    drop(held);
    lease(&manager, "p:m").now_or_never().unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn only_an_instance_that_was_idle_for_300_seconds_is_evicted() {
    let (manager, log) = setup(Manager::builder());
    lease(&manager, "p:stubborn").await.unwrap();
    sleep(299 * SECOND).await;
    let reused = lease(&manager, "p:stubborn").await.unwrap();
    sleep(1_000 * SECOND).await;
    drop(reused);
    sleep(100 * SECOND).await;
    lease(&manager, "p:later").await.unwrap();
    sleep(198 * SECOND).await;
    assert_eq!(log.take(), ["build stubborn", "build later"]);
    sleep(3 * SECOND).await;
    assert_eq!(log.take(), ["end stubborn"]);
    sleep(101 * SECOND).await;
    assert_eq!(log.take(), ["end later"]);
}

#[tokio::test(start_paused = true)]
async fn the_idle_list_has_a_limit() {
    let (manager, log) = setup(Manager::builder().max_parallel(1).idle_timeout(9_999 * SECOND));
    for n in 0..1_026 {
        lease(&manager, &format!("p:{n}")).await.unwrap();
    }
    log.take();
    sleep(2 * SECOND).await;
    assert_eq!(log.take(), ["end 0"]);
}

#[tokio::test(start_paused = true)]
async fn the_sweeper_does_not_keep_the_pool_alive() {
    let alive = std::sync::Arc::new(());
    let (witness, mut adapter) = (alive.clone(), MockAdapter::new());
    adapter.expect_has_native_tools().returning(move || std::sync::Arc::strong_count(&witness) > 0);
    let adapter = std::sync::Mutex::new(Some(adapter));
    let factory = move |_: &ProviderConfig| Ok(adapter.lock().unwrap().take().unwrap());
    let manager = Manager::builder().provider(Provider::new("p", factory)).build();
    lease(&manager, "p:m").await.unwrap();
    sleep(SECOND).await;
    drop(manager);
    assert_eq!(std::sync::Arc::strong_count(&alive), 1);
}

#[tokio::test(start_paused = true)]
async fn shutdown_fails_requests_and_ends_each_instance_once() {
    let (manager, log) = setup(Manager::builder().max_parallel(1));
    lease(&manager, "p:idle").await.unwrap();
    let active = lease(&manager, "p:active").await.unwrap();
    let waiter = request(&manager, "p:idle").await;
    log.take();

    manager.shutdown().await;
    assert_eq!(log.take(), ["end idle"]);
    assert_eq!(waiter.await.unwrap().unwrap_err().kind(), ErrorKind::ManagerShutDown);
    assert_eq!(lease(&manager, "q:m").await.unwrap_err().kind(), ErrorKind::ManagerShutDown);

    std::thread::spawn(|| drop(active)).join().unwrap();
    manager.shutdown().await;
    sleep(1_000 * SECOND).await;
    assert_eq!(log.take(), ["end active"]);
}
