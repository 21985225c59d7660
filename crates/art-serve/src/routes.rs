//! Every route, and the small ones that tell of the server itself.

use std::sync::Arc;

use art_web::{Metrics, add_security_headers};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{MethodRouter, any, get, post},
};
use http::{StatusCode, header};
use serde_json::{Value, json};

use crate::{
    ag_ui, ai_sdk,
    app::App,
    failure::{Failure, RouteResult},
    guard, mcp, page, threads,
};

const OPENAPI: &str = include_str!("../assets/openapi.json");

type Table = Vec<(&'static str, MethodRouter<Arc<App>>)>;

fn for_anyone() -> Table {
    vec![("/", get(page::show)), ("/login", post(page::log_in)), ("/healthz", get(health))]
}

fn for_callers() -> Table {
    vec![
        ("/agents", get(agents)),
        ("/agents/{agent}/ag-ui", post(ag_ui::run)),
        ("/agents/{agent}/chat", post(ai_sdk::send)),
        ("/agents/{agent}/chat/{id}", get(ai_sdk::conversation)),
        ("/agents/{agent}/chat/{id}/stream", get(ai_sdk::rejoin)),
        ("/agents/{agent}/runs", post(threads::start)),
        ("/mcp", any(mcp::handle)),
        ("/metrics", get(metrics)),
        ("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], OPENAPI))),
        ("/threads", get(threads::list)),
        ("/threads/{id}", get(threads::show).delete(threads::delete)),
        ("/threads/{id}/decisions", post(threads::decide)),
        ("/threads/{id}/events", get(threads::events)),
        ("/threads/{id}/resume", post(threads::resume)),
        ("/threads/{id}/stop", post(threads::stop)),
    ]
}

fn router(table: Table) -> Router<Arc<App>> {
    let mut router = Router::new();
    for (path, route) in table {
        router = router.route(path, route);
    }
    router
}

pub(crate) fn all(app: &Arc<App>) -> Router {
    router(for_callers())
        .route_layer(from_fn_with_state(app.clone(), guard::identify))
        .layer(DefaultBodyLimit::max(app.max_body_bytes))
        .merge(router(for_anyone()).merge(page::assets()))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no route at this address"))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(from_fn_with_state(app.clone(), guard::check_site))
        .layer(map_response(add_security_headers))
        .with_state(app.clone())
}

async fn health(State(app): State<Arc<App>>) -> Response {
    match app.journal().summary(&"healthz".into()).await {
        Ok(_) => Json(json!({"status": "ok"})).into_response(),
        Err(error) => {
            (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "down", "cause": error.kind()}))).into_response()
        }
    }
}

async fn metrics(State(app): State<Arc<App>>) -> Response {
    let mut metrics = Metrics::default();
    metrics.gauge("art_serve_runs", "Runs at work in this process.", &[], app.host.running() as f64);
    let art_host::Spending { known_usd, runs_of_unknown_cost, .. } = app.host.spending();
    metrics.counter("art_serve_cost_usd_total", "US dollars that runs are known to have cost.", &[], known_usd);
    let help = "Runs whose cost is not wholly known.";
    metrics.counter("art_serve_unknown_cost_total", help, &[], runs_of_unknown_cost as f64);
    app.limits.report(&mut metrics);
    metrics.to_response()
}

async fn agents(State(app): State<Arc<App>>) -> RouteResult {
    let team = app.host.team();
    let describe = |name| team.agent(name).map(|agent| json!({"name": name, "description": agent.description()}));
    let agents: Vec<Value> = team.names().map(describe).collect::<Result<_, _>>()?;
    Ok(Json(json!({"agents": agents})).into_response())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_openapi_document_has_every_route_and_no_other() {
        let document: serde_json::Value = serde_json::from_str(super::OPENAPI).unwrap();
        let mut described: Vec<_> = document["paths"].as_object().unwrap().keys().collect();
        let mut routes: Vec<_> = super::for_anyone().into_iter().chain(super::for_callers()).map(|it| it.0).collect();
        described.sort();
        routes.sort();
        assert_eq!(described, routes);
    }
}
