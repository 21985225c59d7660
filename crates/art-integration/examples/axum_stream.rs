//! Streams a run to a browser as server-sent events. Closing the tab cancels the run.
//!
//! ```sh
//! cargo run -p art-integration --example axum_stream -- ollama:qwen3:8b   # then open the address that it prints
//! ```

use art_agent::{Agent, RunEvent};
use art_runtime::{Config, Runtime};
use axum::{
    Router,
    extract::{Query, State},
    response::{
        Html, IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
    routing::get,
};
use futures_util::StreamExt;
use serde_json::json;
use tokio::net::TcpListener;

const PAGE: &str = r#"<!doctype html>
<meta charset="utf-8"><title>Ask</title>
<form id="form"><input id="question" required autofocus> <button>Ask</button></form>
<pre id="answer" style="white-space: pre-wrap"></pre>
<script>
let source;
form.onsubmit = (submit) => {
  submit.preventDefault();
  source?.close();
  answer.textContent = "";
  source = new EventSource("/ask?question=" + encodeURIComponent(question.value));
  source.addEventListener("text", ({ data }) => answer.append(JSON.parse(data)));
  source.addEventListener("reset", () => (answer.textContent = ""));
  source.addEventListener("done", ({ data }) => answer.append(`\n\n[${JSON.parse(data)}]`));
  // Also fires when the stream ends. Left open, the browser would reconnect and start a second run.
  source.onerror = () => source.close();
};
</script>"#;

#[derive(serde::Deserialize)]
struct Ask {
    question: String,
}

fn app(agent: Agent) -> Router {
    Router::new().route("/", get(Html(PAGE))).route("/ask", get(ask)).with_state(agent)
}

async fn ask(State(agent): State<Agent>, Query(Ask { question }): Query<Ask>) -> impl IntoResponse {
    let events = agent.run(question).events().cancel_on_drop();
    Sse::new(events.filter_map(async |event| for_browser(event))).keep_alive(KeepAlive::default())
}

/// Picks what the page may see. The other events hold reasoning, tool outputs and providers' errors.
fn for_browser(event: RunEvent) -> Option<Result<Event, axum::Error>> {
    let (name, data) = match event {
        RunEvent::Text(delta) => ("text", json!(delta)),
        RunEvent::TextReset => ("reset", json!(null)),
        RunEvent::Finished(result) => {
            result.error.inspect(|error| eprintln!("{error}"));
            ("done", json!(result.status))
        }
        _ => return None,
    };
    Some(Event::default().event(name).json_data(data))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = std::env::args().nth(1).ok_or("usage: axum_stream PROVIDER:MODEL")?;
    let agent = Runtime::new(Config::load(None)?)?.agent(model.parse()?).build();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app(agent)).await?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use art_agent::RunStatus;
    use art_core::journal::{Journal, MemoryJournal, ThreadQuery, ThreadStatus};
    use art_testkit::{ScriptedModel, ScriptedReply};
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpStream;

    use super::*;

    type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

    async fn open_tab(model: &ScriptedModel, journal: &MemoryJournal) -> Result<TcpStream> {
        let agent = Agent::builder(model.clone(), "any:model".parse()?).journal(journal.clone()).build();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut tab = TcpStream::connect(listener.local_addr()?).await?;
        tokio::spawn(axum::serve(listener, app(agent)).into_future());
        tab.write_all(b"GET /ask?question=Hi HTTP/1.0\r\n\r\n").await?;
        Ok(tab)
    }

    #[tokio::test]
    async fn the_answer_arrives_as_events() -> Result<()> {
        let model = ScriptedModel::new([ScriptedReply::tokens(["Hel", "lo"])]);
        let mut response = String::new();
        open_tab(&model, &MemoryJournal::new()).await?.read_to_string(&mut response).await?;

        let data: Vec<_> = response.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
        assert_eq!(data, [r#""Hel""#, r#""lo""#, r#""success""#]);
        Ok(())
    }

    #[tokio::test]
    async fn a_closed_tab_cancels_the_run() -> Result<()> {
        let model = ScriptedModel::new([ScriptedReply::text("Hel").then_stall()]);
        let journal = MemoryJournal::new();
        let mut tab = BufReader::new(open_tab(&model, &journal).await?).lines();
        while tab.next_line().await?.ok_or("no text came")? != "event: text" {}
        drop(tab);

        let newest = ThreadQuery::page(0, 1);
        let cancelled = ThreadStatus::Stopped(RunStatus::Cancelled);
        tokio::time::timeout(Duration::from_secs(10), async {
            while journal.list(&newest).await.unwrap()[0].status != cancelled {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        })
        .await?;
        assert_eq!(model.open_streams(), 0);
        Ok(())
    }
}
