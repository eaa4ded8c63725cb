//! A scratch workspace, a sessions folder and a scripted model, with short ways to look at what happened.

use braid_engine::experimental::JsonFileSessionJournal;
use braid_engine::models::{ModelConfig, Patience, connect};
use braid_engine::shared::state::AgentStatus;
use braid_engine::shared::{ApprovalId, CallId, Event, Mode, Outcome, SessionId, Settings, State};
use braid_engine::{Agent, AgentConfig, ExperimentalWarning, Session, local_runtime};
use braid_testkit::{Script, ScriptedModel, Step, call, json};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub const DONE: AgentStatus = AgentStatus::Ended(Outcome::Completed);
pub const FAILED: AgentStatus = AgentStatus::Ended(Outcome::Failed);
pub const CANCELLED: AgentStatus = AgentStatus::Ended(Outcome::Cancelled);

/// A wait that lasts this long has failed.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Fixture {
    pub model: ScriptedModel,
    pub config: AgentConfig,
    folder: tempfile::TempDir,
}

impl Fixture {
    pub fn new(script: Script) -> Self {
        Self::with_model(script, ModelConfig::new("openai-compatible/main"))
    }

    pub fn with_model(script: Script, settings: ModelConfig) -> Self {
        ExperimentalWarning::silence();
        let (model, folder) = (ScriptedModel::start(script), tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.path().join("work")).unwrap();
        let patience = Patience { first_delay: Duration::from_millis(1), ..Patience::default() };
        let settings = ModelConfig { base_url: Some(model.url()), patience, ..settings };
        let mut config = AgentConfig::new(connect(settings.clone()).unwrap()).workspace(folder.path().join("work"));
        config.models = Arc::new(move |name| {
            connect(ModelConfig { name: name.into(), ..settings.clone() }).map_err(|error| error.to_string())
        });
        Self { model, config, folder }
    }

    /// A new agent over the same sessions, as in a later process.
    pub fn agent(&self) -> Agent {
        local_runtime(JsonFileSessionJournal::in_directory(self.sessions())).agent(self.config.clone())
    }

    pub async fn run(&self, prompt: &str) -> Session {
        self.agent().run(prompt).await.unwrap()
    }

    /// Waits for the answer, and checks that the model accepted every request.
    pub async fn answer(&self, session: &Session) -> String {
        let (outcome, text) = ending(session).await;
        self.model.assert_valid();
        assert_eq!(outcome, Outcome::Completed, "{text}");
        text
    }

    /// The results that an agent's model was given at one turn.
    pub fn results(&self, agent: &str, turn: usize) -> Vec<String> {
        let seen =
            self.model.requests_of(agent).into_iter().rfind(|seen| seen.turn == turn).expect("that turn was asked");
        seen.results().into_iter().map(Into::into).collect()
    }

    pub fn sessions(&self) -> PathBuf {
        self.folder.path().join("sessions")
    }

    pub fn journal(&self, id: &SessionId) -> PathBuf {
        self.sessions().join(id.as_str()).join("session.json")
    }

    /// Puts a session's file in place, as if another process had left it.
    pub fn plant(&self, name: &str, bytes: &[u8]) -> SessionId {
        let id = name.parse().unwrap();
        std::fs::create_dir_all(self.sessions().join(name)).unwrap();
        std::fs::write(self.journal(&id), bytes).unwrap();
        id
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    pub fn put(&self, name: &str, content: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The text of each message in the latest request to the model.
    pub fn last_request(&self) -> Vec<String> {
        self.model.requests().pop().unwrap().messages.into_iter().map(|message| message.text).collect()
    }

    /// Waits until a command has made a file.
    pub async fn appears(&self, name: &str) {
        let wait = async {
            while !self.path(name).exists() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(PATIENCE, wait).await.expect("the file appears");
    }

    pub fn file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path(name)).ok()
    }
}

pub async fn ending(session: &Session) -> (Outcome, String) {
    let ending = tokio::time::timeout(PATIENCE, session.wait()).await.expect("the run ends").unwrap();
    (ending.outcome, ending.text.to_string())
}

/// Waits until the saved records satisfy `condition`.
pub async fn until(session: &Session, condition: impl Fn(&State) -> bool) {
    let mut events = session.subscribe(0);
    let wait = async {
        while !condition(&State::from_records(&session.records())) {
            events.next().await.expect("the session stays open");
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("the condition comes true");
}

pub async fn pending(session: &Session, count: usize) -> Vec<ApprovalId> {
    until(session, |state| state.pending_approvals.len() == count).await;
    session.read(|state| state.pending_approvals.clone())
}

pub async fn set_mode(session: &Session, mode: Mode) {
    session.update_settings(move |settings| Settings { mode, ..settings }).await.unwrap();
}

pub fn statuses(state: &State) -> Vec<AgentStatus> {
    state.sub_agents.iter().map(|id| state.agent(*id).unwrap().status).collect()
}

pub fn sub_agent(session: &Session, index: usize) -> CallId {
    session.read(|state| state.sub_agents[index])
}

/// The `seq` of the latest record of some kind.
pub fn latest(session: &Session, is_wanted: fn(&Event) -> bool) -> u64 {
    session.records().iter().rfind(|record| is_wanted(&record.event)).unwrap().seq
}

pub fn latest_message(session: &Session) -> u64 {
    latest(session, |event| matches!(event, Event::UserMessage(_)))
}

pub const LINES: &str = "one\n2\n3\n4\n5\n6\n7\neight\n";

pub fn edit(old: &str, new: &str) -> Step {
    call("edit_file", json!({ "file_path": "shared.txt", "old_string": old, "new_string": new }))
}

pub fn read(path: &str) -> Step {
    call("read_file", json!({ "file_path": path }))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
