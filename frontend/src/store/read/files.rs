//! Reading the history of files.

use super::Store;
use crate::model::blame::{self, Author};
use crate::model::code::Line;
use crate::model::files;
use crate::store::Topic;
use braid_shared::api::Authorship;
use braid_shared::state::HistoryEntry;
use braid_shared::{AgentId, CallId, FileChange, FileVersion, Hash, MAIN, Text};

impl Store {
    /// What one call did to files.
    pub fn changes_of(self, call: CallId) -> Vec<HistoryEntry> {
        let Some(call) = self.call(call) else { return Vec::new() };
        let history = &self.session(&[]).state.history;
        call.changes.iter().filter_map(|index| history.get(*index)).cloned().collect()
    }

    /// The last file that any agent had written when a call ended.
    pub fn last_written(self, call: CallId) -> Option<FileChange> {
        let ended_seq = self.call(call)?.ended_seq?;
        files::last_written(&self.session(&[]).state, ended_seq).cloned()
    }

    /// The files that the agents left. There are none in mid-run, when every change would cost a pass over them all.
    pub fn produced_files(self) -> Vec<FileChange> {
        if self.is_running() { Vec::new() } else { files::produced(&self.session(&[Topic::Files]).state) }
    }

    /// The file that the step on show wrote or read.
    pub fn file_of_shown_step(self) -> Option<Text> {
        let call = self.call(self.shown_call()?)?;
        files::of_step(&self.session(&[]).state, &call)
    }

    /// The files as an agent would have found them after the record `seq`.
    pub fn files_at(self, agent: AgentId, seq: u64) -> Vec<FileChange> {
        let state = &self.session(&[Topic::Files]).state;
        state.agent(agent).map(|agent| files::files_at(state, agent, seq)).unwrap_or_default()
    }

    /// The record that ended the step on show, or [`files::NOW`].
    pub fn shown_seq(self) -> u64 {
        let selection = self.selection();
        // The main agent's latest step stands for the present, which an undo may have changed since.
        if selection.tab == MAIN && !selection.step_picked {
            return files::NOW;
        }
        self.shown_call().and_then(|id| self.call(id)?.ended_seq).unwrap_or(files::NOW)
    }

    /// Whether Braid only guessed at the writer of some change to a file, by the record `seq`.
    pub fn is_guessed(self, path: &str, seq: u64) -> bool {
        files::is_guessed(&self.session(&[Topic::Files]).state, path, seq)
    }

    /// The hash by which to ask the server who wrote a version of a file, if it can say.
    pub fn traceable_hash(self, path: &str, version: &FileVersion) -> Option<Hash> {
        if self.is_read_only() {
            return None;
        }
        files::traceable(&self.session(&[Topic::Files]).state, path, version)
    }

    /// Lines beside their authors, as HTML. The steps that it names never change.
    pub fn blame_html(
        self,
        lines: &[Line],
        tokens: &[Vec<u32>],
        runs: &[Authorship],
        style: &dyn Fn(&Author) -> (String, String),
    ) -> String {
        blame::html(lines, tokens, runs, &self.session(&[]).state, style)
    }
}
