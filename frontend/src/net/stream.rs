//! One connection to a session's event stream. `EventSource` cannot send the token, so it is read through `fetch`.

use super::api::{Api, Failure, body};
use super::browser::{self, property};
use braid_shared::Frame;
use gloo_net::http::Method;
use sse_core::{SseDecoder, SseEvent};
use std::num::NonZeroUsize;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{AbortSignal, ReadableStreamDefaultReader};

/// How long to read without giving the browser a turn.
const SLICE_MILLIS: u64 = 25;

/// What arrives on a stream.
pub enum Arrival {
    /// One frame.
    Frame(Frame),
    /// The end of the bytes that came together. A heartbeat is a batch without frames.
    EndOfBatch,
}

/// Reads until the stream ends.
pub async fn read(api: &Api, path: &str, abort: &AbortSignal, receive: &mut dyn FnMut(Arrival)) -> Result<(), Failure> {
    let stream = api.send(Method::GET, path, &JsValue::NULL, Some(abort)).await?.body().ok_or(Failure::NotBraid)?;
    let reader: ReadableStreamDefaultReader = stream.get_reader().unchecked_into();
    let (mut decoder, mut busy) = (SseDecoder::with_limit(NonZeroUsize::MAX), 0);
    while let Ok(chunk) = property(&body(Ok(reader.read())).await?, "value").dyn_into::<js_sys::Uint8Array>() {
        let chunk = chunk.to_vec();
        for mut piece in chunk.chunks(32 * 1024) {
            if abort.aborted() {
                return Ok(());
            }
            let began = browser::now();
            while let Some(event) = decoder.next(&mut piece) {
                if let Ok(SseEvent::Message(message)) = event {
                    let frame = Frame::from_json(&message.data).map_err(|_| Failure::Version("a newer one".into()))?;
                    receive(Arrival::Frame(frame));
                }
            }
            receive(Arrival::EndOfBatch);
            busy += browser::now().saturating_sub(began);
            // A hidden tab has no input to answer, and its timers are slowed.
            if busy >= SLICE_MILLIS && !browser::document().hidden() {
                busy = 0;
                browser::sleep(0).await;
            }
        }
    }
    Ok(())
}
