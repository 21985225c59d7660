use std::time::Duration;

use art_core::{Error, ErrorKind};
use art_hub::{Access, Metrics, Monitor};
use art_queue::WorkerStats;
use reqwest::Method;

use crate::support::{Site, TOKEN, send};

async fn numbers() -> Metrics {
    let mut metrics = Metrics::new();
    metrics.counter("jobs_total", "Jobs.", &[("outcome", "ok")], 3.0);
    metrics.gauge("waiting", "Calls.", &[("provider", "a\"b\\\n"), ("local", "no")], 0.5);
    metrics.counter("jobs_total", "Jobs.", &[("outcome", "error")], 1.0);
    metrics.histogram("job_seconds", "Latency.", &[(0.1, 1), (1.0, 3)], 7.25, 4);
    metrics
}

async fn serve(monitor: Monitor, access: Access) -> Site {
    Site::serve(monitor.bind(([127, 0, 0, 1], 0).into(), access).await.unwrap())
}

#[tokio::test]
async fn numbers_are_served_in_the_text_format() {
    let site = serve(Monitor::new(numbers), Access::new()).await;
    let expected = r#"# HELP jobs_total Jobs.
# TYPE jobs_total counter
jobs_total{outcome="ok"} 3
jobs_total{outcome="error"} 1
# HELP waiting Calls.
# TYPE waiting gauge
waiting{provider="a\"b\\\n",local="no"} 0.5
# HELP job_seconds Latency.
# TYPE job_seconds histogram
job_seconds_bucket{le="0.1"} 1
job_seconds_bucket{le="1"} 3
job_seconds_bucket{le="+Inf"} 4
job_seconds_sum 7.25
job_seconds_count 4
"#;
    assert_eq!(site.page("/metrics").await, expected);
    assert_eq!(site.page("/healthz").await, r#"{"status":"ok"}"#);
    assert_eq!(site.get("/threads").await.status, 404);
}

#[tokio::test]
async fn it_has_the_guards_of_the_hub_and_tells_strangers_only_the_kind_of_trouble() {
    let unwell = Monitor::new(numbers).with_health(|| async { Err(Error::new(ErrorKind::Connection, "db7 is down")) });
    let site = serve(unwell, Access::new().with_token(TOKEN)).await;

    let health = site.get("/healthz").await;
    assert!(health.status == 503 && health.body.contains("connection") && !health.body.contains("db7"));
    assert_eq!(site.get("/metrics").await.status, 401);
    let scrape = || site.request(Method::GET, "/metrics").bearer_auth(TOKEN);
    assert_eq!(send(scrape()).await.status, 200);
    assert_eq!(send(scrape().header("host", "other.example")).await.status, 403);
}

#[test]
fn a_workers_counters_keep_their_meaning() {
    let (mut stats, mut metrics) = (WorkerStats::default(), Metrics::new());
    (stats.completed, stats.failed, stats.input_tokens, stats.output_tokens) = (5, 2, 700, 30);
    (stats.latency_buckets, stats.latency_count) = (vec![(0.5, 6)], 7);
    stats.latency_sum = Duration::from_millis(2500);
    metrics.worker_stats(&stats);

    for line in [
        r#"art_worker_jobs_total{outcome="completed"} 5"#,
        r#"art_worker_jobs_total{outcome="failed"} 2"#,
        r#"art_worker_tokens_total{direction="input"} 700"#,
        r#"art_worker_tokens_total{direction="output"} 30"#,
        r#"art_worker_job_seconds_bucket{le="0.5"} 6"#,
        "art_worker_job_seconds_sum 2.5",
        "art_worker_job_seconds_count 7",
    ] {
        assert!(metrics.to_string().lines().any(|printed| printed == line), "{line} is not in {metrics}");
    }
}
