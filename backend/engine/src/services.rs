//! The parts of one loaded session that its commands, its supervisor and its agents' handles all use.

use crate::blocking::blocking;
use crate::config::Configure;
use crate::files::Files;
use crate::grants::ProjectGrants;
use crate::log::Log;
use crate::processes::Processes;
use braid_shared::{AgentId, CallId, Text, text};
use braid_tools::batch::ResultSchema;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// The longest result where the window is large or unknown.
const MAX_RESULT_BYTES: u64 = 32_000;
const MIN_RESULT_BYTES: u64 = 2_000;

pub struct Services {
    pub log: Arc<Log>,
    pub files: Files,
    pub config: Arc<dyn Configure>,
    pub project_grants: ProjectGrants,
    pub processes: Arc<Processes>,
    pub windows: Windows,
    pub schemas: Schemas,
    /// Each foreground command that may write holds a share, so taking all of it waits until they have ended.
    pub writing_commands: tokio::sync::RwLock<()>,
}

/// Each model's context window in tokens, by the model's name.
#[derive(Default)]
pub struct Windows(Mutex<HashMap<Text, Window>>);

#[derive(Default)]
struct Window {
    configured: Option<u64>,
    /// What an overflow revealed. It holds until the config changes.
    learned: Option<u64>,
}

impl Windows {
    pub fn of(&self, model: &str) -> Option<u64> {
        self.0.lock().get(model).and_then(|window| window.learned.or(window.configured))
    }

    pub fn configure(&self, model: &str, configured: Option<u64>) {
        let mut windows = self.0.lock();
        let window = windows.entry(model.into()).or_default();
        if window.configured != configured {
            *window = Window { configured, learned: None };
        }
    }

    pub fn learn(&self, model: &str, tokens: u64) {
        self.0.lock().entry(model.into()).or_default().learned = Some(tokens);
    }
}

/// Each batch's schema, which would otherwise be compiled for every item.
#[derive(Default)]
pub struct Schemas(Mutex<HashMap<CallId, Option<Arc<ResultSchema>>>>);

impl Schemas {
    pub fn of(&self, batch: CallId, compile: impl FnOnce() -> Option<ResultSchema>) -> Option<Arc<ResultSchema>> {
        self.0.lock().entry(batch).or_insert_with(|| compile().map(Arc::new)).clone()
    }
}

impl Services {
    pub fn new(
        log: Arc<Log>,
        config: Arc<dyn Configure>,
        project_grants: ProjectGrants,
        private_paths: Vec<PathBuf>,
    ) -> Self {
        Self {
            files: Files::new(log.clone(), config.clone(), private_paths),
            processes: Processes::new(log.clone()).into(),
            log,
            config,
            project_grants,
            windows: Windows::default(),
            schemas: Schemas::default(),
            writing_commands: Default::default(),
        }
    }

    /// Takes keys, tokens and the secrets of `.env` files out of text that is about to be recorded.
    pub fn redact(&self, text: &str) -> Text {
        let mut secrets = self.config.guard().secrets;
        secrets.extend_from_slice(&self.files.secrets());
        braid_workspace::redact(text, &secrets).as_ref().into()
    }

    /// The longest result that an agent is given whole: about an eighth of its window.
    pub fn result_limit(&self, reader: AgentId) -> usize {
        let model = self.log.read(|state| state.agent(reader).map(|agent| agent.model.clone()));
        let window = model.and_then(|model| self.windows.of(&model));
        window.map_or(MAX_RESULT_BYTES, |tokens| (tokens / 2).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES)) as usize
    }

    /// A result without secrets. If it is too long, its start and end, and the path of a file with the whole.
    pub async fn fit_result(&self, reader: AgentId, call: CallId, result: &str) -> Text {
        let (whole, limit) = (self.redact(result), self.result_limit(reader));
        if whole.len() <= limit {
            return whole;
        }
        let (blobs, content) = (self.log.blobs.clone(), whole.clone());
        let save =
            move || Ok(blobs.attach(&format!("{call}.txt"), content.as_bytes()).and_then(|it| blobs.publish(&it)));
        let rest = match blocking(save).await {
            Ok(Ok(path)) => format!("All {} bytes are in {}", whole.len(), path.display()),
            Ok(Err(error)) => format!("The rest could not be saved: {error}"),
            Err(error) => error.to_string(),
        };
        text::head_and_tail(&whole, &format!("\n[… The middle is left out. {rest}]\n"), &whole, limit).into()
    }
}

#[test]
fn a_learned_window_holds_until_the_configured_one_is_edited() {
    let windows = Windows::default();
    windows.configure("m", Some(9_000));
    windows.learn("m", 4_000);
    windows.configure("m", Some(9_000));
    assert_eq!(windows.of("m"), Some(4_000));
    windows.configure("m", Some(20_000));
    assert_eq!(windows.of("m"), Some(20_000));
}
