//! Messages out of a stream of bytes: one in each line of a pipe, or in each server-sent event.

use std::io;

use bytes::Bytes;
use futures_util::{Stream, stream::try_unfold};
use serde_json::Value;
use sse_stream::Sse;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use super::{MAX_MESSAGE_BYTES, TOO_LARGE, error, message};

/// The messages of `pipe`, one in each line. A line that is too long passes unread, and rmcp fails its call.
pub(crate) fn readable_lines(pipe: impl AsyncRead + Send + Unpin) -> impl AsyncRead + Send {
    StreamReader::new(try_unfold((BufReader::new(pipe), false), |(mut pipe, is_in_long_line)| async move {
        loop {
            let line = bounded_line(&mut pipe).await?;
            if line.is_empty() {
                return io::Result::Ok(None);
            }
            if is_in_long_line || line.len() > MAX_MESSAGE_BYTES {
                let goes_on = !line.ends_with(b"\n");
                return Ok(Some((Bytes::from(line), (pipe, goes_on))));
            }
            match message(&String::from_utf8_lossy(&line), None) {
                Some(message) => return Ok(Some((Bytes::from(format!("{message}\n")), (pipe, false)))),
                None => tracing::debug!(bytes = line.len(), "an MCP server printed a line that is no message"),
            }
        }
    }))
}

/// The events of `body`, which answers the request with the id `request`, if any.
pub(crate) fn events(
    body: impl AsyncBufRead + Send + Unpin,
    request: Option<Value>,
) -> impl Stream<Item = io::Result<Sse>> + Send {
    try_unfold(Some((body, request)), |state| async move {
        let Some((mut body, request)) = state else { return Ok(None) };
        let mut event = Sse::default();
        let mut bytes = 0;
        loop {
            let line = bounded_line(&mut body).await?;
            bytes += line.len();
            if bytes > MAX_MESSAGE_BYTES {
                let refusal = request.map(|id| Sse::default().data(error(&id, TOO_LARGE, "").to_string()));
                return Ok(refusal.map(|refusal| (refusal, None)));
            }
            let text = String::from_utf8_lossy(&line);
            let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            if !text.is_empty() {
                add_field(&mut event, text);
                continue;
            }
            event.data = event.data.and_then(|data| message(&data, request.as_ref())).map(|it| it.to_string());
            // The standard drops an event that the stream's end cuts off, but real servers end so.
            return Ok(Some((event, (!line.is_empty()).then_some((body, request)))));
        }
    })
}

fn add_field(event: &mut Sse, line: &str) {
    let (name, value) = line.split_once(':').unwrap_or((line, ""));
    let value = value.strip_prefix(' ').unwrap_or(value);
    match name {
        "data" => event.data.get_or_insert_default().extend([value, "\n"]),
        "event" => event.event = Some(value.into()),
        "id" => event.id = Some(value.into()),
        "retry" => event.retry = value.parse().ok(),
        _ => {}
    }
}

/// The next line with its end, or as much of it as shows that it is too long. Empty at the end of the stream.
async fn bounded_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
    Ok(line)
}
