//! The bounded search.

use art_core::journal::{Coverage, Journal, ThreadFilter, ThreadQuery};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;

use crate::said;

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_search_says_when_it_has_not_reached_the_oldest_threads() {
    let redis = RedisServer::start().unwrap();
    let journal = RedisJournal::new(&redis.url()).unwrap();
    let search = async || loop {
        let found =
            journal.search(&ThreadFilter::default(), &ThreadQuery::page(0, 9).with_search("message")).await.unwrap();
        if found.coverage != Coverage::CatchingUp {
            break (found.threads.len(), found.coverage);
        }
    };
    journal.append(&"oldest".into(), &[said(0)]).await.unwrap();
    // Places in the order stand in for threads, which would take long to write.
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let mut fill = |orders: std::ops::Range<u64>| {
        let places: Vec<_> = orders.map(|order| (order, order)).collect();
        redis::cmd("ZADD").arg("savant:threads:order").arg(places).exec(&mut connection).unwrap();
    };
    fill(2..10_001);
    assert_eq!(search().await, (1, Coverage::All));
    fill(10_001..10_002);
    assert_eq!(search().await, (0, Coverage::Newest(10_000)));
}
