//! Callbacks that outlive their worker.

use std::time::Duration;

use art_core::{ToolSpec, journal::Decision};
use art_queue::{Job, JobStatus};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use crate::{
    fleet::{Fleet, LEASE, PATIENCE, answering, bodies, endpoint, eventually, start},
    shop::{Shop, obedient},
};

async fn endpoint_that_hangs_once() -> MockServer {
    let server = endpoint().await;
    let hang = Mock::given(any()).respond_with(ResponseTemplate::new(200).set_delay(PATIENCE));
    hang.up_to_n_times(1).with_priority(1).mount(&server).await;
    server
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_callback_survives_a_worker_that_dies_or_stops() {
    for dies in [true, false] {
        let (fleet, hub, model) = (Fleet::new(), endpoint_that_hangs_once().await, answering("yes"));
        let first = start(fleet.worker("w:1", &model).lease(LEASE).drain_timeout(Duration::ZERO));
        let id = fleet.queue.submit(&Job::step("go").with_callback(hub.uri())).await.unwrap();
        bodies(&hub, 1).await;
        if dies {
            drop(first)
        } else {
            first.drain().unwrap()
        }
        fleet.command::<()>("DEL", format!("savant:result:{id}"));

        let _heir = start(fleet.worker("w:2", &model));
        let heard = bodies(&hub, 2).await;
        assert_eq!((&heard[1], heard[1].1["final_text"].as_str()), (&heard[0], Some("yes")));
        fleet.assert_nothing_is_left().await;
        assert_eq!(model.calls().len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn news_of_a_suspension_that_is_over_is_not_sent_again() {
    let (shop, hub) = (Shop::new(ToolSpec::needing_approval), endpoint_that_hangs_once().await);
    let doomed = start(shop.worker("w:1", &obedient()).lease(LEASE));
    let id = shop.fleet.queue.submit(&Job::run("pay").with_callback(hub.uri())).await.unwrap();
    bodies(&hub, 1).await;
    drop(doomed);
    shop.fleet.queue.approve(&shop.journal(), &id, Decision::approve()).await.unwrap();
    let _heir = start(shop.worker("w:2", &obedient()));
    assert_eq!(shop.fleet.result(&id).await.status, JobStatus::Ok);
    shop.fleet.assert_nothing_is_left().await;
    let heard: Vec<_> = bodies(&hub, 2).await.into_iter().map(|(_, body)| body["status"].clone()).collect();
    assert_eq!(heard, ["suspended", "ok"]);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_callback_of_a_job_that_a_client_canceled_goes_only_to_an_allowed_host() {
    let (fleet, allowed, other) = (Fleet::new(), endpoint().await, endpoint().await);
    for hub in [&allowed, &other] {
        let job = Job::step("go").with_callback(hub.uri()).with_field("correlation_id", "c");
        let id = fleet.queue.submit(&job).await.unwrap();
        assert!(fleet.queue.cancel(&id).await.unwrap());
        assert_eq!(fleet.queue.result(&id).await.unwrap().unwrap().status, JobStatus::Canceled);
    }
    let running = start(fleet.worker("w:1", &answering("yes")).callback_hosts([allowed.address().to_string()]));
    let (_, body) = &bodies(&allowed, 1).await[0];
    assert_eq!([&body["status"], &body["correlation_id"]], ["canceled", "c"]);
    eventually(|| running.worker.stats().failed_callbacks == 1).await;
    assert_eq!(bodies(&other, 0).await, []);
}
