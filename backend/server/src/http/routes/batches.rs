//! Routes that start and steer a batch. Stop, undo and redo are those of any sub-agent.

use crate::app::App;
use crate::http::extract::{Object, Opened, Path, Query, SessionPath};
use crate::http::problem::Answer;
use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use braid_engine::Configure;
use braid_shared::CallId;
use braid_shared::api::{RetryItems, RowsFormat, RunningBatch, StartBatch};

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct BatchPath {
    /// The batch's `tool_call_id`.
    task: CallId,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RowsQuery {
    /// By default, `csv`.
    #[serde(default)]
    #[param(inline)]
    format: RowsFormat,
}

/// Starts one sub-agent for each of many items, without the main agent.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/batches",
    params(SessionPath),
    request_body = StartBatch,
    responses((status = OK, body = RunningBatch)),
)]
pub async fn start_batch(Opened(session): Opened, Object(batch): Object<StartBatch>) -> Answer<Json<RunningBatch>> {
    Ok(Json(RunningBatch { sub_agent_task_id: session.start_batch(batch).await? }))
}

/// Has a batch start no more items. Those under way finish.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/batches/{task}/pause",
    params(SessionPath, BatchPath),
    responses((status = ACCEPTED)),
)]
pub async fn pause_batch(Opened(session): Opened, Path(path): Path<BatchPath>) -> Answer<StatusCode> {
    session.pause_batch(path.task).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Lets a paused batch go on.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/batches/{task}/resume",
    params(SessionPath, BatchPath),
    responses((status = ACCEPTED)),
)]
pub async fn resume_batch(Opened(session): Opened, Path(path): Path<BatchPath>) -> Answer<StatusCode> {
    session.resume_batch(path.task).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Does the items that have no result again, or some of them.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/batches/{task}/retry",
    params(SessionPath, BatchPath),
    request_body = Option<RetryItems>,
    responses((status = OK, body = RunningBatch)),
)]
pub async fn retry_items(
    Opened(session): Opened,
    Path(path): Path<BatchPath>,
    Object(retry): Object<RetryItems>,
) -> Answer<Json<RunningBatch>> {
    Ok(Json(RunningBatch { sub_agent_task_id: session.retry_items(path.task, retry).await? }))
}

/// The rows that a batch has so far, in the order of its items.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/batches/{task}/rows",
    params(SessionPath, BatchPath, RowsQuery),
    responses((status = OK, content((String = "text/csv"), (String = "application/jsonl")))),
)]
pub async fn batch_rows(
    State(app): State<App>,
    Opened(session): Opened,
    Path(path): Path<BatchPath>,
    Query(RowsQuery { format }): Query<RowsQuery>,
) -> Answer<Response> {
    let rows = crate::redact::bytes(session.batch_rows(path.task, format).await?, &app.host.guard().secrets);
    let media_type = match format {
        RowsFormat::Csv => "text/csv; charset=utf-8",
        RowsFormat::Jsonl => "application/jsonl",
    };
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, "attachment")], rows).into_response())
}
