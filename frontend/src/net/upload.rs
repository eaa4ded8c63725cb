//! A POST that tells how far it has got, which `fetch` cannot.

use super::api::{Api, Failure};
use super::browser;
use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortSignal, Blob, ProgressEvent, XmlHttpRequest};

const RETRY_MILLIS: u64 = 500;

/// A request to `/api/` and `path`.
pub struct Post<'a> {
    /// The server.
    pub api: &'a Api,
    /// The route.
    pub path: &'a str,
    /// A file, or JSON as a string.
    pub body: &'a JsValue,
    /// Its `Idempotency-Key`. With the same one, the request applies once even if a reloaded page repeats it.
    pub key: &'a str,
    /// Ends it.
    pub abort: &'a AbortSignal,
}

impl Post<'_> {
    /// Sends it, once more if no answer comes, and gives the answer. `on_progress` is told how many bytes have gone.
    pub async fn send(&self, on_progress: impl Fn(u64) + 'static) -> Result<String, Failure> {
        let on_progress =
            Closure::<dyn Fn(ProgressEvent)>::new(move |it: ProgressEvent| on_progress(it.loaded() as u64));
        let attempt =
            || async { answer(&self.exchange(on_progress.as_ref()).await.map_err(|_| Failure::Unreachable)?) };
        match attempt().await {
            Err(Failure::Unreachable | Failure::Gateway(_)) => {
                browser::sleep(RETRY_MILLIS).await;
                attempt().await
            }
            answered => answered,
        }
    }

    async fn exchange(&self, on_progress: &JsValue) -> Result<XmlHttpRequest, JsValue> {
        if self.abort.aborted() {
            return Err(JsValue::NULL);
        }
        let request = XmlHttpRequest::new()?;
        let file = self.body.dyn_ref::<Blob>();
        request.open("POST", &[&self.api.base, "/api/", self.path].concat())?;
        request.set_request_header("Authorization", &["Bearer ", &self.api.token].concat())?;
        request.set_request_header("Idempotency-Key", self.key)?;
        request.set_request_header("Content-Type", file.map_or("application/json", |_| "application/octet-stream"))?;
        request.upload()?.set_onprogress(Some(on_progress.unchecked_ref()));
        let ended = Promise::new(&mut |end, _| {
            request.set_onloadend(Some(&end));
            self.abort.set_onabort(Some(&end));
        });
        match file {
            Some(file) => request.send_with_opt_blob(Some(file))?,
            None => request.send_with_opt_str(self.body.as_string().as_deref())?,
        }
        JsFuture::from(ended).await?;
        request.upload()?.set_onprogress(None);
        if self.abort.aborted() {
            request.abort()?;
        }
        Ok(request)
    }
}

fn answer(request: &XmlHttpRequest) -> Result<String, Failure> {
    let text = request.response_text().ok().flatten().unwrap_or_default();
    match request.status().unwrap_or(0) {
        0 => Err(Failure::Unreachable),
        200..300 => Ok(text),
        status => Err(Failure::of_answer(status, &text)),
    }
}
