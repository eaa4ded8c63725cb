//! Streams a finished reply as a model would.

use braid_models::{OnProgress, Progress, Reply};
use braid_shared::text;
use std::time::{Duration, Instant};
use tokio::time::sleep;

const FIRST_TOKEN: Duration = Duration::from_millis(350);
const PIECE_INTERVAL: Duration = Duration::from_millis(25);
const TEXT_BYTES: usize = 8;
const ARGUMENT_BYTES: usize = 40;

pub async fn stream(mut reply: Reply, progress: &mut OnProgress<'_>) -> Reply {
    let started = Instant::now();
    sleep(FIRST_TOKEN).await;
    reply.message.ttft_ms = started.elapsed().as_millis() as u32;
    for piece in pieces(&reply.message.text, TEXT_BYTES) {
        progress(Progress::Text(piece));
        sleep(PIECE_INTERVAL).await;
    }
    for (index, call) in reply.calls.iter().enumerate() {
        for text in pieces(&call.arguments.to_string(), ARGUMENT_BYTES) {
            progress(Progress::Arguments { index, name: &call.name, text });
            sleep(PIECE_INTERVAL).await;
        }
    }
    reply.message.duration_ms = started.elapsed().as_millis() as u32;
    reply
}

/// Long text comes in larger pieces, so that nothing takes more than two seconds.
fn pieces(mut rest: &str, bytes: usize) -> impl Iterator<Item = &str> {
    let bytes = bytes.max(rest.len() / 80);
    std::iter::from_fn(move || {
        let piece = text::head(rest, bytes);
        rest = &rest[piece.len()..];
        (!piece.is_empty()).then_some(piece)
    })
}
