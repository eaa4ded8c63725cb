//! Reading requests for approval, grants and background processes.

use super::{Guard, Store};
use crate::model::request;
use crate::store::Topic;
use braid_shared::api::Granted;
use braid_shared::state::Approval;
use braid_shared::{AgentId, ApprovalId, CallId, Mode};
use std::cell::Ref;

impl Store {
    /// A request for approval. What it asks never changes.
    pub fn approval(self, id: ApprovalId) -> Option<Guard<Approval>> {
        self.part(&[], |session| session.state.approval(id))
    }

    /// The requests that wait for an answer, oldest first.
    pub fn pending_approvals(self) -> Guard<[ApprovalId]> {
        Ref::map(self.session(&[Topic::Approvals]), |session| session.state.pending_approvals.as_slice())
    }

    /// How many requests wait.
    pub fn approval_count(self) -> usize {
        self.pending_approvals().len()
    }

    /// The one request that is on show.
    pub fn shown_request(self) -> Option<ApprovalId> {
        self.session(&[Topic::Approvals]).shown_request(self.page(&[]).picked_request)
    }

    /// The oldest of one agent's requests that wait.
    pub fn request_of(self, agent: AgentId) -> Option<ApprovalId> {
        let session = self.session(&[Topic::Approvals]);
        let own = request::pending(&session.state).find(|approval| request::concerns(approval, agent, &session.state));
        own.map(|approval| approval.request.approval_id)
    }

    /// The question or plan that a call has put to the user, with its answer.
    pub fn consultation(self, call: CallId) -> Option<Approval> {
        let session = self.session(&[Topic::Call(call)]);
        session.state.consultation(session.state.call(call)?).cloned()
    }

    /// The mode that approving a plan leads to.
    pub fn mode_after(self, plan: ApprovalId) -> Option<Mode> {
        let session = self.session(&[Topic::Session]);
        Some(session.state.mode_after(&session.state.approval(plan)?.request))
    }

    /// What is allowed for the open session and its project.
    pub fn grants(self) -> Guard<[Granted]> {
        Ref::map(self.page(&[Topic::Grants]), |page| page.grants.list.as_slice())
    }

    /// The commands that run in the background, oldest first. In a read-only session nothing runs.
    pub fn processes(self) -> Vec<CallId> {
        if !self.is_loaded() || self.is_read_only() {
            return Vec::new();
        }
        self.session(&[Topic::Processes]).state.processes.keys().copied().collect()
    }

    /// The ports that a call's command listens on, while that runs in the background.
    pub fn ports(self, process: CallId) -> Option<Vec<u16>> {
        self.session(&[Topic::Call(process)]).state.processes.get(&process).cloned()
    }

    /// The end of what a running process has printed, if its step is on show.
    pub fn process_log(self, process: CallId) -> Option<Guard<str>> {
        let page = self.page(&[Topic::Log]);
        Ref::filter_map(page, |page| (page.log.process == Some(process)).then_some(&*page.log.text)).ok()
    }
}
