//! Routes for reviewing what agents did to files: reading, commenting, reverting, downloading and committing.

use super::archive;
use crate::app::App;
use crate::export::secrets_of;
use crate::http::extract::{Object, Opened, Query, SessionPath};
use crate::http::problem::{Answer, Refusal};
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, extract::State};
use braid_engine::Configure;
use braid_shared::api::{
    Changes, CommitPreview, Committed, DiffPage, MakeCommit, Revert, RevertRecord, Scope, SendComments,
};
use braid_shared::text;
use tokio_util::io::ReaderStream;

const MAX_LINE_BYTES: usize = 2000;
const ZIP: &str = "application/zip";

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// The most files to list. The totals count them all.
    limit: Option<usize>,
}

/// Lists the files that the session, a turn or an agent has changed.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/changes",
    params(SessionPath, Scope, ListQuery),
    responses((status = OK, body = Changes)),
)]
pub async fn list_changes(
    Opened(session): Opened,
    Query(scope): Query<Scope>,
    Query(query): Query<ListQuery>,
) -> Answer<Json<Changes>> {
    let mut changes = session.changes(scope).await?;
    changes.files.truncate(query.limit.unwrap_or(usize::MAX));
    Ok(Json(changes))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The file, as the list gives it.
    path: String,
    /// Which 200 rows, counted from 0.
    page: Option<usize>,
}

/// Gives some rows of what they did to one file, each with the step that wrote it.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/changes/diff",
    params(SessionPath, Scope, PageQuery),
    responses((status = OK, body = DiffPage)),
)]
pub async fn diff_page(
    State(app): State<App>,
    Opened(session): Opened,
    Query(scope): Query<Scope>,
    Query(query): Query<PageQuery>,
) -> Answer<Json<DiffPage>> {
    let mut page = session.diff_page(scope, &query.path, query.page.unwrap_or(0)).await?;
    let secrets = app.host.guard().secrets;
    for row in &mut page.rows {
        // A secret that was cut in half would no longer be found.
        let whole = braid_workspace::redact(&row.text, &secrets).into_owned();
        row.cut = whole.len() > MAX_LINE_BYTES;
        row.text = text::head(&whole, MAX_LINE_BYTES).into();
    }
    Ok(Json(page))
}

/// Downloads the latest recorded version of each of those files.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/changes/archive",
    params(SessionPath, Scope),
    responses((status = OK, content_type = ZIP)),
)]
pub async fn archive(State(app): State<App>, Opened(session): Opened, Query(scope): Query<Scope>) -> Answer<Response> {
    let files = session.changes(scope).await?.files;
    let sizes = files.iter().filter_map(|file| file.version.as_ref()).map(|version| version.size);
    if sizes.clone().next().is_none() {
        return Err(Refusal::not_found("These changes leave no file to download."));
    } else if sizes.sum::<u64>() > archive::MAX_BYTES {
        return Err(Refusal::too_large("The files of an archive", archive::MAX_BYTES));
    }
    let disposition = format!("attachment; filename=\"braid-{}.zip\"", session.id());
    let records = session.records();
    let secrets = secrets_of(&app, &records, &braid_shared::State::from_records(&records), session.blobs()).await?;
    let write = move || archive::write(&files, session.blobs(), &secrets);
    let file = tokio::fs::File::from_std(tokio::task::spawn_blocking(write).await??);
    let headers = [(header::CONTENT_TYPE, ZIP), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(ReaderStream::new(file))).into_response())
}

/// Gives comments on lines to the agents that wrote them.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/comments",
    params(SessionPath),
    request_body = SendComments,
    responses((status = ACCEPTED)),
)]
pub async fn send_comments(Opened(session): Opened, Object(body): Object<SendComments>) -> Answer<StatusCode> {
    session.send_comments(body.comments).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Takes back one file or hunk, and keeps everyone else's edits.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/revert",
    params(SessionPath),
    request_body = Revert,
    responses((status = OK, body = RevertRecord)),
)]
pub async fn revert(Opened(session): Opened, Object(revert): Object<Revert>) -> Answer<Json<RevertRecord>> {
    Ok(Json(session.revert_file(revert).await?))
}

/// Brings back what a revert took away.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/revert/take-back",
    params(SessionPath),
    request_body = RevertRecord,
    responses((status = NO_CONTENT)),
)]
pub async fn take_back_revert(Opened(session): Opened, Object(revert): Object<RevertRecord>) -> Answer<StatusCode> {
    session.take_back_revert(revert).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Lists a scope's files as they would be committed now.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/commit/preview",
    params(SessionPath),
    request_body = Option<Scope>,
    responses((status = OK, body = CommitPreview)),
)]
pub async fn preview_commit(Opened(session): Opened, Object(scope): Object<Scope>) -> Answer<Json<CommitPreview>> {
    Ok(Json(session.preview_commit(scope).await?))
}

/// Commits files from a preview, and leaves whatever else is staged as it is.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/commit",
    params(SessionPath),
    request_body = MakeCommit,
    responses((status = OK, body = Committed)),
)]
pub async fn commit(Opened(session): Opened, Object(commit): Object<MakeCommit>) -> Answer<Json<Committed>> {
    Ok(Json(session.commit(commit).await?))
}

/// Kills the commit that is under way, if there is one, and takes back what git had changed.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/commit/cancel",
    params(SessionPath),
    responses((status = NO_CONTENT)),
)]
pub async fn cancel_commit(Opened(session): Opened) -> StatusCode {
    session.cancel_commit().await;
    StatusCode::NO_CONTENT
}
