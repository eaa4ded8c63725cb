//! A session's stream, as server-sent events.

use crate::http::extract::{Opened, Query, SessionPath};
use crate::http::problem::{Answer, Refusal};
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use braid_shared::event::ToolCallResult;
use braid_shared::{Event, Frame, Record, ResultText};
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
    let chunks = futures_util::stream::unfold(stream, async |(mut subscription, mut room, place)| {
        let chunk = match tokio::time::timeout(HEARTBEAT, subscription.next()).await {
            Ok(frames) => encode(frames?.into_iter().map(|frame| fitted(frame, &mut room))),
            Err(_quiet) => Ok(b":\n\n".to_vec()),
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

/// Leaves out a long result for which there is no `room`, and otherwise takes its length from that.
fn fitted(frame: Frame, room: &mut usize) -> Frame {
    if let Frame::Record(record) = &frame
        && let Event::ToolCallResult(result) = &record.event
        && result.is_long()
    {
        let Some(left) = room.checked_sub(result.result.len()) else {
            let result = ToolCallResult { result: ResultText::default(), left_out: true, ..result.clone() };
            return Frame::Record(Record { event: Event::ToolCallResult(result), ..**record }.into());
        };
        *room = left;
    }
    frame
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
