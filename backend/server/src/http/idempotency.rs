//! Applies a change once: to its end even if the client leaves, and not again under the same `Idempotency-Key`.

use super::extract::read_body;
use super::problem::{Answer, Refusal};
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use blake3::Hash;
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use tokio::sync::OnceCell;

/// How many keys are remembered.
const CAPACITY: usize = 10_000;

/// The most recent keys.
#[derive(Default)]
pub struct Ledger {
    entries: HashMap<Hash, Arc<Entry>>,
    oldest_first: VecDeque<Hash>,
}

struct Entry {
    request: Hash,
    /// Only a success is kept, so a refused request can be sent again.
    answer: OnceCell<Response<Bytes>>,
}

impl Ledger {
    fn entry(&mut self, key: Hash, request: Hash) -> Arc<Entry> {
        if !self.entries.contains_key(&key) {
            self.oldest_first.push_back(key);
            if self.oldest_first.len() > CAPACITY {
                self.oldest_first.pop_front().and_then(|oldest| self.entries.remove(&oldest));
            }
        }
        self.entries.entry(key).or_insert_with(|| Arc::new(Entry { request, answer: OnceCell::new() })).clone()
    }
}

/// The middleware for every route that changes something.
pub async fn apply_once(State(ledger): State<Arc<Mutex<Ledger>>>, request: Request, next: Next) -> Answer<Response> {
    let key = request.headers().get("idempotency-key").filter(|key| !key.is_empty());
    let Some(key) = key.map(|key| blake3::hash(key.as_bytes())) else {
        return Ok(tokio::spawn(next.run(request)).await?);
    };
    let (parts, body) = request.into_parts();
    let body = read_body(body).await?;
    let target = format!("{} {}\n", parts.method, parts.uri);
    let fingerprint = blake3::Hasher::new().update(target.as_bytes()).update(&body).finalize();
    let entry = ledger.lock().entry(key, fingerprint);
    if entry.request != fingerprint {
        let detail = "This Idempotency-Key belongs to a different request. Use a new key.";
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
    }
    let request = Request::from_parts(parts, body.into());
    let once = async move {
        let answer = entry.answer.get_or_try_init(|| succeed(request, next)).await;
        answer.map_or_else(|refusal| *refusal, |answer| answer.clone().map(Body::from))
    };
    Ok(tokio::spawn(once).await?)
}

async fn succeed(request: Request, next: Next) -> Result<Response<Bytes>, Box<Response>> {
    let response = next.run(request).await;
    if !response.status().is_success() {
        return Err(response.into());
    }
    let (parts, body) = response.into_parts();
    let body =
        axum::body::to_bytes(body, usize::MAX).await.map_err(|error| Refusal::internal(error).into_response())?;
    Ok(Response::from_parts(parts, body))
}
