//! Sends one reply, and cuts, stalls or fails it where the script says.

use std::{io, sync::Arc, time::Duration};

use art_core::CancelToken;
use axum::{
    Json,
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};

use super::{ErrorResponse, Frames, Turn, WireFormat};
use crate::{Ending, ScriptedReply, Step};

pub(super) struct Playback {
    wait: Duration,
    plan: Plan,
}

enum Plan {
    Refuse(ErrorResponse),
    StaySilent,
    Send { content_type: String, frames: Vec<Vec<u8>>, then: Then },
}

enum Then {
    Close,
    BreakConnection,
    Stall,
}

impl Playback {
    pub(super) fn new(format: &dyn WireFormat, turn: &Turn, reply: &ScriptedReply, is_streamed: bool) -> Self {
        let waits =
            reply.steps().iter().filter_map(|step| if let Step::Wait(wait) = step { Some(*wait) } else { None });
        let plan = match reply.ending() {
            Ending::Refuse(error) => Plan::Refuse(format.error_response(error)),
            Ending::Fail(error) if !is_streamed => Plan::Refuse(format.error_response(error)),
            Ending::Stall if !is_streamed || turn.blocks.is_empty() => Plan::StaySilent,
            ending if is_streamed => streamed(format, turn, ending),
            ending => whole(format, turn, ending),
        };
        Self { wait: waits.fold(Duration::ZERO, Duration::saturating_add), plan }
    }

    /// `open` is held for as long as the client is still waiting for something.
    pub(super) async fn send(self, open: Arc<()>, stop: CancelToken) -> Response {
        if !self.wait.is_zero() {
            let _ = tokio::time::timeout(self.wait, stop.cancelled()).await;
        }
        match self.plan {
            Plan::Refuse(response) => refusal(response),
            Plan::StaySilent => {
                stop.cancelled().await;
                StatusCode::SERVICE_UNAVAILABLE.into_response()
            }
            Plan::Send { content_type, frames, then } => {
                let ending = stream::once(then.happen(open, stop)).filter_map(std::future::ready);
                let body = Body::from_stream(stream::iter(frames).map(Ok).chain(ending));
                ([(CONTENT_TYPE, content_type)], body).into_response()
            }
        }
    }
}

impl Then {
    async fn happen(self, _open: Arc<()>, stop: CancelToken) -> Option<io::Result<Vec<u8>>> {
        match self {
            Self::Close => return None,
            // Lets the server flush what came before.
            Self::BreakConnection => tokio::task::yield_now().await,
            Self::Stall => stop.cancelled().await,
        }
        Some(Err(io::ErrorKind::ConnectionAborted.into()))
    }
}

/// A cut stream is closed in good order: only its missing last frames give it away.
fn streamed(format: &dyn WireFormat, turn: &Turn, ending: &Ending) -> Plan {
    let Frames { content_type, content: mut frames, closing } = format.streamed(turn);
    match ending {
        Ending::Complete => frames.extend(closing),
        Ending::Fail(error) => frames.push(format.error_frame(error)),
        _ => {}
    }
    let frames = frames.into_iter().map(|frame| format.frame_bytes(frame)).collect();
    Plan::Send { content_type, frames, then: if *ending == Ending::Stall { Then::Stall } else { Then::Close } }
}

fn whole(format: &dyn WireFormat, turn: &Turn, ending: &Ending) -> Plan {
    let mut body = format.whole(turn).to_string();
    let mut then = Then::Close;
    if *ending == Ending::Cut {
        body.truncate(body.floor_char_boundary(body.len() / 2));
        then = Then::BreakConnection;
    }
    Plan::Send { content_type: "application/json".into(), frames: vec![body.into_bytes()], then }
}

pub(super) fn refusal(ErrorResponse { status, headers, body }: ErrorResponse) -> Response {
    let mut response = (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), Json(body)).into_response();
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            response.headers_mut().append(name, value);
        }
    }
    response
}
