//! Routes for the files that a worktree's merge left in conflict.

use crate::http::extract::{Object, Opened, SessionPath};
use crate::http::problem::{Answer, Refusal};
use axum::Json;
use axum::extract::Path;
use braid_shared::api::{Conflicts, Resolve, Unresolve};

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TaskPath {
    /// The sub-agent.
    task: String,
}

/// Lists the files that a sub-agent's merge left in conflict.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/conflicts/{task}",
    params(SessionPath, TaskPath),
    responses((status = OK, body = Conflicts)),
)]
pub async fn list_conflicts(Opened(session): Opened, Path(path): Path<TaskPath>) -> Answer<Json<Conflicts>> {
    let task = path.task.parse().map_err(|_| Refusal::not_found("There is no such sub-agent."))?;
    Ok(Json(session.conflicts(task).await?))
}

/// Settles one of those files.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/resolve",
    params(SessionPath),
    request_body = Resolve,
    responses((status = OK, body = Conflicts)),
)]
pub async fn resolve(Opened(session): Opened, Object(resolve): Object<Resolve>) -> Answer<Json<Conflicts>> {
    Ok(Json(session.resolve(resolve).await?))
}

/// Takes a resolution back.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/unresolve",
    params(SessionPath),
    request_body = Unresolve,
    responses((status = OK, body = Conflicts)),
)]
pub async fn unresolve(Opened(session): Opened, Object(unresolve): Object<Unresolve>) -> Answer<Json<Conflicts>> {
    Ok(Json(session.unresolve(unresolve).await?))
}
