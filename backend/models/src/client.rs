//! A model behind an HTTP server: makes the attempts of each call, and waits between them.

use crate::failure::{Failure, Kind};
use crate::history::{self, Images, Options};
use crate::{Message, Model, ModelConfig, ModelError, OnProgress, Progress, Protocol, Reply, Request};
use crate::{adjustments::Adjustments, catalog::CatalogEntry, learned::Learned, stagger::Lead};
use crate::{assembly::Assembly, assembly::End, http, json::Json, listing, target::Target, trace};
use braid_shared::Usage;
use braid_shared::event::ModelRetry;
use parking_lot::Mutex;
use reqwest::{Method, Url};
use serde_json::{Map, Value};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

/// A server that asks for a longer wait than this has failed.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// For this long after a call has run out of attempts, calls that have a fallback get only one.
const OUTAGE_MEMORY: Duration = Duration::from_secs(300);
/// A request that is itself larger than the rate limit never gets its turn, and holds up the others with each try.
const MAX_EXCUSED: u32 = 50;
/// How long an agent's first step waits for the provider's list.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(5);
/// A shorter conversation is not what overflows a window.
const LONG_CONVERSATION_BYTES: usize = 8 << 10;

/// Checks a model's settings and returns the model. Nothing is sent until it is used.
///
/// Models at one address share their connections, and a rate limit on one holds back all.
pub fn connect(config: ModelConfig) -> Result<Arc<dyn Model>, ModelError> {
    Ok(client(config)?)
}

pub(crate) fn client(mut config: ModelConfig) -> Result<Arc<Client>, ModelError> {
    let fallback = config.fallback.take().map(|fallback| connect(*fallback)).transpose();
    let target = Target::new(config)?;
    target.check_fields()?;
    let url = target.url(target.protocol.adapter().path);
    Ok(Arc::new(Client {
        fallback: fallback.map_err(|error| ModelError::Config(format!("The fallback model: {error}")))?,
        learned: Learned::of(&url, &target.config),
        catalog_entry: OnceLock::new(),
        looked_up: OnceCell::new(),
        has_answered: AtomicBool::new(false),
        url,
        target,
    }))
}

pub(crate) struct Client {
    pub target: Target,
    url: Url,
    fallback: Option<Arc<dyn Model>>,
    learned: Arc<Mutex<Learned>>,
    catalog_entry: OnceLock<Option<CatalogEntry>>,
    looked_up: OnceCell<()>,
    has_answered: AtomicBool,
}

#[async_trait::async_trait]
impl Model for Client {
    fn name(&self) -> &str {
        &self.target.config.name
    }

    fn context_window(&self) -> Option<u64> {
        (self.target.config.context_window)
            .or_else(|| self.learned.lock().listed.as_ref()?.context_window)
            .or_else(|| self.catalog_entry()?.context_window)
    }

    async fn look_up_limits(&self) {
        let look_up = async || {
            let needs_output_limit =
                self.target.protocol == Protocol::Messages && self.target.config.max_output.is_none();
            let is_needed = needs_output_limit || self.context_window().is_none();
            if !is_needed || self.learned.lock().listed.is_some() {
                return;
            }
            match timeout(LOOK_UP_TIMEOUT, listing::look_up(&self.target)).await {
                Ok(Ok(listed)) => self.learned.lock().listed = Some(listed.unwrap_or_default()),
                _ => tracing::debug!(model = self.name(), "the provider's list of models could not be read"),
            }
        };
        self.looked_up.get_or_init(look_up).await;
    }

    fn has_prices(&self) -> bool {
        self.target.config.prices.is_some() || self.target.preset.id == "openrouter" || self.catalog_entry().is_some()
    }

    fn price(&self, usage: &Usage) -> Option<u64> {
        match self.target.config.prices {
            Some(prices) => Some(prices.micro_usd(usage)),
            None => self.catalog_entry()?.micro_usd(usage),
        }
    }

    fn fallback(&self) -> Option<Arc<dyn Model>> {
        self.fallback.clone()
    }

    fn request_body(&self, request: &Request) -> Value {
        serde_json::from_slice(&self.body(request, Images::Describe, &self.adjustments())).unwrap_or_default()
    }

    async fn complete(&self, request: &Request, progress: &mut OnProgress<'_>) -> Result<Reply, ModelError> {
        let span = trace::chat_span(&self.target);
        match self.call(request, progress).instrument(span.clone()).await {
            Ok(mut reply) => {
                let usage = &mut reply.message.usage;
                if usage.tokens() > 0 {
                    usage.micro_usd = usage.micro_usd.or_else(|| self.price(usage));
                    trace::record_usage(&span, usage);
                }
                Ok(reply)
            }
            Err(failure) => {
                trace::record_failure(&span, &failure);
                if failure.may_pass() {
                    self.learned.lock().down_at = Some(Instant::now());
                }
                Err(self.target.explain(&failure))
            }
        }
    }
}

impl Client {
    pub async fn call(&self, request: &Request, progress: &mut OnProgress<'_>) -> Result<Reply, Failure> {
        let Target { config, endpoint, .. } = &self.target;
        let is_first_step = request.messages.len() == 1 && !request.instructions.tools.is_empty();
        let mut lead = if is_first_step && self.target.charges_for_cache_writes() {
            endpoint.stagger.enter((&config.name, &request.instructions.system)).await
        } else {
            None
        };
        let (mut adjusted, mut failed, mut has_doubted) = (self.adjustments(), 0, false);
        let (mut successes, mut excused) = (endpoint.throttle.successes(), 0);
        loop {
            while let Some(wait) = endpoint.throttle.closed_for() {
                if wait > Duration::from_secs(1) {
                    progress(retry(failed, wait, "waiting for the provider's rate limit".into()));
                }
                sleep(wait + jitter(wait)).await;
            }
            let permit = endpoint.throttle.admit().await;
            let failure = match self.attempt(request, &adjusted, lead.take(), progress).await {
                Ok(reply) => {
                    permit.succeed();
                    self.has_answered.store(true, Relaxed);
                    let mut learned = self.learned.lock();
                    learned.adjustments.absorb(adjusted);
                    learned.down_at = None;
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            // While the provider answers others, a rate limit only means that this call has not had its turn.
            let answered_before = std::mem::replace(&mut successes, endpoint.throttle.successes());
            if failure.kind == Kind::RateLimited && successes > answered_before && excused < MAX_EXCUSED {
                (failed, excused) = (0, excused + 1);
            }
            failed += 1;
            let is_adjusted = self.adjust(&failure, request, &mut adjusted);
            let is_suspect = !is_adjusted && self.could_be_overflow(&failure, failed, request, &adjusted);
            // One stray refusal must not cost the agent its context.
            let is_doubted = is_suspect && failure.kind == Kind::Invalid && !std::mem::replace(&mut has_doubted, true);
            let at_once = (is_adjusted || is_doubted).then_some(Duration::ZERO);
            let Some(wait) = at_once.or_else(|| self.backoff(&failure, failed)) else {
                return Err(if is_suspect { self.diagnose(failure, request, &adjusted).await } else { failure });
            };
            if failure.kind == Kind::RateLimited {
                permit.refuse(wait);
            } else {
                drop(permit);
            }
            let error = self.target.quote(&failure);
            tracing::warn!(model = self.name(), attempt = failed, error, "model call failed; trying again");
            progress(retry(failed, wait, error));
            sleep(wait + jitter(wait)).await;
        }
    }

    fn catalog_entry(&self) -> Option<&CatalogEntry> {
        self.catalog_entry.get_or_init(|| CatalogEntry::find(self.target.catalog_id()?, self.target.model())).as_ref()
    }

    /// What earlier calls have shown to be needed, except where the config says otherwise.
    fn adjustments(&self) -> Adjustments {
        let learned = self.learned.lock().adjustments.clone();
        match self.target.config.images {
            Some(true) => Adjustments { omits_images: false, refused_images: Default::default(), ..learned },
            _ => learned,
        }
    }

    fn output_limit(&self) -> Option<u64> {
        let listed = self.learned.lock().listed.as_ref().and_then(|listed| listed.max_output);
        self.target.output_limit(self.context_window(), listed)
    }

    fn fields(&self, request: &Request, adjusted: &Adjustments) -> Map<String, Value> {
        self.target.fields(self.output_limit(), !request.instructions.tools.is_empty(), adjusted)
    }

    fn body(&self, request: &Request, images: Images, adjusted: &Adjustments) -> Vec<u8> {
        let omits_images = adjusted.omits_images || self.target.config.images == Some(false);
        let options = Options {
            images: if omits_images { Images::LeaveOut } else { images },
            refused_images: &adjusted.refused_images,
            signatures: !adjusted.omits_signatures,
        };
        let (entries, own_fields) =
            (history::entries(&request.messages, self.name(), options), self.fields(request, adjusted));
        let mut body = (self.target.protocol.adapter().request)(&request.instructions, &entries, &self.target);
        if let Json::Object(fields) = &mut body {
            fields.splice(0..0, own_fields.iter().map(|(name, value)| (name.as_str(), value.into())));
        }
        let mut bytes = Vec::with_capacity(16 << 10);
        serde_json::to_writer(&mut bytes, &body).expect("JSON with string keys can be written to memory");
        bytes
    }

    /// Changes what the server objected to, and says whether there was any such thing.
    fn adjust(&self, failure: &Failure, request: &Request, adjusted: &mut Adjustments) -> bool {
        let has_effort = self.target.effort_form(self.output_limit(), adjusted).is_some();
        let sent = self.fields(request, adjusted);
        self.target.config.images.is_none() && adjusted.meet_image_refusal(failure, request)
            || adjusted.meet_field_refusal(failure, &sent, has_effort)
    }

    /// How long to wait before the next attempt, if there is to be one.
    fn backoff(&self, failure: &Failure, failed: u32) -> Option<Duration> {
        let is_down = self.learned.lock().down_at.is_some_and(|at| at.elapsed() < OUTAGE_MEMORY);
        if is_down && self.fallback.is_some() {
            return None;
        }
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

    /// Whether a long conversation was refused for no reason that is known. No list holds every wording of an overflow.
    fn could_be_overflow(&self, failure: &Failure, failed: u32, request: &Request, adjusted: &Adjustments) -> bool {
        let is_unexplained = match (failure.kind, failure.status) {
            (Kind::Invalid, None | Some(400 | 422)) => true,
            (Kind::Transient, Some(500)) => failed > self.target.config.patience.attempts,
            _ => false,
        };
        let insists_on_images = self.target.config.images == Some(true) && failure.image_refusal().is_some();
        let size = |request: &Request| self.body(request, Images::Send, adjusted).len();
        is_unexplained && !insists_on_images && size(request) >= size(&shortened(request)) + LONG_CONVERSATION_BYTES
    }

    /// If the server takes the same request with a conversation of two words, the fault is in the conversation, and
    /// not in the settings or the server.
    async fn diagnose(&self, failure: Failure, request: &Request, adjusted: &Adjustments) -> Failure {
        // Some servers refuse inside a stream, so only a reply is proof.
        match self.attempt(&shortened(request), adjusted, None, &mut |_| {}).await {
            Ok(_) => Failure { kind: Kind::Conversation, ..failure },
            Err(_) => failure,
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        adjusted: &Adjustments,
        lead: Option<Lead>,
        progress: &mut OnProgress<'_>,
    ) -> Result<Reply, Failure> {
        let mut reply = Assembly::new(Instant::now(), progress);
        let idle = self.target.config.patience.idle_timeout;
        let body = || self.body(request, Images::Send, adjusted);
        let response = http::send(&self.target, Method::POST, self.url.clone(), body, idle).await?;
        drop(lead);
        http::read_stream(response, idle, self.target.protocol.adapter(), &mut reply).await?;
        // llama.cpp calls a response completed even when the limit cut it, and other servers give no reason at all.
        let hides_cuts = self.target.protocol == Protocol::Responses || reply.end == Some(End::Unexplained);
        if hides_cuts && self.target.config.max_output.is_some_and(|limit| reply.usage.output >= limit) {
            reply.end = Some(End::Cut);
        }
        reply.finish()
    }
}

fn shortened(request: &Request) -> Request {
    Request { instructions: request.instructions.clone(), messages: vec![Message::user("Say OK.")] }
}

fn retry(attempt: u32, wait: Duration, error: String) -> Progress<'static> {
    Progress::Retry(ModelRetry { attempt, delay_ms: wait.as_millis() as u64, error: error.into() })
}

/// Keeps agents that failed together from coming back together.
fn jitter(wait: Duration) -> Duration {
    wait.min(Duration::from_secs(8)).mul_f64(fastrand::f64() / 4.0)
}
