//! Turns a trajectory into the records of a read-only session.

mod calls;
mod steps;
mod totals;

use super::format::{Speaker, Trajectory, millis, typed};
use super::size::{self, MAX_OBJECTS, MAX_VALUES};
use braid_shared::event::{Renamed, RunFinished, SessionStarted};
use braid_shared::{
    AgentId, ApprovalId, CallId, Event, FORMAT_VERSION, MAIN, Millis, Outcome, Reason, Record, Settings, State, Usage,
    text,
};
use jiff::Timestamp;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// The largest file that [`import_atif`] reads.
pub const MAX_IMPORT_BYTES: usize = 256 * 1024 * 1024;
const MAX_DEPTH: usize = 32;
const TITLE_BYTES: usize = 80;
/// A trajectory names its model once, and the records repeat the name whenever a step returns to it.
const MODEL_NAME_BYTES: usize = 200;

/// Why a file cannot be imported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is past [`MAX_IMPORT_BYTES`].
    #[error("the file is larger than {} MiB; import a shorter trajectory", MAX_IMPORT_BYTES >> 20)]
    TooLarge,
    /// It holds so many values that it would take too much memory.
    #[error("the file has more than {MAX_VALUES} JSON values or {MAX_OBJECTS} objects; import a shorter trajectory")]
    TooManyValues,
    /// It is not JSON, or not a trajectory.
    #[error("this is not an ATIF file ({0}); export it from the other agent as ATIF")]
    Format(String),
    /// Its `schema_version` is not 1.x.
    #[error("its schema_version is {0:?}, and Braid reads ATIF-v1.0 and later 1.x versions")]
    Version(String),
    /// Its sub-agents are nested too deeply.
    #[error("its sub-agents are nested more than {MAX_DEPTH} deep; import a part of it")]
    TooDeep,
}

/// The records of a read-only session that shows this ATIF file. The caller gives the session its id.
///
/// Any call that refers to an embedded trajectory becomes a `task` call. Other files are named, and never read.
pub fn import_atif(file: &[u8]) -> Result<Vec<Record>, Error> {
    let root = read(file)?;
    let start = millis(root.extra["created_at"].as_str()).or_else(|| first_time(&root));
    let start = start.unwrap_or_else(|| Timestamp::now().as_millisecond().unsigned_abs());
    let agent = format!("{} {}", root.agent.name, root.agent.version.as_deref().unwrap_or_default());
    let model = model_name(root.agent.model_name.as_deref().unwrap_or_default()).into();
    let settings = Settings { model, ..Settings::default() };
    let imported_from = Some(text::headline(&agent, TITLE_BYTES).into());
    let mut importer = Importer { is_braids: root.extra["lifecycle"].is_array(), ..Importer::default() };
    let started = SessionStarted { version: FORMAT_VERSION, id: 0.into(), settings, imported_from };
    importer.push(MAIN, start, Event::SessionStarted(started));
    let untitled = root.steps.iter().all(|step| step.source != Speaker::User).then_some(agent.as_str());
    if let Some(title) = root.extra["title"].as_str().or(untitled) {
        importer.push(MAIN, start, Event::Renamed(Renamed { title: text::headline(title, TITLE_BYTES).into() }));
    }
    if importer.is_braids {
        importer.trajectory(MAIN, root, start)?;
    } else {
        let outcome = outcome(&root.extra["outcome"]).unwrap_or(Outcome::Completed);
        importer.push(MAIN, start, Event::RunStarted);
        let end = importer.trajectory(MAIN, root, start)?;
        importer.push(MAIN, end, Event::RunFinished(RunFinished::new(outcome, None)));
    }
    Ok(importer.finish())
}

fn read(file: &[u8]) -> Result<Trajectory, Error> {
    if file.len() > MAX_IMPORT_BYTES {
        return Err(Error::TooLarge);
    }
    let (text, _, false) = encoding_rs::UTF_8.decode(file) else {
        return Err(Error::Format("it is not UTF-8 text".into()));
    };
    size::check(&text)?;
    let mut json = serde_json::Deserializer::from_str(&text);
    let root: Trajectory =
        serde_path_to_error::deserialize(&mut json).map_err(|error| Error::Format(error.to_string()))?;
    json.end().map_err(|error| Error::Format(error.to_string()))?;
    let version = root.schema_version.clone().unwrap_or_default();
    if version.trim().to_ascii_lowercase().starts_with("atif-v1.") { Ok(root) } else { Err(Error::Version(version)) }
}

#[derive(Default)]
struct Importer {
    /// Whether the file has all that Braid writes to `extra`. Otherwise runs and starts are told from the steps.
    is_braids: bool,
    records: Vec<Record>,
    call_ids: HashSet<CallId>,
    last_new_call: u32,
    approvals: u32,
    /// The call of each trajectory that is shown, by the trajectory's id.
    tasks: HashMap<String, CallId>,
    /// What all agents so far have used.
    used: Usage,
    /// The embedded trajectories not yet shown, of each agent from the root down to the current one.
    scopes: Vec<Scope>,
}

struct Scope {
    trajectories: Vec<Option<Trajectory>>,
    indexes: HashMap<String, usize>,
}

impl Importer {
    fn push(&mut self, agent: AgentId, at: Millis, event: Event) {
        self.records.push(Record { seq: 0, at, agent, more: false, event });
    }

    fn finish(self) -> Vec<Record> {
        let mut records = self.records;
        // Each agent was written whole, and this interleaves them. No record is earlier than one that it depends on.
        records.sort_by_key(|record| record.at);
        let (mut state, mut approval_ids) = (State::default(), HashMap::<ApprovalId, ApprovalId>::new());
        for (seq, record) in (1..).zip(&mut records) {
            record.seq = seq;
            // Requests are numbered in the order of their records.
            match &mut record.event {
                Event::ApprovalRequested(request) => {
                    request.approval_id = *approval_ids.entry(request.approval_id).or_insert(state.next_approval_id());
                }
                Event::ApprovalResolved(resolved) => resolved.approval_id = approval_ids[&resolved.approval_id],
                _ => {}
            }
            state.apply(record);
        }
        if state.has_unfinished_work() && state.suspended.is_none() {
            let event = Event::Interrupted(Reason::other("The session was exported before it had finished.").into());
            records.push(Record { seq: state.seq + 1, at: state.updated_at, agent: MAIN, more: false, event });
        }
        records
    }
}

/// When its first step with a time was taken, or else that of an embedded trajectory.
fn first_time(trajectory: &Trajectory) -> Option<Millis> {
    let own = trajectory.steps.iter().find_map(|step| millis(step.timestamp.as_deref()));
    own.or_else(|| trajectory.subagent_trajectories.iter().flatten().filter_map(first_time).min())
}

fn model_name(given: &str) -> &str {
    text::head(given, MODEL_NAME_BYTES)
}

/// Only a run can be paused, and only Braid's lifecycle says why.
fn outcome(value: &Value) -> Option<Outcome> {
    typed(value).map(|outcome| if outcome == Outcome::Paused { Outcome::Cancelled } else { outcome })
}
