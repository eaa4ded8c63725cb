//! A session's stream, as server-sent events.

use crate::http::extract::{Opened, Query, SessionPath};
use crate::http::problem::{Answer, Refusal};
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use braid_shared::event::ToolCallResult;
use braid_shared::{Event, Frame, Record};
use futures_util::{FutureExt, StreamExt};
use std::io::{self, Write};
use std::time::Duration;
use tokio::sync::Semaphore;

/// Half of the limit on connections, so that a command such as Stop always gets through.
const MAX_STREAMS: usize = 512;
/// Well within the 60 s after which proxies give up on a quiet answer.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventsQuery {
    /// The `seq` of the last record that the client has.
    after: Option<u64>,
    /// The most bytes of long results to send. Each further one is `left_out`.
    long_results: Option<usize>,
}

/// Streams a session's history, then `caught_up`, then whatever happens. Each `data:` is one `Frame`.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/events",
    params(SessionPath, EventsQuery, ("Last-Event-ID" = Option<u64>, Header, description = "Overrides `after`.")),
    responses((status = OK, content_type = "text/event-stream", body = Frame)),
)]
pub async fn events(
    Opened(session): Opened,
    Query(query): Query<EventsQuery>,
    headers: HeaderMap,
) -> Answer<impl IntoResponse> {
    static STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS);
    let after = last_event_id(&headers)?.or(query.after).unwrap_or(0);
    let place = STREAMS.try_acquire().map_err(|_| {
        let detail = format!("The server has its limit of {MAX_STREAMS} open streams. Close one, and try again.");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    })?;
    let stream = (session.subscribe(after), query.long_results.unwrap_or(usize::MAX), place);
    let chunks = futures_util::stream::unfold(stream, async |(mut subscription, room, place)| {
        let (chunk, room) = match tokio::time::timeout(HEARTBEAT, subscription.next()).await {
            Ok(frames) => chunk_of(frames?, room).await,
            Err(_quiet) => (Ok(b":\n\n".to_vec()), room),
        };
        Some((chunk, (subscription, room, place)))
    });
    // A session that cannot be saved cannot record why, so the stream ends with the reason as a comment.
    let reason = async move { session.failure().map(|why| why.to_string()).unwrap_or_default() };
    let last = reason.map(|reason| Ok(format!(": {}\n\n", reason.replace(['\r', '\n'], " ")).into_bytes()));
    let chunks = chunks.chain(last.into_stream());
    // Without the second header, nginx holds events back until its buffer is full.
    Ok(([("content-type", "text/event-stream"), ("x-accel-buffering", "no")], Body::from_stream(chunks)))
}

fn last_event_id(headers: &HeaderMap) -> Answer<Option<u64>> {
    let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(None) };
    let seq = id.to_str().ok().and_then(|id| id.parse().ok());
    seq.map(Some).ok_or_else(|| Refusal::invalid("Last-Event-ID must be the seq of a record."))
}

/// A record with its result, if that is a long one.
fn long_result(frame: &Frame) -> Option<(&Record, &ToolCallResult)> {
    let Frame::Record(record) = frame else { return None };
    let Event::ToolCallResult(result) = &record.event else { return None };
    result.is_long().then_some((record, result))
}

/// The chunk for a batch, and what is left of the `room` for long results. Those are read from disk.
async fn chunk_of(frames: Vec<Frame>, mut room: usize) -> (io::Result<Vec<u8>>, usize) {
    if !frames.iter().any(|frame| long_result(frame).is_some()) {
        return (encode(frames.into_iter()), room);
    }
    let read_and_encode = move || (encode(frames.into_iter().map(|frame| fitted(frame, &mut room))), room);
    tokio::task::spawn_blocking(read_and_encode).await.unwrap_or_else(|error| (Err(error.into()), 0))
}

/// Reads a long result and takes its length from `room`. It is left out if it does not fit or cannot be read, and
/// whoever then fetches it is told why.
fn fitted(frame: Frame, room: &mut usize) -> Frame {
    let Some((record, result)) = long_result(&frame) else { return frame };
    let text = if result.result.len() <= *room { result.result.read().ok() } else { None };
    *room -= text.as_ref().map_or(0, |text| text.len());
    let result = ToolCallResult { left_out: text.is_none(), result: text.unwrap_or_default().into(), ..result.clone() };
    Frame::Record(Record { event: Event::ToolCallResult(result), ..*record }.into())
}

/// One chunk for the whole batch, which costs one write.
fn encode(frames: impl ExactSizeIterator<Item = Frame>) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(frames.len() * 256);
    for frame in frames {
        if let Frame::Record(record) = &frame {
            writeln!(chunk, "id: {}", record.seq)?;
        }
        chunk.extend(b"data: ");
        serde_json::to_writer(&mut chunk, &frame)?;
        chunk.extend(b"\n\n");
    }
    Ok(chunk)
}
