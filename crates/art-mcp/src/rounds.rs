//! A request with all of its round trips: a server may ask the user before it gives a result.
//!
//! Few calls ask, so the first trip is a plain tool's work, which an agent never repeats. From the first question on,
//! the call is a durable function, and each further trip is a step that is done at most once.

use std::{convert::Infallible, time::Duration};

use art_core::{Error, ErrorKind, Result, Steps};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    link::{Link, Response},
    question,
};

const MAX_ROUNDS: u32 = 20;
/// A server that is not ready and has no question is asked again after this, times the round's number.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Finished {
    pub(crate) result: Value,
    /// What the model could not tell from the result.
    pub(crate) note: Option<&'static str>,
}

/// Where a round trip left the call. It is stored in the journal, as are the names of the steps.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    /// The outcome is not stored here, since it has not been scanned for secrets yet.
    Ended,
    /// An older server holds the request open until it has the answer.
    Held { ticket: String, question: Value },
    /// The server wants the request again, with the answers and its own state.
    InputRequired { requests: Map<String, Value>, state: Option<Value> },
}

enum Trip {
    Send { params: Value, after: Duration },
    Answer { ticket: String, answer: Value },
}

struct Rounds<'a> {
    link: &'a Link,
    method: &'a str,
    steps: Option<&'a Steps>,
    outcome: Option<Result<Value>>,
    note: Option<&'static str>,
}

/// Without `steps` nobody can be asked, so each question is cancelled.
pub(crate) async fn request(link: &Link, method: &str, params: Value, steps: Option<&Steps>) -> Result<Finished> {
    let mut rounds = Rounds { link, method, steps, outcome: None, note: None };
    let mut stage = rounds.begin(&params).await?;
    for round in 1.. {
        let trip = match stage {
            Stage::Ended => break,
            _ if round == MAX_ROUNDS => {
                return Err(link.server.error(ErrorKind::Protocol, format!("had no result after {round} round trips")));
            }
            Stage::Held { ticket, question } => {
                Trip::Answer { ticket, answer: rounds.ask(format!("question {round}"), &question).await? }
            }
            Stage::InputRequired { requests, state } => {
                let params = rounds.with_responses(&params, round, &requests, state).await?;
                Trip::Send { params, after: if requests.is_empty() { PAUSE * round } else { Duration::ZERO } }
            }
        };
        stage = match steps {
            Some(steps) => stored(steps, round, rounds.make_trip(trip)).await?,
            None => rounds.make_trip(trip).await,
        };
    }
    Ok(Finished { result: rounds.outcome.unwrap_or_else(|| Err(interrupted()))?, note: rounds.note })
}

impl Rounds<'_> {
    async fn begin(&mut self, params: &Value) -> Result<Stage> {
        if let Some(steps) = self.steps.filter(|steps| steps.has(&step_name(0))) {
            return stored(steps, 0, async { Stage::Ended }).await;
        }
        match (self.make_trip(Trip::Send { params: params.clone(), after: Duration::ZERO }).await, self.steps) {
            (stage @ Stage::Ended, _) | (stage, None) => Ok(stage),
            (stage, Some(steps)) => stored(steps, 0, async { stage }).await,
        }
    }

    async fn make_trip(&mut self, trip: Trip) -> Stage {
        let outcome = match self.exchange(trip).await {
            Ok(Response::Question { ticket, params }) => return Stage::Held { ticket, question: params },
            Ok(Response::Result(result)) if result["resultType"] == "input_required" => {
                let requests = result["inputRequests"].as_object().cloned().unwrap_or_default();
                return Stage::InputRequired { requests, state: result.get("requestState").cloned() };
            }
            Ok(Response::Result(result)) => Ok(result),
            Err(error) => Err(error),
        };
        self.outcome = Some(outcome);
        Stage::Ended
    }

    async fn exchange(&mut self, trip: Trip) -> Result<Response> {
        match trip {
            Trip::Send { params, after } => {
                if !after.is_zero() {
                    tokio::time::sleep(after).await;
                }
                self.link.send(self.method, &params).await
            }
            Trip::Answer { ticket, answer } => {
                let (response, was_awaited) = self.link.answer(&ticket, answer).await?;
                if !was_awaited {
                    self.note = Some("The server had stopped waiting for the user's answer, and did not get it.");
                }
                Ok(response)
            }
        }
    }

    /// The first request's parameters, with a response to each of the server's `requests` and with its `state`.
    async fn with_responses(
        &mut self,
        params: &Value,
        round: u32,
        requests: &Map<String, Value>,
        state: Option<Value>,
    ) -> Result<Value> {
        let mut params = params.clone();
        for (key, request) in requests {
            params["inputResponses"][key] = self.respond(format!("question {round}: {key}"), request).await?;
        }
        if let Some(state) = state {
            params["requestState"] = state;
        }
        Ok(params)
    }

    async fn respond(&mut self, name: String, request: &Value) -> Result<Value> {
        match request["method"].as_str().unwrap_or_default() {
            "elicitation/create" => self.ask(name, &request["params"]).await,
            "roots/list" => Ok(json!({"roots": []})),
            other => Err(self.link.server.error(ErrorKind::Protocol, format!("needs `{other}`, which is not offered"))),
        }
    }

    async fn ask(&mut self, name: String, params: &Value) -> Result<Value> {
        let Some(steps) = self.steps else {
            self.note = Some("The server had a question for the user, who cannot be asked here. It was cancelled.");
            return Ok(json!({"action": "cancel"}));
        };
        let decision = steps.ask(name, question::for_user(&self.link.server.name, params)).await?;
        Ok(question::answer(params, decision))
    }
}

fn step_name(round: u32) -> String {
    format!("round {round}")
}

/// The stage that the journal has for this round, or else that of `trip`.
async fn stored(steps: &Steps, round: u32, trip: impl Future<Output = Stage>) -> Result<Stage> {
    let stage = steps.step(step_name(round), || async { Ok::<_, Infallible>(trip.await) }).await;
    stage.map_err(|error| if error.kind() == ErrorKind::OutcomeUnknown { interrupted() } else { error })
}

fn interrupted() -> Error {
    let what = "Whether the call took effect is unknown: the run was interrupted while it waited for the MCP server. \
        The call was not sent again.";
    Error::new(ErrorKind::OutcomeUnknown, what)
}
