//! A session's background processes. The log says which run; this holds what cannot outlast Braid.

mod commit;
mod output;
mod process;

pub use commit::RunningCommit;
pub use process::{Port, Stop};

use crate::error::{Error, Result};
use crate::log::{Commit, Log};
use async_trait::async_trait;
use braid_shared::api::ProcessLog;
use braid_shared::event::{ProcessEnd, ProcessEnded};
use braid_shared::{AgentId, CallId, MAIN, State, Text, text};
use braid_tools::{ProcessReport, ToolError};
use braid_workspace::{Command, Workspace};
use commit::CommitSlot;
use futures_util::future::join_all;
use parking_lot::Mutex;
use process::{Process, Told, add_ending, add_running};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

const MAX_RUNNING: usize = 32;
/// So many ended processes keep their output in memory. Of the others, only the record of the end is left.
const MAX_ENDED: usize = 8;

pub struct Processes {
    log: Arc<Log>,
    /// Taken before the log's lock.
    known: Mutex<BTreeMap<CallId, Arc<Process>>>,
    /// The user's commit, which no record tells of.
    pub commit: CommitSlot,
}

impl Processes {
    pub fn new(log: Arc<Log>) -> Self {
        Self { log, known: Mutex::default(), commit: CommitSlot::default() }
    }

    pub fn any_running(&self) -> bool {
        self.commit.is_running() || self.known.lock().values().any(|process| !process.ended.is_cancelled())
    }

    /// Stops the running processes for which `wanted` holds, waits for their end, and gives their ids.
    pub async fn stop_where(&self, how: Stop, wanted: impl Fn(&State, CallId) -> bool) -> Vec<CallId> {
        let ids: Vec<CallId> =
            self.log.read(|state| state.processes.keys().copied().filter(|id| wanted(state, *id)).collect());
        let processes: Vec<Arc<Process>> = ids.iter().filter_map(|id| self.get(*id)).collect();
        join_all(processes.iter().map(|process| process.stop(how))).await;
        ids
    }

    /// Stops what an agent and its descendants started. With [`MAIN`], that is everything, and so the commit too.
    pub async fn stop_of(&self, agent: AgentId, how: Stop) -> Vec<CallId> {
        if agent == MAIN {
            self.commit.stop().await;
        }
        let is_its = |state: &State, id| {
            state.call(id).is_some_and(|call| state.lineage(call.agent).any(|starter| starter.id == agent))
        };
        self.stop_where(how, is_its).await
    }

    /// Waits until none runs, which a halted session soon brings about.
    pub async fn ended(&self) {
        self.commit.stop().await;
        let processes: Vec<Arc<Process>> = self.known.lock().values().cloned().collect();
        join_all(processes.iter().map(|process| process.ended.cancelled())).await;
    }

    /// A process's output from byte `after`.
    pub fn log(&self, id: CallId, after: u64) -> Result<ProcessLog> {
        let ended = self.log.read(|state| find(state, id))?;
        let Some(process) = self.get(id) else {
            // The record does not say where in the output its text lies, so that is only given from the start.
            let text = ended.filter(|_| after == 0).map(|ended| ended.output.clone()).unwrap_or_default();
            return Ok(ProcessLog { end: after + text.len() as u64, text });
        };
        let output = process.output.lock();
        Ok(ProcessLog { text: output.since(after).into(), end: output.end() })
    }

    pub fn port(&self, id: CallId, number: u16) -> Result<Port> {
        let ports = self.log.read(|state| find(state, id).map(|_| state.processes.get(&id).cloned()))?;
        match ports.zip(self.get(id)) {
            Some((ports, process)) if ports.contains(&number) => Ok(Port { process, number }),
            Some(_) => Err(Error::Conflict(format!("That process does not listen on port {number}."))),
            None => Err(Error::Conflict("That process has ended.".into())),
        }
    }

    fn get(&self, id: CallId) -> Option<Arc<Process>> {
        self.known.lock().get(&id).cloned()
    }
}

/// How a background process ended, if it has. It is an error if the call started none.
pub fn find(state: &State, id: CallId) -> Result<Option<Arc<ProcessEnded>>> {
    let ended = state.call(id).and_then(|call| call.process_ended.clone());
    if ended.is_none() && !state.processes.contains_key(&id) {
        return Err(Error::NotFound(format!("There is no background process {id} in this session.")));
    }
    Ok(ended)
}

/// Records the end of the processes that a session's records leave running, since they died with their Braid.
pub fn add_lost(commit: &mut Commit<'_>) {
    let is_news = commit.imported_from.is_none();
    for tool_call_id in commit.processes.keys().copied().collect::<Vec<_>>() {
        let ended =
            ProcessEnded { tool_call_id, cause: ProcessEnd::Interrupted, exit_code: None, output: Text::default() };
        add_ending(commit, ended, is_news);
    }
}

#[async_trait]
impl braid_tools::Processes for Processes {
    fn start(&self, id: CallId, workspace: Workspace, command: Command) -> Result<(), ToolError> {
        let mut known = self.known.lock();
        let ended: Vec<CallId> = known.values().filter(|it| it.ended.is_cancelled()).map(|it| it.id).collect();
        if known.len() - ended.len() >= MAX_RUNNING {
            let running: Vec<String> = known.keys().filter(|id| !ended.contains(id)).map(CallId::to_string).collect();
            return Err(ToolError::Failed(format!(
                "A session can run {MAX_RUNNING} background processes. End one of these with bash_stop: {}.",
                running.join(", ")
            )));
        }
        for oldest in ended.iter().rev().skip(MAX_ENDED) {
            known.remove(oldest);
        }
        let process = Arc::new(Process::new(id, workspace));
        known.insert(id, process.clone());
        self.log.commit(|commit| add_running(commit, id, Vec::new()));
        tokio::spawn(process.run(self.log.clone(), command));
        Ok(())
    }

    fn note(&self, id: CallId, line: &str) {
        if let Some(process) = self.get(id) {
            process.output.lock().push_line(line);
        }
    }

    async fn wait(&self, id: CallId, reader: AgentId, patience: Duration) {
        let Some(process) = self.get(id) else { return };
        let known = process.told.lock().get(&reader).cloned().unwrap_or_default().ports;
        let changed = self.log.until(|state| (state.processes.get(&id) != Some(&known)).then_some(()));
        tokio::time::timeout(patience, changed).await.ok();
    }

    async fn stop(&self, id: CallId) {
        self.stop_where(Stop::Quietly, |_, running| running == id).await;
    }

    fn report(&self, id: CallId, reader: AgentId, max_bytes: usize) -> Result<ProcessReport, ToolError> {
        // The state is read first, so that a process which is reported as ended has no output left to come.
        let report = self.log.read(|state| {
            let mut waiting = state.pending_approvals.iter().filter_map(|id| state.approval(*id));
            Ok::<_, ToolError>(ProcessReport {
                ended: find(state, id).map_err(ToolError::failed)?,
                ports: state.processes.get(&id).cloned().unwrap_or_default(),
                is_asking: waiting.any(|asked| asked.request.tool_call_id == id),
                ..ProcessReport::default()
            })
        })?;
        let Some(process) = self.get(id) else {
            let recorded = report.ended.as_ref().map_or("", |ended| text::tail(&ended.output, max_bytes));
            return Ok(ProcessReport { output: recorded.into(), ..report });
        };
        let output = process.output.lock();
        let now = Told { end: output.end(), ports: report.ports.clone() };
        let start = process.told.lock().insert(reader, now).unwrap_or_default().end;
        let new = text::tail(output.since(start), max_bytes);
        Ok(ProcessReport { output: new.into(), skipped: output.end() - start - new.len() as u64, ..report })
    }
}
