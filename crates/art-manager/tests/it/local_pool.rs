//! The local slot under both policies.

use art_core::{ErrorKind, ProviderManager};
use art_manager::{LocalPolicy, Manager};
use tokio::time::sleep;

use crate::support::{Lifecycle, SECOND, lease, request};

const BOTH: [LocalPolicy; 2] = [LocalPolicy::Reject, LocalPolicy::Queue];

/// Provider `one` serves one call at a time, and `two` serves two.
fn setup(policy: LocalPolicy) -> (Manager, Lifecycle) {
    let log = Lifecycle::default();
    let manager = Manager::builder().local_policy(policy).queue_timeout(60 * SECOND);
    let manager = manager.provider(log.provider("one").local());
    (manager.provider(log.provider("two").local().with_max_parallel(2)).build(), log)
}

#[tokio::test(start_paused = true)]
async fn an_idle_model_is_kept_reused_and_ended_before_the_next_is_built() {
    for (manager, log) in BOTH.map(setup) {
        lease(&manager, "one:stubborn").await.unwrap();
        sleep(10_000 * SECOND).await;
        lease(&manager, "one:stubborn").await.unwrap();
        lease(&manager, "two:b").await.unwrap();
        assert_eq!(log.take(), ["build stubborn", "end stubborn", "build b"]);
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_an_active_model_rejects_all_others() {
    let (manager, _) = setup(LocalPolicy::default());
    let _held = lease(&manager, "one:a").await.unwrap();
    let busy = lease(&manager, "one:a").await.unwrap_err();
    assert_eq!((busy.kind(), busy.message().contains("one:a")), (ErrorKind::LocalInstanceBusy, true));
    for other in ["one:b", "two:a"] {
        let conflict = lease(&manager, other).await.unwrap_err();
        assert_eq!(conflict.kind(), ErrorKind::LocalProviderConflict);
        assert!(conflict.message().contains(other) && conflict.message().contains("one:a"), "{conflict}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_slot_is_reserved_before_the_eviction() {
    let (manager, _) = setup(LocalPolicy::Reject);
    lease(&manager, "one:a").await.unwrap();
    let switching = request(&manager, "one:b").await;
    assert_eq!(lease(&manager, "one:a").await.unwrap_err().kind(), ErrorKind::LocalProviderConflict);
    switching.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_failed_build_frees_the_slot() {
    for (manager, _) in BOTH.map(setup) {
        for name in ["one:broken", "one:panics"] {
            assert_eq!(lease(&manager, name).await.unwrap_err().kind(), ErrorKind::AdapterInstantiation);
        }
        lease(&manager, "one:a").await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_switch_drains_the_running_calls_and_is_not_overtaken() {
    let (manager, log) = setup(LocalPolicy::Queue);
    let (first, second) = tokio::try_join!(lease(&manager, "two:a"), lease(&manager, "two:a")).unwrap();
    let switch = request(&manager, "one:b").await;
    let back = request(&manager, "two:a").await;
    drop(first);
    sleep(10 * SECOND).await;
    assert_eq!(log.take(), ["build a"]);
    let load: Vec<_> = manager.stats().iter().map(|it| (it.local, it.max_parallel, it.active, it.waiting)).collect();
    assert_eq!(load, [(true, 1, 0, 1), (true, 2, 1, 1)]);

    drop(second);
    switch.await.unwrap().unwrap();
    back.await.unwrap().unwrap();
    assert_eq!(log.take(), ["end a", "build b", "end b", "build a"]);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_times_out_lets_the_next_one_in() {
    let (manager, _) = setup(LocalPolicy::Queue);
    let _held = lease(&manager, "two:a").await.unwrap();
    let switch = request(&manager, "one:b").await;
    sleep(SECOND).await;
    lease(&manager, "two:a").await.unwrap();
    assert_eq!(switch.await.unwrap().unwrap_err().kind(), ErrorKind::ApiQueueTimeout);
}

#[tokio::test(start_paused = true)]
async fn a_request_dropped_in_mid_switch_leaves_nothing_half_done() {
    let in_eviction = (SECOND / 2, vec!["build a", "end a", "build c"]);
    let in_build = (SECOND * 3 / 2, vec!["build a", "end a", "build b", "end b", "build c"]);
    for (moment, expected) in [in_eviction, in_build] {
        let (manager, log) = setup(LocalPolicy::Queue);
        lease(&manager, "one:a").await.unwrap();
        tokio::time::timeout(moment, lease(&manager, "one:b")).await.unwrap_err();
        lease(&manager, "one:c").await.unwrap();
        assert_eq!(log.take(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn shutdown_fails_waiters_and_ends_the_model_at_its_last_release() {
    let (manager, log) = setup(LocalPolicy::Queue);
    let held = lease(&manager, "one:a").await.unwrap();
    let waiters = [request(&manager, "one:a").await, request(&manager, "two:b").await];
    manager.shutdown().await;
    for waiter in waiters {
        assert_eq!(waiter.await.unwrap().unwrap_err().kind(), ErrorKind::ManagerShutDown);
    }
    assert_eq!(log.take(), ["build a"]);
    drop(held);
    manager.shutdown().await;
    assert_eq!(log.take(), ["end a"]);
}

#[tokio::test(start_paused = true)]
async fn shutdown_ends_a_model_that_is_idle_or_still_loading() {
    for (manager, log) in BOTH.map(setup) {
        lease(&manager, "one:a").await.unwrap();
        manager.shutdown().await;
        assert_eq!(log.take(), ["build a", "end a"]);
    }
    for (manager, log) in BOTH.map(setup) {
        let loading = request(&manager, "one:a").await;
        manager.shutdown().await;
        assert_eq!(loading.await.unwrap().unwrap_err().kind(), ErrorKind::ManagerShutDown);
        manager.shutdown().await;
        assert_eq!(log.take(), ["build a", "end a"]);
    }
}
