//! Routes that steer a session's agents. Each answers once its record is on disk.

use crate::http::extract::{Object, Opened, Path, SessionPath};
use crate::http::problem::Answer;
use axum::{Json, http::StatusCode};
use braid_shared::ApprovalId;
use braid_shared::api::{Compact, Retried, Retry, RetryPreview, Rewind, SendMessage, Stop, Undo, UndoPlan, Withdraw};
use braid_shared::event::Decision;

/// Starts a run, or leaves a message that an agent reads at its next step.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/messages",
    params(SessionPath),
    request_body = SendMessage,
    responses((status = ACCEPTED)),
)]
pub async fn send_message(Opened(session): Opened, Object(message): Object<SendMessage>) -> Answer<StatusCode> {
    session.send_message(message).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Takes back a message that the main agent has not read. If it has, the answer is 409.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/withdraw",
    params(SessionPath),
    request_body = Withdraw,
    responses((status = NO_CONTENT)),
)]
pub async fn withdraw(Opened(session): Opened, Object(withdraw): Object<Withdraw>) -> Answer<StatusCode> {
    session.withdraw(withdraw.message_seq).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Puts a summary in place of the main agent's conversation, between runs. Closing the request cancels it.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/compact",
    params(SessionPath),
    request_body = Option<Compact>,
    responses((status = NO_CONTENT)),
)]
pub async fn compact(Opened(session): Opened, Object(compact): Object<Compact>) -> Answer<StatusCode> {
    session.compact(&compact.focus).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stops every agent, or one sub-agent.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/stop",
    params(SessionPath),
    request_body = Option<Stop>,
    responses((status = ACCEPTED)),
)]
pub async fn stop(Opened(session): Opened, Object(stop): Object<Stop>) -> Answer<StatusCode> {
    session.stop(stop.sub_agent_task_id).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Continues an interrupted, paused or failed run.
#[utoipa::path(post, path = "/api/sessions/{id}/resume", params(SessionPath), responses((status = ACCEPTED)))]
pub async fn resume(Opened(session): Opened) -> Answer<StatusCode> {
    session.resume().await?;
    Ok(StatusCode::ACCEPTED)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ApprovalPath {
    /// From the `approval_requested` record.
    approval_id: ApprovalId,
}

/// Answers a request for approval.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/approvals/{approval_id}",
    params(SessionPath, ApprovalPath),
    request_body = Decision,
    responses((status = ACCEPTED)),
)]
pub async fn decide(
    Opened(session): Opened,
    Path(path): Path<ApprovalPath>,
    Object(decision): Object<Decision>,
) -> Answer<StatusCode> {
    session.decide(path.approval_id, decision).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Starts another attempt of a sub-agent.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/retry",
    params(SessionPath),
    request_body = Retry,
    responses((status = OK, body = Retried)),
)]
pub async fn retry(Opened(session): Opened, Object(retry): Object<Retry>) -> Answer<Json<Retried>> {
    Ok(Json(Retried { sub_agent_task_id: session.retry(retry).await? }))
}

/// Reverts a sub-agent's changes to files, and keeps everyone else's.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/undo",
    params(SessionPath),
    request_body = Undo,
    responses((status = OK, body = UndoPlan)),
)]
pub async fn undo(Opened(session): Opened, Object(undo): Object<Undo>) -> Answer<Json<UndoPlan>> {
    Ok(Json(session.undo(undo).await?))
}

/// Takes back an undo.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/redo",
    params(SessionPath),
    request_body = Undo,
    responses((status = OK, body = UndoPlan)),
)]
pub async fn redo(Opened(session): Opened, Object(redo): Object<Undo>) -> Answer<Json<UndoPlan>> {
    Ok(Json(session.redo(redo).await?))
}

/// Says which steps a retry would keep, and what its `undo_files` would do.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/retry/preview",
    params(SessionPath),
    request_body = Retry,
    responses((status = OK, body = RetryPreview)),
)]
pub async fn preview_retry(Opened(session): Opened, Object(retry): Object<Retry>) -> Answer<Json<RetryPreview>> {
    Ok(Json(session.preview_retry(retry).await?))
}

/// Takes back the conversation, the files or both, to just before a message or an earlier rewind.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/rewind",
    params(SessionPath),
    request_body = Rewind,
    responses((status = OK, body = UndoPlan)),
)]
pub async fn rewind(Opened(session): Opened, Object(rewind): Object<Rewind>) -> Answer<Json<UndoPlan>> {
    Ok(Json(session.rewind(rewind).await?))
}
