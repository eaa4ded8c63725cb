//! Routes for the long results that a stream has left out.

use crate::http::extract::{Opened, Path, Query, SessionPath};
use crate::http::problem::Answer;
use axum::Json;
use braid_shared::CallId;
use braid_shared::api::{CallResult, FoundResults, MAX_SEARCH_HITS};

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ResultPath {
    /// The call.
    tool_call_id: CallId,
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FindQuery {
    /// The text to look for, in any letter case.
    q: String,
}

/// Gives the text of a call's result.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/results/{tool_call_id}",
    params(SessionPath, ResultPath),
    responses((status = OK, body = CallResult)),
)]
pub async fn result(Opened(session): Opened, Path(path): Path<ResultPath>) -> Answer<Json<CallResult>> {
    Ok(Json(CallResult { result: session.result(path.tool_call_id).await? }))
}

/// Searches the results that a stream can leave out.
#[utoipa::path(
    get,
    path = "/api/sessions/{id}/results",
    params(SessionPath, FindQuery),
    responses((status = OK, body = FoundResults)),
)]
pub async fn find_results(Opened(session): Opened, Query(query): Query<FindQuery>) -> Answer<Json<FoundResults>> {
    Ok(Json(FoundResults { tool_call_ids: session.find_long_results(&query.q, MAX_SEARCH_HITS).await? }))
}
