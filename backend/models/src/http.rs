//! One HTTP exchange with a model server, bounded in time and size.

use crate::failure::{Failure, Kind, with_causes};
use crate::{adapter::Adapter, assembly::Assembly, surrogates::Surrogates, target::Target};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::{Body, Method, Response, Url, header};
use serde_json::Value;
use sse_stream::SseByteStream;
use std::io::{self, ErrorKind::FileTooLarge};
use std::{pin::pin, time::Duration};
use tokio::time::timeout;

/// How long to wait for the end of a body after its last event, so as to keep the connection.
const LINGER: Duration = Duration::from_millis(50);
const TEXT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_STREAM_MIB: usize = 256;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// Sends a request, and returns the answer if its status is a success.
///
/// A provider can take many seconds to answer, so the body is not kept once it is sent, and is written anew for a repeat.
pub async fn send(
    target: &Target,
    method: Method,
    url: Url,
    body: impl Fn() -> Vec<u8>,
    idle: Duration,
) -> Result<Response, Failure> {
    let client = target.endpoint.client()?;
    let send = || {
        // Unless it is wrapped, reqwest keeps it too.
        let body = Body::wrap(Body::from(body()));
        client.request(method.clone(), url.clone()).headers(target.headers.clone()).body(body).send()
    };
    let exchange = async {
        match send().await {
            // A kept connection that the server had closed, as llama.cpp does after every stream.
            Err(error) if !error.is_connect() => send().await,
            answer => answer,
        }
    };
    let response = timeout(idle, exchange).await.map_err(|_| Failure::new(Kind::Transient, silence(idle)))??;
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = match header_text(&response, header::LOCATION) {
        _ if header_text(&response, header::CONTENT_TYPE).starts_with("text/html") && status >= 400 => String::new(),
        "" => read_text(response, MAX_ERROR_BYTES).await,
        location => format!("it points to {location}"),
    };
    let mut failure = Failure::reported(Some(status), &body);
    // Qwen throttles with the words that OpenAI uses for an empty account.
    if target.preset.id == "qwen" && status == 429 {
        failure.kind = Kind::RateLimited;
    }
    Err(failure.advised(&headers))
}

/// As much of a body as arrives soon, up to about `limit` bytes.
pub async fn read_text(mut response: Response, limit: usize) -> String {
    let mut bytes = Vec::new();
    let read = async {
        while let (true, Ok(Some(chunk))) = (bytes.len() < limit, response.chunk().await) {
            bytes.extend_from_slice(&chunk);
        }
    };
    _ = timeout(TEXT_TIMEOUT, read).await;
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Adds each server-sent event to `reply`, until the last.
pub async fn read_stream(
    mut response: Response,
    idle: Duration,
    adapter: Adapter,
    reply: &mut Assembly<'_, '_>,
) -> Result<(), Failure> {
    let media_type = header_text(&response, header::CONTENT_TYPE);
    if media_type.starts_with("application/json") || media_type.starts_with("text/html") {
        let body = read_text(response, MAX_ERROR_BYTES).await;
        return Err(match serde_json::from_str::<Value>(&body) {
            Ok(json) if !json["error"].is_null() => Failure::reported(None, &body),
            _ => Failure::new(Kind::NotAnApi, "it sent no stream"),
        });
    }
    {
        let mut events = pin!(SseByteStream::new(chunks(&mut response, idle)));
        let mut surrogates = Surrogates::default();
        while !reply.closed {
            match events.next().await {
                Some(Ok(event)) => match event.data.as_deref() {
                    None | Some("") => {}
                    Some(data) => (adapter.read)(&surrogates.mend(data), reply)?,
                },
                Some(Err(error)) if reply.end.is_none() => {
                    return Err(match error {
                        sse_stream::Error::Body(error) => {
                            let is_endless = error.downcast_ref().map(io::Error::kind) == Some(FileTooLarge);
                            Failure::new(if is_endless { Kind::Endless } else { Kind::Transient }, error.to_string())
                        }
                        error => Failure::new(Kind::Unreadable, format!("the stream could not be read: {error}")),
                    });
                }
                // Once the server has said how the reply ended, only its usage can be lost.
                Some(Err(_)) | None => return Ok(()),
            }
        }
    }
    _ = timeout(LINGER, response.chunk()).await;
    Ok(())
}

fn chunks(response: &mut Response, idle: Duration) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold((response, 0), move |(response, before)| async move {
        let problem = match timeout(idle, response.chunk()).await {
            Ok(Ok(None)) => return Ok(None),
            Ok(Ok(Some(chunk))) if before <= MAX_STREAM_MIB << 20 => {
                let size = before + chunk.len();
                return Ok(Some((chunk, (response, size))));
            }
            Ok(Ok(Some(_))) => return Err(io::Error::new(FileTooLarge, format!("it is over {MAX_STREAM_MIB} MiB"))),
            Ok(Err(error)) => format!("the connection broke: {}", with_causes(&error.without_url())),
            Err(_) => silence(idle),
        };
        Err(io::Error::other(problem))
    })
}

fn silence(idle: Duration) -> String {
    format!("the server sent nothing for {idle:?}")
}

fn header_text(response: &Response, name: header::HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
