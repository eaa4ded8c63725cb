//! Routes that draw formulas, diagrams and documents, and find the files that a text names.

use super::files::off_thread;
use crate::app::App;
use crate::http::extract::{Object, Opened, Path, Query, SessionPath};
use crate::http::problem::{Answer, Refusal};
use axum::{Json, extract::State, http::StatusCode};
use braid_engine::Configure;
use braid_shared::Hash;
use braid_shared::api::{
    DocumentPart, Draw, Drawn, FindFiles, FoundFiles, MAX_DRAWING_BYTES, MAX_DRAWINGS, MAX_FOUND_FILES,
};
use braid_tools::PreviewError;
use futures_util::TryStreamExt;
use std::io::Cursor;
use std::num::NonZeroUsize;
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;

/// Draws formulas as MathML and Mermaid diagrams as SVG.
#[utoipa::path(post, path = "/api/draw", request_body = Draw, responses((status = OK, body = Drawn)))]
pub async fn draw(Object(Draw { drawings }): Object<Draw>) -> Answer<Json<Drawn>> {
    if drawings.len() > MAX_DRAWINGS || drawings.iter().any(|drawing| drawing.source.len() > MAX_DRAWING_BYTES) {
        let detail = format!("Send at most {MAX_DRAWINGS} drawings, of at most {} KiB each.", MAX_DRAWING_BYTES >> 10);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    Ok(Json(Drawn { markup: braid_tools::draw(&drawings).await }))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DocumentQuery {
    /// An upload, or a version of a workspace file.
    hash: Option<Hash>,
    /// In place of `hash`: a workspace file as it is now.
    path: Option<String>,
    /// The page or sheet, from 1.
    #[param(value_type = usize, minimum = 1)]
    part: NonZeroUsize,
}

/// Gives one page of a PDF as SVG, or one sheet of a workbook as CSV.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/document",
    params(SessionPath, DocumentQuery),
    responses((status = OK, body = DocumentPart)),
)]
pub async fn document(
    State(app): State<App>,
    Path(SessionPath { id }): Path<SessionPath>,
    Query(query): Query<DocumentQuery>,
) -> Answer<Json<DocumentPart>> {
    let file: Box<dyn AsyncRead + Send + Unpin> = match (query.hash, query.path) {
        (Some(hash), None) => {
            let blobs = app.agent.blobs(&id);
            Box::new(off_thread(tokio::task::spawn_blocking(move || blobs.open(&hash)).await??.0))
        }
        (None, Some(path)) => app.agent.session(&id).await?.open_file(&path).await?,
        _ => return Err(Refusal::invalid("Give either a hash or a path.")),
    };
    // A preview shows no more than a download would, and a sheet's text is masked once it is unpacked.
    let secrets = app.host.guard().secrets;
    let masked = StreamReader::new(Box::pin(crate::redact::stream(file, secrets.clone()).map_ok(Cursor::new)));
    let mut part = braid_tools::document_part(masked, query.part.get() - 1).await.map_err(|error| match error {
        PreviewError::NoSuchPart { .. } => Refusal::not_found(error),
        PreviewError::NotRun(_) => Refusal::internal(error),
    })?;
    if let DocumentPart::Sheet { csv, .. } = &mut part {
        *csv = braid_workspace::redact(csv, &secrets).as_ref().into();
    }
    Ok(Json(part))
}

/// Says which paths lead to workspace files, and when each last changed.
#[utoipa::path(
    post,
    path = "/api/sessions/{id}/file/find",
    params(SessionPath),
    request_body = FindFiles,
    responses((status = OK, body = FoundFiles)),
)]
pub async fn find_files(Opened(session): Opened, Object(request): Object<FindFiles>) -> Answer<Json<FoundFiles>> {
    if request.paths.len() > MAX_FOUND_FILES {
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("Send at most {MAX_FOUND_FILES} paths.")));
    }
    Ok(Json(FoundFiles { files: session.find_files(request.paths).await? }))
}
