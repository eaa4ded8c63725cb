//! Applies a change once: to its end even if the client leaves, and not again under the same `Idempotency-Key`.

use super::extract::{Path, SessionPath, read_body};
use super::ledger::{Entry, Ledger, Progress};
use super::problem::{Answer, Refusal};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::sync::Arc;

const OUTCOME_UNKNOWN: &str = "The server stopped while it was carrying out the request with this Idempotency-Key. \
    Check whether that took effect. If it did not, send it with a new key.";

const ANSWER_ERASED: &str = "The request with this Idempotency-Key is not carried out again, and its answer was \
    erased when a session was deleted.";

/// The middleware for every route that changes something.
pub async fn apply_once(
    State(ledger): State<Arc<Ledger>>,
    path: Answer<Path<SessionPath>>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let key = request.headers().get("idempotency-key").filter(|key| !key.is_empty());
    let Some(key) = key.map(|key| blake3::hash(key.as_bytes())) else {
        return Ok(tokio::spawn(next.run(request)).await?);
    };
    let (parts, body) = request.into_parts();
    let body = read_body(body).await?;
    let target = format!("{} {}\n", parts.method, parts.uri);
    let fingerprint = blake3::Hasher::new().update(target.as_bytes()).update(&body).finalize();
    // A deletion's own answer is empty, and has to outlast the session.
    let session = path.ok().filter(|_| parts.method != Method::DELETE).map(|Path(path)| path.id);
    let entry = ledger.entry(key, fingerprint, session).await?;
    if entry.request.is_some_and(|request| request != fingerprint) {
        let detail = "This Idempotency-Key belongs to a different request. Use a new key.";
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
    }
    let work = next.run(Request::from_parts(parts, body.into()));
    tokio::spawn(async move { unless_done(&ledger, &entry, work).await }).await?
}

async fn unless_done(ledger: &Ledger, entry: &Arc<Entry>, work: impl Future<Output = Response>) -> Answer<Response> {
    let mut progress = entry.progress.lock().await;
    if let Progress::Open = *progress {
        ledger.save(entry, Progress::Begun).await?;
        let response = work.await;
        if !response.status().is_success() {
            ledger.save(entry, Progress::Open).await?;
            return Ok(response);
        }
        let status = response.status().as_u16();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(Refusal::internal)?;
        *progress = Progress::Succeeded { status, json: String::from_utf8(body.into()).map_err(Refusal::internal)? };
        ledger.save(entry, progress.clone()).await?;
    }
    match &*progress {
        Progress::Succeeded { status, json } => saved_response(*status, json),
        Progress::Erased => Err(Refusal::new(StatusCode::CONFLICT, ANSWER_ERASED)),
        Progress::Open | Progress::Begun => Err(Refusal::new(StatusCode::CONFLICT, OUTCOME_UNKNOWN)),
    }
}

fn saved_response(status: u16, json: &str) -> Answer<Response> {
    let status = StatusCode::from_u16(status).map_err(Refusal::internal)?;
    if json.is_empty() {
        return Ok(status.into_response());
    }
    Ok((status, [(header::CONTENT_TYPE, "application/json")], json.to_owned()).into_response())
}
