//! Routes that move files in and out. A browser is told to save each one, never to render it.

use crate::app::App;
use crate::export::Format;
use crate::http::extract::{Opened, Path, Query, SessionPath};
use crate::http::problem::{Answer, Refusal};
use axum::body::{Body, Bytes, HttpBody};
use axum::response::{IntoResponse, Response};
use axum::{Json, extract::State, http::header};
use braid_engine::Configure;
use braid_shared::api::{Blame, Diff, MAX_UPLOAD_BYTES};
use braid_shared::{Attachment, Hash};
use futures_util::TryStreamExt;
use std::io::Read;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::{ReaderStream, StreamReader};

const BYTES: &str = "application/octet-stream";
const PIECE_BYTES: u64 = 256 * 1024;
const MAX_DECODED_BYTES: u64 = 32 * 1024 * 1024;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UploadQuery {
    /// The file's name, which is shown and never used as a path.
    name: String,
}

/// Stores a file, to be attached to a message. The same bytes are stored once, however often they are sent.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/uploads",
    params(SessionPath, UploadQuery),
    request_body(content_type = BYTES),
    responses((status = OK, body = Attachment)),
)]
pub async fn upload(Opened(session): Opened, Query(query): Query<UploadQuery>, body: Body) -> Answer<Json<Attachment>> {
    if body.size_hint().lower() > MAX_UPLOAD_BYTES {
        return Err(Refusal::too_large("An upload", MAX_UPLOAD_BYTES));
    }
    let content = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    Ok(Json(session.upload(&query.name, content).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct BlobPath {
    /// From an attachment or a file's version.
    hash: Hash,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TextQuery {
    /// Whether to send a text file in UTF-8, whatever its own encoding is. The file may then have 32 MiB.
    #[serde(default)]
    #[param(required = false)]
    text: bool,
}

/// Downloads an upload, or a version of a workspace file.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/blobs/{hash}",
    params(SessionPath, BlobPath, TextQuery),
    responses((status = OK, content_type = BYTES)),
)]
pub async fn blob(
    State(app): State<App>,
    Path(session): Path<SessionPath>,
    Path(blob): Path<BlobPath>,
    Query(form): Query<TextQuery>,
) -> Answer<Response> {
    let blobs = app.agent.blobs(&session.id);
    let (content, _) = tokio::task::spawn_blocking(move || blobs.open(&blob.hash)).await??;
    download(&app, off_thread(content), form).await
}

/// Reads something that blocks, a piece at a time, so that a slow client holds no thread.
pub(super) fn off_thread(reader: Box<dyn Read + Send>) -> impl AsyncRead + Send + Unpin {
    let pieces = futures_util::stream::try_unfold(reader, async |mut reader| {
        let read = move || {
            let mut piece = Vec::new();
            let length = reader.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
            std::io::Result::Ok((length > 0).then(|| (Bytes::from(piece), reader)))
        };
        tokio::task::spawn_blocking(read).await?
    });
    StreamReader::new(Box::pin(pieces))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileQuery {
    /// Relative to the workspace.
    path: String,
}

/// Downloads a workspace file as it is now.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/file",
    params(SessionPath, FileQuery, TextQuery),
    responses((status = OK, content_type = BYTES)),
)]
pub async fn workspace_file(
    State(app): State<App>,
    Opened(session): Opened,
    Query(query): Query<FileQuery>,
    Query(form): Query<TextQuery>,
) -> Answer<Response> {
    download(&app, session.open_file(&query.path).await?, form).await
}

async fn download(app: &App, file: impl AsyncRead + Send + Unpin + 'static, form: TextQuery) -> Answer<Response> {
    let secrets = app.host.guard().secrets;
    let content = if form.text {
        Body::from(in_utf8(file, secrets).await?)
    } else {
        Body::from_stream(crate::redact::stream(file, secrets))
    };
    Ok(([(header::CONTENT_TYPE, BYTES), (header::CONTENT_DISPOSITION, "attachment")], content).into_response())
}

/// A file that is not text stays as it is.
async fn in_utf8(file: impl AsyncRead + Unpin, secrets: Vec<String>) -> Answer<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(MAX_DECODED_BYTES + 1).read_to_end(&mut bytes).await? as u64 > MAX_DECODED_BYTES {
        return Err(Refusal::too_large("A file that is sent as text", MAX_DECODED_BYTES));
    }
    let decode = move || {
        let text = braid_workspace::decode_text(&bytes).map(|text| text.into_owned().into_bytes());
        // A secret in UTF-16 can be found only once it is decoded.
        crate::redact::bytes(text.unwrap_or(bytes), &secrets)
    };
    Ok(tokio::task::spawn_blocking(decode).await?)
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    /// The old version. By default, an empty file.
    before: Option<Hash>,
    /// The new version. By default, an empty file.
    after: Option<Hash>,
}

/// Compares two versions of a file.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/diff",
    params(SessionPath, DiffQuery),
    responses((status = OK, body = Diff)),
)]
pub async fn diff(
    State(app): State<App>,
    Path(path): Path<SessionPath>,
    Query(sides): Query<DiffQuery>,
) -> Answer<Json<Diff>> {
    let compare = move || {
        let diff = crate::export::diff(&app.agent.blobs(&path.id), sides.before.as_ref(), sides.after.as_ref())?;
        let unified = braid_workspace::redact(&diff.unified, &app.host.guard().secrets).as_ref().into();
        Ok(Json(Diff { unified, ..diff }))
    };
    tokio::task::spawn_blocking(compare).await?
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BlameQuery {
    /// The file, as records give it.
    path: String,
    /// The version. By default, the latest on record.
    hash: Option<Hash>,
}

/// Says which agent and step wrote each line of a text file.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/blame",
    params(SessionPath, BlameQuery),
    responses((status = OK, body = Blame)),
)]
pub async fn blame(Opened(session): Opened, Query(query): Query<BlameQuery>) -> Answer<Json<Blame>> {
    Ok(Json(session.blame(&query.path, query.hash).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExportQuery {
    /// By default, `html`.
    #[serde(default)]
    #[param(inline, required = false)]
    format: Format,
}

/// Downloads a session as one file.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/export",
    params(SessionPath, ExportQuery),
    responses((
        status = OK,
        content((String = "text/html"), (String = "text/markdown"), (serde_json::Value = "application/json")),
    )),
)]
pub async fn export(
    State(app): State<App>,
    Path(path): Path<SessionPath>,
    Query(query): Query<ExportQuery>,
) -> Answer<Response> {
    let file = crate::export::export(&app, &path.id, query.format).await?;
    let length = [(header::CONTENT_LENGTH, file.metadata()?.len())];
    let content = Body::from_stream(ReaderStream::with_capacity(off_thread(Box::new(file)), PIECE_BYTES as usize));
    let (media_type, extension) = query.format.file_type();
    let disposition = format!("attachment; filename=\"braid-{}.{extension}\"", path.id);
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], length, content)
        .into_response())
}
