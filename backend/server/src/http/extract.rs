//! Reads the parts of a request, and refuses bad ones with a problem.

use super::problem::{Answer, Refusal};
use crate::app::App;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::{StatusCode, request::Parts};
use braid_engine::Session;
use braid_shared::{SessionId, text::headline};
use futures_util::TryStreamExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{mem::discriminant, time::Duration};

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

impl<S: Sync, T: DeserializeOwned + Serialize> FromRequest<S> for Object<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let bytes = read_body(request.into_body()).await?;
        let json: &[u8] = if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes };
        let (given, value): (Value, T) = (parse(json)?, parse(json)?);
        match misread("The body", &given, &serde_json::to_value(&value).map_err(Refusal::internal)?) {
            Some(fault) => Err(Refusal::invalid(format!("{fault}. See /api/openapi.json."))),
            None => Ok(Self(value)),
        }
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Answer<T> {
    axum::Json::from_bytes(json).map(|json| json.0).map_err(|error| Refusal::invalid(error.body_text()))
}

/// The first field that was not read as it was given. Serde skips an unknown field and reads a struct from an array,
/// so that a misspelt `preview` would undo for real, and `"budget": []` would lift every limit.
fn misread(name: &str, given: &Value, read: &Value) -> Option<String> {
    match (given, read) {
        (Value::Object(given), Value::Object(read)) => given.iter().find_map(|(key, field)| match read.get(key) {
            Some(read) => misread(key, field, read),
            // A known field that has its default value may not be written back.
            None if field.is_null() || *field == false || *field == "" => None,
            None => Some(format!("{name} has no field {:?}", headline(key, 100))),
        }),
        (Value::Array(given), Value::Array(read)) => {
            given.iter().zip(read).find_map(|(item, read)| misread(name, item, read))
        }
        _ => (discriminant(given) != discriminant(read)).then(|| format!("{name} has the wrong type of value")),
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
