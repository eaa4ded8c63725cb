//! Reading the trajectory pane's tab, step and timeline.

use super::{Guard, Store};
use crate::model::partial::FileInWriting;
use crate::model::timeline::Lane;
use crate::model::trajectory::{Selection, Trajectory};
use crate::model::{DraftId, Status};
use crate::store::{SideView, StepView, Topic};
use braid_shared::{AgentId, CallId, MAIN};

/// What the body of a tab shows. The body is built anew when this changes, and only then.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StepContent {
    /// The view that the user chose.
    pub view: StepView,
    /// The call whose file is on show while it is written, by its position in its reply.
    pub writing: Option<usize>,
    /// The call on show, if the view is about one.
    pub call: Option<CallId>,
    revision: Revision,
}

/// The facts whose change makes the body out of date.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Revision {
    /// The body follows changes by itself.
    Fixed,
    Call {
        status: Status,
        changes: usize,
        is_edited: bool,
        has_result: bool,
    },
    Agent {
        draft: Option<DraftId>,
        is_live: bool,
        unread: usize,
    },
}

impl Store {
    /// Whether the pane beside the chat has anything to show.
    pub fn has_side_pane(self) -> bool {
        let has_steps = || self.trajectory(MAIN).is_some_and(|trajectory| !trajectory.executions.is_empty());
        self.is_loaded()
            && (has_steps() || self.side_view() != SideView::Trajectory || self.shown_writing(MAIN).is_some())
    }

    /// How many files the session has changed.
    pub fn changed_file_count(self) -> usize {
        self.session(&[Topic::Files]).changed_files.count()
    }

    /// The tab and step on show.
    pub fn selection(self) -> Selection {
        self.session(&[Topic::Selection]).trajectories.selection()
    }

    /// Whether an agent's tab is on show. Unlike [`Self::selection`], this does not run every tab at every step.
    pub fn is_selected(self, agent: AgentId) -> bool {
        let session = self.session(&[Topic::Status(agent)]);
        session.state.shown_under(session.trajectories.selection().tab) == agent
    }

    /// What the pane shows of its tab and step.
    pub fn step_view(self) -> StepView {
        self.page(&[Topic::Selection]).step_view
    }

    /// An agent's steps.
    pub fn trajectory(self, agent: AgentId) -> Option<Guard<Trajectory>> {
        self.part(&[Topic::Agent(agent)], |session| session.trajectories.of(agent))
    }

    /// The call on show.
    pub fn shown_call(self) -> Option<CallId> {
        self.session(&[Topic::Selection]).shown_call().map(|call| call.id())
    }

    /// The call whose file is on show while it is written, by its position in its reply.
    pub fn shown_writing(self, tab: AgentId) -> Option<usize> {
        if self.selection().step_picked || self.step_view() != StepView::Preview {
            return None;
        }
        FileInWriting::of(&*self.draft(tab)?).map(|file| file.call.index)
    }

    /// What the body of a tab shows, while that tab is on show.
    pub fn step_content(self, tab: AgentId) -> Option<StepContent> {
        if self.selection().tab != tab {
            return None;
        }
        let agent = self.agent(tab)?;
        let view = self.step_view();
        let writing = self.shown_writing(tab);
        let is_about_call = writing.is_none() && matches!(view, StepView::Preview | StepView::Context | StepView::Raw);
        let call = if is_about_call { self.shown_call() } else { None };
        let revision = match call.and_then(|id| self.call(id)) {
            Some(call) => Revision::Call {
                status: self.call_status(call.id()),
                changes: call.changes.len(),
                is_edited: call.edited.is_some(),
                has_result: call.result.is_some(),
            },
            None if view == StepView::Files => Revision::Fixed,
            None => Revision::Agent { draft: self.draft_id(tab), is_live: agent.is_live(), unread: agent.inbox.len() },
        };
        Some(StepContent { view, writing, call, revision })
    }

    /// The time that the timeline's whole width stands for.
    pub fn timeline_length(self) -> u64 {
        let session = self.session(&[Topic::Roster, Topic::Session]);
        session.timeline.length(self.now(), &session.state)
    }

    /// An agent's lane. It is read again with the clock and not at each step, so that all lanes share one scale.
    pub fn lane(self, agent: AgentId) -> Option<Guard<Lane>> {
        self.part(&[Topic::Clock, Topic::Roster, Topic::Session], |session| session.timeline.lane(agent))
    }

    /// Whether an agent is on the critical path.
    pub fn is_critical(self, agent: AgentId) -> bool {
        let session = self.session(&[Topic::Roster]);
        session.timeline.is_critical(agent, &session.state)
    }

    /// When the step that the user picked began, on the timeline's clock.
    pub fn picked_step_time(self) -> Option<u64> {
        let selection = self.selection();
        if !selection.step_picked {
            return None;
        }
        self.lane(selection.tab)?.time_of(selection.step?)
    }
}
