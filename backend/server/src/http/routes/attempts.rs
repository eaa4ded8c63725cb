//! Routes for attempts: asking for them, and keeping one.

use crate::http::extract::{Object, Opened, SessionPath};
use crate::http::problem::Answer;
use axum::Json;
use braid_shared::api::{AttemptsStarted, Keep, StartAttempts, UndoPlan};

/// Runs a new brief, or an earlier sub-agent's, several times, each in a copy of the workspace.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/attempts",
    params(SessionPath),
    request_body = StartAttempts,
    responses((status = OK, body = AttemptsStarted)),
)]
pub async fn start_attempts(
    Opened(session): Opened,
    Object(request): Object<StartAttempts>,
) -> Answer<Json<AttemptsStarted>> {
    Ok(Json(AttemptsStarted { sub_agent_task_id: session.start_attempts(request).await? }))
}

/// Brings one attempt's work into the workspace, in place of any that was kept before.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/keep",
    params(SessionPath),
    request_body = Keep,
    responses((status = OK, body = UndoPlan)),
)]
pub async fn keep(Opened(session): Opened, Object(keep): Object<Keep>) -> Answer<Json<UndoPlan>> {
    Ok(Json(session.keep(keep).await?))
}
