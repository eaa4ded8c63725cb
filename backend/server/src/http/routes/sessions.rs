//! Routes that make, find, change and remove sessions.

use crate::app::App;
use crate::http::extract::{Object, Opened, Path, Query, SessionPath};
use crate::http::ledger::Ledger;
use crate::http::problem::Answer;
use axum::{Extension, Json, extract::State, http::StatusCode};
use braid_engine::Error;
use braid_shared::api::{Context, Created, Fork, SessionOptions, SessionSummary};
use std::sync::Arc;

/// Starts an empty session.
#[utoipa::path(
    post,
    path = "/api/sessions",
    request_body = Option<SessionOptions>,
    responses((status = OK, body = Created)),
)]
pub async fn create_session(State(app): State<App>, Object(options): Object<SessionOptions>) -> Answer<Json<Created>> {
    Ok(Json(Created { id: app.create(&options).await?.id().clone() }))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Text to look for in titles and messages, in any letter case.
    q: Option<String>,
    /// The most sessions to list. By default, all.
    limit: Option<u32>,
}

/// Lists sessions, the most recent first.
#[utoipa::path(get, path = "/api/sessions", params(ListQuery), responses((status = OK, body = [SessionSummary])))]
pub async fn list_sessions(
    State(app): State<App>,
    Query(query): Query<ListQuery>,
) -> Answer<Json<Vec<SessionSummary>>> {
    let limit = query.limit.unwrap_or(u32::MAX) as usize;
    Ok(Json(app.agent.sessions(&query.q.unwrap_or_default(), limit).await?))
}

/// Renames a session, or changes its settings.
#[utoipa::path(
    patch,
    path = "/api/sessions/{id}",
    params(SessionPath),
    request_body = Option<SessionOptions>,
    responses((status = NO_CONTENT)),
)]
pub async fn change_session(
    State(app): State<App>,
    Opened(session): Opened,
    Object(options): Object<SessionOptions>,
) -> Answer<StatusCode> {
    app.change(&session, &options).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stops a session and removes it with its uploads and file history. The workspace stays, unless it holds only the demo's work.
#[utoipa::path(delete, path = "/api/sessions/{id}", params(SessionPath), responses((status = NO_CONTENT)))]
pub async fn delete_session(
    State(app): State<App>,
    Extension(ledger): Extension<Arc<Ledger>>,
    Path(path): Path<SessionPath>,
) -> Answer<StatusCode> {
    let deleted = app.delete(&path.id).await;
    // A session that is gone already may be one whose deletion a crash cut short.
    if matches!(deleted, Ok(()) | Err(Error::NotFound(_))) {
        ledger.erase(path.id).await?;
    }
    deleted?;
    Ok(StatusCode::NO_CONTENT)
}

/// Starts a session with everything that came before one of the user's messages.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/fork",
    params(SessionPath),
    request_body = Fork,
    responses((status = OK, body = Created)),
)]
pub async fn fork(
    State(app): State<App>,
    Path(path): Path<SessionPath>,
    Object(fork): Object<Fork>,
) -> Answer<Json<Created>> {
    Ok(Json(Created { id: app.agent.fork(&path.id, fork.before_seq).await?.id().clone() }))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ContextQuery {
    /// The `seq` of an `assistant_message` record.
    seq: u64,
}

/// Shows what the model was sent for one of its replies.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/context",
    params(SessionPath, ContextQuery),
    responses((status = OK, body = Context)),
)]
pub async fn context(Opened(session): Opened, Query(query): Query<ContextQuery>) -> Answer<Json<Context>> {
    Ok(Json(session.context(query.seq).await?))
}
