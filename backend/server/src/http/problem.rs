//! Every error answer, as `application/problem+json`.

use crate::config::ConfigError;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use braid_engine::Error;
use braid_shared::api::{Problem, ProviderProblem};
use std::fmt::Display;

/// The media type of every error.
pub const PROBLEM_JSON: &str = "application/problem+json";

/// The result of a handler.
pub type Answer<T> = Result<T, Refusal>;

/// A status, and what to do about it.
#[derive(Debug)]
pub struct Refusal(StatusCode, String, Option<ProviderProblem>);

impl Refusal {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self(status, detail.to_string(), None)
    }

    /// The same, with a code that the page can word.
    pub fn about_provider(self, problem: Option<ProviderProblem>) -> Self {
        Self(self.0, self.1, problem)
    }

    pub fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn too_large(what: &str, limit: u64) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} may have at most {} MiB.", limit >> 20))
    }

    pub fn internal(detail: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, detail, provider) = self;
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(detail, "a request failed");
        }
        let title = status.canonical_reason().unwrap_or_default().into();
        let problem = Problem { title, status: status.as_u16(), detail: detail.into(), provider };
        (status, [(header::CONTENT_TYPE, PROBLEM_JSON)], axum::Json(problem)).into_response()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Conflict(_) | Error::Damaged(_) | Error::Newer(_) => StatusCode::CONFLICT,
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Storage(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Error::Closed => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<ConfigError> for Refusal {
    fn from(error: ConfigError) -> Self {
        Self::invalid(error)
    }
}

impl From<tokio::task::JoinError> for Refusal {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::not_found("The session has no such content."),
            std::io::ErrorKind::FileTooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            _ => Self::internal(error),
        }
    }
}

/// A provider's 401 is not passed on, since a client would take it to be about its own token.
impl From<braid_models::trial::TrialError> for Refusal {
    fn from(failed: braid_models::trial::TrialError) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, &failed).about_provider(failed.problem)
    }
}
