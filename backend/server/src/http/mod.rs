//! The HTTP server: the API's routes and the page, behind the guards.

mod assets;
mod extract;
mod guard;
mod idempotency;
mod ledger;
mod listen;
mod openapi;
mod problem;
mod routes;

pub use guard::Guard;
pub use listen::accept;

use crate::app::App;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::{Extension, Router};
use problem::Refusal;
use std::{sync::Arc, time::Instant};

/// Everything that the server answers. `extra` holds routes that need no token.
pub fn router(app: App, guard: Guard, extra: Router) -> Router {
    let guard = Arc::new(guard);
    let ledger = Arc::new(ledger::Ledger::new(app.host.paths.private()));
    let changing = Router::from(routes::changing())
        .route_layer(from_fn_with_state(ledger.clone(), idempotency::apply_once))
        .route_layer(Extension(ledger));
    let guarded =
        changing.merge(routes::repeatable()).route_layer(from_fn_with_state(guard.clone(), guard::check_token));
    let wrong_method = async || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "This route does not take that method.");
    // The last layer sees a request first. CORS comes before the host, so that an allowed page can read that refusal.
    (guarded.merge(routes::open()).with_state(app).merge(extra))
        .method_not_allowed_fallback(wrong_method)
        .fallback(assets::serve)
        .layer(from_fn_with_state(guard.clone(), guard::check_host))
        .layer(guard.cors())
        .layer(from_fn_with_state(guard, guard::check_origin))
        .layer(from_fn(finish))
}

/// Logs an answer, and makes it inert unless its route says otherwise: never rendered, run or cached.
async fn finish(request: Request, next: Next) -> Response {
    let (method, uri, started) = (request.method().clone(), request.uri().clone(), Instant::now());
    let mut response = next.run(request).await;
    let status = response.status().as_u16();
    tracing::debug!(%method, path = uri.path(), status, ms = started.elapsed().as_millis() as u64, "request");
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
