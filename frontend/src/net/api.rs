//! Requests to the API, and what each way of failing means for the user.

use super::browser::{self, property};
use crate::model::provider;
use crate::t;
use braid_shared::api::{API_VERSION, Health, Problem, ProviderProblem};
use gloo_net::http::{Method, Request, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};
use std::cell::Cell;
use std::fmt;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortSignal, RequestCache, RequestMode, Response};

/// The check asks nothing of a disk or a model, so a server that takes this long is not at work.
const CHECK_MILLIS: u32 = 10_000;

thread_local! {
    /// Whether the page's content security policy has stopped a request since the last check began.
    static WAS_FORBIDDEN: Cell<bool> = const { Cell::new(false) };
}

/// Why a request failed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Failure {
    /// No answer came.
    Unreachable,
    /// The connection was taken, and then no answer came in time.
    Silent,
    /// A proxy answered with this status, since it got nothing from the server.
    Gateway(u16),
    /// The browser does not let this page make requests to that address.
    Forbidden,
    /// Something answered that is not Braid's API.
    NotBraid,
    /// Something answered and did not let this page read it: a server that blocks its origin, or a proxy's error.
    BlockedOrigin,
    /// The server has another API version, and this release.
    Version(String),
    /// No token is known for this API.
    NoToken,
    /// The server refused the token.
    WrongToken,
    /// The server refused with this status and reason.
    Refused(u16, String),
    /// A provider cannot be used as it was chosen.
    Provider(ProviderProblem),
}

impl Failure {
    /// What an answer with an error's status means.
    pub fn of_answer(status: u16, body: &str) -> Self {
        match parse::<Problem>(body) {
            _ if status == 401 => Self::WrongToken,
            Ok(Problem { provider: Some(problem), .. }) => Self::Provider(problem),
            Ok(problem) => Self::Refused(status, problem.detail.to_string()),
            Err(_) if status == 413 => Self::Refused(status, t!("A proxy refused this as too large.").into()),
            Err(_) if status >= 500 => Self::Gateway(status),
            Err(failure) => failure,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: String = match self {
            Self::Unreachable => t!("Cannot reach the server. Check that Braid is running at this address.").into(),
            Self::Silent => t!("This address does not answer. Check it, and that Braid has not stalled.").into(),
            Self::Gateway(status) => {
                t!("A proxy answers with HTTP {status}. Check that Braid is running behind it.", status)
            }
            Self::Forbidden => {
                t!("The browser does not let this page use that address. Open the link that its server prints.").into()
            }
            Self::NotBraid => t!("No Braid API answers at this address. Enter the one that braid serve prints.").into(),
            Self::BlockedOrigin => t!(
                "Something answers, but the browser may not read it. If that is a proxy, check that Braid is running \
                 behind it. If it is Braid, start it with --allow-origin {origin}",
                origin = browser::window().location().origin().unwrap_or_default()
            ),
            Self::Version(server) => t!(
                "The versions of this page ({page}) and of the server ({server}) do not work together. \
                 Reload the page, or deploy both from one release.",
                page = env!("CARGO_PKG_VERSION"),
                server
            ),
            Self::NoToken => t!("Open the link that braid serve prints, or paste its token here.").into(),
            Self::WrongToken => t!("The server refused this token. Use the one that braid serve last printed.").into(),
            Self::Refused(_, reason) => reason.clone(),
            Self::Provider(problem) => provider::explain(problem),
        };
        f.write_str(&words)
    }
}

/// Where requests go.
#[derive(Clone, Default)]
pub struct Api {
    /// The server's address, without a closing slash.
    pub base: String,
    /// Its token.
    pub token: String,
    /// In an exported page: the answers that came with it, in Base64, by their paths below the session.
    pub exported: Option<JsValue>,
}

/// A value as a request's body.
pub fn json(value: &impl Serialize) -> JsValue {
    serde_json::to_string(value).unwrap_or_default().into()
}

/// Reads an answer.
pub fn parse<T: DeserializeOwned>(answer: &str) -> Result<T, Failure> {
    serde_json::from_str(answer).map_err(|_| Failure::NotBraid)
}

/// Waits for a response's body, in the form that was asked for.
pub async fn body(promise: Result<js_sys::Promise, JsValue>) -> Result<JsValue, Failure> {
    JsFuture::from(promise.map_err(|_| Failure::Unreachable)?).await.map_err(|_| Failure::Unreachable)
}

/// A response's body as text.
pub async fn text(response: Response) -> Result<String, Failure> {
    Ok(body(response.text()).await?.as_string().unwrap_or_default())
}

async fn fetch(request: RequestBuilder, content: &JsValue) -> Result<Response, Failure> {
    let request = request.body(content).map_err(|_| Failure::Unreachable)?;
    let response: Response = request.send().await.map_err(|_| Failure::Unreachable)?.into();
    match response.status() {
        0 | 200..300 => Ok(response),
        status => Err(Failure::of_answer(status, &text(response).await?)),
    }
}

/// The API's address according to the `config.json` beside the page, if it names one.
pub async fn configured() -> Option<String> {
    property(&static_json("config.json").await?, "api").as_string().filter(|address| !address.is_empty())
}

/// A JSON file that is served with the page.
pub async fn static_json(address: &str) -> Option<JsValue> {
    body(fetch(Request::get(address), &JsValue::NULL).await.ok()?.json()).await.ok()
}

/// Starts noting requests that the content security policy stops. To the code that made one, it only failed.
pub fn watch_policy() {
    browser::listen(&browser::document(), "securitypolicyviolation", |event| {
        if property(&event, "effectiveDirective") == "connect-src" {
            WAS_FORBIDDEN.set(true);
        }
    });
}

impl Api {
    /// Checks, without the token, that a server of this version answers this page.
    pub async fn check(&self) -> Result<(), Failure> {
        WAS_FORBIDDEN.set(false);
        let deadline = AbortSignal::timeout_with_u32(CHECK_MILLIS);
        match self.check_health(&deadline).await {
            Err(Failure::Unreachable) if deadline.aborted() => Err(Failure::Silent),
            Err(Failure::Unreachable) => {
                // The policy's event is queued behind the failure.
                browser::sleep(0).await;
                Err(if WAS_FORBIDDEN.get() { Failure::Forbidden } else { Failure::Unreachable })
            }
            checked => checked,
        }
    }

    async fn check_health(&self, deadline: &AbortSignal) -> Result<(), Failure> {
        let request = || Request::get(&[&self.base, "/api/health"].concat()).abort_signal(Some(deadline));
        let health: Health = match fetch(request(), &JsValue::NULL).await {
            Ok(response) => parse(&text(response).await?)?,
            // A browser reports a refusal by CORS just as it does a dead address, unless the answer need not be read.
            Err(Failure::Unreachable) => {
                fetch(request().mode(RequestMode::NoCors), &JsValue::NULL).await?;
                return Err(Failure::BlockedOrigin);
            }
            Err(failure) => return Err(failure),
        };
        if health.api_version == API_VERSION { Ok(()) } else { Err(Failure::Version(health.version.to_string())) }
    }

    /// Makes a request to `/api/` and `path`. A POST whose answer is lost is sent once more, and applies once.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content: &JsValue,
        abort: Option<&AbortSignal>,
    ) -> Result<Response, Failure> {
        if let Some(exported) = &self.exported {
            let answer = property(exported, path.splitn(3, '/').nth(2).unwrap_or_default()).as_string();
            let answer = answer.ok_or_else(|| Failure::Refused(404, t!("This is not part of the export.").into()))?;
            return fetch(Request::get(&["data:;base64,", &answer].concat()), &JsValue::NULL).await;
        }
        if !self.token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::WrongToken);
        }
        let key = (method == Method::POST).then(browser::unique_name);
        let request = || {
            let request = RequestBuilder::new(&[&self.base, "/api/", path].concat()).method(method.clone());
            // Otherwise Firefox holds a request until an equal one has ended, such as another tab's stream.
            let request = request.cache(RequestCache::NoStore);
            let mut request = request.abort_signal(abort).header("Authorization", &["Bearer ", &self.token].concat());
            if !content.is_null() {
                let is_file = content.is_instance_of::<web_sys::Blob>();
                request = request
                    .header("Content-Type", if is_file { "application/octet-stream" } else { "application/json" });
            }
            if let Some(key) = &key {
                request = request.header("Idempotency-Key", key);
            }
            request
        };
        match fetch(request(), content).await {
            Err(Failure::Unreachable | Failure::Gateway(_)) if key.is_some() => {
                browser::sleep(500).await;
                fetch(request(), content).await
            }
            answer => answer,
        }
    }

    /// Makes a request and reads its answer as text.
    pub async fn call(&self, method: Method, path: &str, content: &JsValue) -> Result<String, Failure> {
        text(self.send(method, path, content, None).await?).await
    }
}
