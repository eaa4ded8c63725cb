//! Reads the parts of a request, and refuses bad ones with a problem.

use super::problem::{Answer, Refusal};
use crate::app::App;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::{StatusCode, request::Parts};
use braid_engine::Session;
use braid_shared::SessionId;
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// The most bytes of a JSON body. The longest message fits even if every character is escaped.
pub const MAX_BODY_BYTES: usize = 8 * 1024 * 1024;
const BODY_TIME_LIMIT: Duration = Duration::from_secs(120);

/// A whole body, within the limits.
pub async fn read_body(body: Body) -> Answer<Bytes> {
    let too_large = || Refusal::too_large("A request's body", MAX_BODY_BYTES as u64);
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let chunks = body.into_data_stream().map_err(|error| Refusal::invalid(format!("The body broke off: {error}")));
    let whole = chunks.try_fold(Vec::new(), async |mut bytes, chunk| {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BODY_BYTES { Err(too_large()) } else { Ok(bytes) }
    });
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "The body took over two minutes to arrive.");
    Ok(tokio::time::timeout(BODY_TIME_LIMIT, whole).await.map_err(late)??.into())
}

/// A body that is a JSON object. An empty body stands for `{}`.
pub struct Object<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Object<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let bytes = read_body(request.into_body()).await?;
        let json = match bytes.trim_ascii_start() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            // Serde would also read a struct from an array.
            _ => return Err(Refusal::invalid("The body must be a JSON object.")),
        };
        let axum::Json(value) = axum::Json::from_bytes(json).map_err(|error| Refusal::invalid(error.body_text()))?;
        Ok(Self(value))
    }
}

macro_rules! with_problems {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        pub struct $name<T>(pub T);

        impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for $name<T> {
            type Rejection = Refusal;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
                let read = extract::$name::from_request_parts(parts, state).await;
                read.map(|value| Self(value.0)).map_err(|error| Refusal::invalid(error.body_text()))
            }
        }
    )*};
}

with_problems!(
    /// The query string.
    Query,
    /// The variable parts of the path.
    Path
);

/// The `{id}` in a path.
#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct SessionPath {
    /// The session.
    pub id: SessionId,
}

/// The session that the path names.
pub struct Opened(pub Session);

impl FromRequestParts<App> for Opened {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let Path(SessionPath { id }) = Path::from_request_parts(parts, app).await?;
        Ok(Self(app.agent.session(&id).await?))
    }
}
