//! A model behind an HTTP server: makes the attempts of each call, and waits between them.

use crate::failure::{Failure, Kind};
use crate::history::{self, Images, Options};
use crate::stagger::Lead;
use crate::{Message, Model, ModelConfig, ModelError, OnProgress, Progress, Protocol, Reply, Request};
use crate::{assembly::Assembly, assembly::End, http, json::Json, target::Target};
use braid_shared::Usage;
use braid_shared::event::ModelRetry;
use reqwest::{Method, Url};
use serde_json::{Map, Value};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::time::sleep;

/// A server that asks for a longer wait than this has failed.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_LIST_BYTES: usize = 32 << 20;

/// Checks a model's settings and returns the model. Nothing is sent until it is used.
///
/// Models at one address share their connections, and a rate limit on one holds back all.
pub fn connect(config: ModelConfig) -> Result<Arc<dyn Model>, ModelError> {
    let target = Target::new(config)?;
    Ok(Arc::new(Client {
        url: target.url(target.protocol.adapter().path),
        fields: target.fixed_fields()?,
        takes_images: AtomicBool::new(target.config.images != Some(false)),
        has_answered: AtomicBool::new(false),
        target,
    }))
}

/// The names of the models at a provider, sorted. Only the provider's part of `config.name` is read.
pub async fn list_models(config: &ModelConfig) -> Result<Vec<String>, ModelError> {
    let target = Target::new(config.clone())?;
    let mut url = target.url("models");
    if target.protocol == Protocol::Messages {
        url.query_pairs_mut().append_pair("limit", "1000");
    }
    let list = async {
        let response = http::send(&target, Method::GET, url, Vec::new(), LIST_TIMEOUT).await?;
        let list: Value = serde_json::from_str(&http::read_text(response, MAX_LIST_BYTES).await).unwrap_or_default();
        let models = list.get("data").unwrap_or(&list).as_array();
        let models = models.ok_or_else(|| Failure::new(Kind::NotAnApi, "it sent no list of models"))?;
        let ids = models.iter().filter_map(|model| model["id"].as_str());
        // Gemini lists its models under a folder's name, and takes them without it.
        let folder = if target.preset.id == "gemini" { "models/" } else { "" };
        Ok(ids.map(|id| id.strip_prefix(folder).unwrap_or(id).to_owned()).collect())
    };
    let mut names: Vec<_> = list.await.map_err(|failure| target.explain(&failure))?;
    names.sort();
    names.dedup();
    Ok(names)
}

struct Client {
    target: Target,
    url: Url,
    fields: Map<String, Value>,
    takes_images: AtomicBool,
    has_answered: AtomicBool,
}

#[async_trait::async_trait]
impl Model for Client {
    fn name(&self) -> &str {
        &self.target.config.name
    }

    fn context_window(&self) -> Option<u64> {
        self.target.config.context_window
    }

    fn has_prices(&self) -> bool {
        self.target.config.prices.is_some() || self.target.preset.id == "openrouter"
    }

    fn price(&self, usage: &Usage) -> Option<u64> {
        self.target.config.prices.map(|prices| prices.micro_usd(usage))
    }

    fn request_body(&self, request: &Request) -> Value {
        serde_json::from_slice(&self.body(request, self.options(Images::Describe))).unwrap_or_default()
    }

    async fn complete(&self, request: &Request, progress: &mut OnProgress<'_>) -> Result<Reply, ModelError> {
        let Target { config, endpoint, protocol, .. } = &self.target;
        let mut options = self.options(Images::Send);
        let is_first_step = request.messages.len() == 1 && !request.instructions.tools.is_empty();
        let mut lead = match protocol {
            Protocol::Messages if is_first_step => {
                endpoint.stagger.enter((&config.name, &request.instructions.system)).await
            }
            _ => None,
        };
        let mut failed = 0;
        loop {
            while let Some(wait) = endpoint.closed_for() {
                if wait > Duration::from_secs(1) {
                    progress(retry(failed, wait, "waiting for the provider's rate limit".into()));
                }
                sleep(wait + jitter(wait)).await;
            }
            let failure = match self.attempt(self.body(request, options), lead.take(), progress).await {
                Ok(mut reply) => {
                    let usage = &mut reply.message.usage;
                    if usage.micro_usd.is_none() && usage.tokens() > 0 {
                        usage.micro_usd = self.price(usage);
                    }
                    self.has_answered.store(true, Relaxed);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            failed += 1;
            let wait = match self.leave_out(&failure, request, &mut options) {
                true => Duration::ZERO,
                false => self.backoff(&failure, failed).ok_or_else(|| self.target.explain(&failure))?,
            };
            if failure.kind == Kind::RateLimited {
                endpoint.close_for(wait);
            }
            let error = self.target.quote(&failure);
            tracing::warn!(model = self.name(), attempt = failed, error, "model call failed; trying again");
            progress(retry(failed, wait, error));
            sleep(wait + jitter(wait)).await;
        }
    }
}

impl Client {
    fn options(&self, images: Images) -> Options {
        Options { images: if self.takes_images.load(Relaxed) { images } else { Images::LeaveOut }, signatures: true }
    }

    fn body(&self, request: &Request, options: Options) -> Vec<u8> {
        let entries = history::entries(&request.messages, self.name(), options);
        let mut body = (self.target.protocol.adapter().request)(&request.instructions, &entries, self.target.preset);
        if let Json::Object(fields) = &mut body {
            fields.splice(0..0, self.fields.iter().map(|(name, value)| (name.as_str(), value.into())));
        }
        let mut bytes = Vec::with_capacity(16 << 10);
        serde_json::to_writer(&mut bytes, &body).expect("JSON with string keys can be written to memory");
        bytes
    }

    /// Takes out of the request what the server objected to, and says whether there was any such thing.
    fn leave_out(&self, failure: &Failure, request: &Request, options: &mut Options) -> bool {
        let may_drop_images = options.images == Images::Send && self.target.config.images.is_none();
        if may_drop_images && failure.blames_images() && request.messages.iter().any(has_images) {
            // One damaged image is no reason to withhold the next.
            if failure.message.contains("support") && !failure.message.contains("format") {
                self.takes_images.store(false, Relaxed);
            }
            options.images = Images::LeaveOut;
            return true;
        }
        failure.blames_signatures() && std::mem::take(&mut options.signatures)
    }

    /// How long to wait before the next attempt, if there is to be one.
    fn backoff(&self, failure: &Failure, failed: u32) -> Option<Duration> {
        let patience = self.target.config.patience;
        // An outage is worth a longer wait than an address that has never answered, which is likelier a typing error.
        let factor = match failure.kind {
            Kind::RateLimited => 3,
            Kind::Transient if failure.status.is_some_and(|status| status >= 500) => 2,
            Kind::Unreachable if self.has_answered.load(Relaxed) => 2,
            _ => 1,
        };
        let attempts = patience.attempts.saturating_mul(factor);
        let wait = failure.retry_after.unwrap_or(patience.first_delay.saturating_mul(1 << (failed - 1).min(4)));
        (failure.may_pass() && failed < attempts && wait <= LONGEST_WAIT).then_some(wait)
    }

    async fn attempt(
        &self,
        body: Vec<u8>,
        lead: Option<Lead>,
        progress: &mut OnProgress<'_>,
    ) -> Result<Reply, Failure> {
        let mut reply = Assembly::new(Instant::now(), progress);
        let idle = self.target.config.patience.idle_timeout;
        let response = http::send(&self.target, Method::POST, self.url.clone(), body, idle).await?;
        drop(lead);
        http::read_stream(response, idle, self.target.protocol.adapter(), &mut reply).await?;
        // llama.cpp calls a response completed even when the limit cut it.
        let limit = self.target.config.max_output.filter(|_| self.target.protocol == Protocol::Responses);
        if limit.is_some_and(|limit| reply.usage.output >= limit) {
            reply.end = Some(End::Cut);
        }
        reply.finish()
    }
}

fn has_images(message: &Message) -> bool {
    match message {
        Message::User { images, .. } => !images.is_empty(),
        Message::Assistant(turn) => turn.calls.iter().any(|call| !call.images.is_empty()),
    }
}

fn retry(attempt: u32, wait: Duration, error: String) -> Progress<'static> {
    Progress::Retry(ModelRetry { attempt, delay_ms: wait.as_millis() as u64, error: error.into() })
}

/// Keeps agents that failed together from coming back together.
fn jitter(wait: Duration) -> Duration {
    wait.min(Duration::from_secs(8)).mul_f64(fastrand::f64() / 4.0)
}
