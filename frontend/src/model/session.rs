//! The open session: it applies each frame of the stream, then says what changed.

use super::{changed_files::ChangedFiles, short_names::ShortNames};
use super::{chat::Chat, format, groups, timeline::Timeline, trajectory::TrajectoryStore};
use crate::t;
use braid_shared::state::{Call, Entry, Reply};
use braid_shared::{AgentId, CallId, Drafts, Event, Frame, Record, State, Usage, money};
use std::collections::HashSet;

/// A part of the state that the store's accessors subscribe to.
///
/// Each is small, so that an event redraws the same amount in any session.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The page's own state: access, set-up, the open session and the state of its stream.
    Page,
    /// The list of sessions.
    Sessions,
    /// Which of them are unread, and whether the browser notifies.
    News,
    /// The git branch, and the folders in the picker.
    Projects,
    /// The open dialog.
    Dialog,
    /// The preview in that dialog, and which of its files are ticked.
    Review,
    /// The message about the user's last action.
    Feedback,
    /// The message being written.
    Composer,
    /// The models that can be chosen.
    Offers,
    /// The passing of time, while agents work or processes run.
    Clock,
    /// The session's title, settings, status and plan.
    Session,
    /// What all agents have used.
    Usage,
    /// The approvals that wait.
    Approvals,
    /// What the user has allowed for the session and its project.
    Grants,
    /// Which commands run in the background.
    Processes,
    /// The log of the one whose step is on show.
    Log,
    /// Which sub-agents there are, and the status of any.
    Roster,
    /// How their names are shortened.
    ShortNames,
    /// The history of files.
    Files,
    /// What the Changes view is to show.
    Changes,
    /// The comments on lines that have not been sent.
    Comments,
    /// Which rows the chat has, and the messages that are queued.
    Chat,
    /// Which rewinds there are, and so which rows are in force.
    Rewinds,
    /// What the pane beside the chat shows.
    SideView,
    /// The tab and step on show.
    Selection,
    /// One row of the chat.
    Row(usize),
    /// An agent's status, and whether its tab is on show.
    Status(AgentId),
    /// Anything recorded about an agent.
    Agent(AgentId),
    /// What an agent is streaming.
    Draft(AgentId),
    /// One call.
    Call(CallId),
    /// Something fetched on demand, by the hash of its request.
    Resource(u64),
}

impl Topic {
    /// Every topic that concerns an agent.
    fn all_of(agent: AgentId) -> [Self; 4] {
        [Self::Roster, Self::Status(agent), Self::Agent(agent), Self::Draft(agent)]
    }

    /// Whether it names a part of one session, and so means nothing in the next.
    pub fn is_part(self) -> bool {
        use Topic::*;
        matches!(self, Row(_) | Status(_) | Agent(_) | Draft(_) | Call(_) | Resource(_))
    }
}

/// Everything that the page derives from one session's stream.
#[derive(Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct Session {
    /// The fold of its records.
    pub state: State,
    /// What is still streaming.
    pub drafts: Drafts,
    /// Each agent's steps, and which are on show.
    pub trajectories: TrajectoryStore,
    /// The sub-agents that have a tab and a lane, in the order of their calls. A group's members have neither.
    pub tabs: Vec<CallId>,
    /// The main agent's messages, grouped.
    pub chat: Chat,
    /// What each agent did when.
    pub timeline: Timeline,
    /// The sub-agents' names, for tabs and lanes.
    pub short_names: ShortNames,
    /// How many files have changed.
    pub changed_files: ChangedFiles,
    /// The agents for which a provider has left out usage.
    estimated: HashSet<AgentId>,
    /// The agents that have run a command outside the sandbox, or whose sub-agents have.
    unsandboxed: HashSet<AgentId>,
    interruptions: u32,
}

impl Session {
    /// Applies a frame, and adds what it changed to `changed`. A record that was applied before changes nothing.
    pub fn apply(&mut self, frame: &Frame, changed: &mut Vec<Topic>) {
        match frame {
            Frame::Record(record) if record.seq <= self.state.seq => return,
            Frame::Record(record) => self.select(changed, |session, changed| session.record(record, changed)),
            Frame::Delta(delta) => changed.push(Topic::Draft(delta.agent)),
            Frame::CaughtUp => changed.extend(self.trajectories.live_agents().map(Topic::Draft)),
        }
        self.drafts.apply(frame);
    }

    /// Makes a change that may move the tab or step on show, and reports that too if it does.
    pub fn select(&mut self, changed: &mut Vec<Topic>, change: impl FnOnce(&mut Self, &mut Vec<Topic>)) {
        let before = self.trajectories.selection();
        change(self, changed);
        let after = self.trajectories.selection();
        if before != after {
            changed.push(Topic::Selection);
        }
        if before.tab != after.tab {
            changed.extend([before.tab, after.tab].map(|tab| Topic::Status(self.state.shown_under(tab))));
        }
    }

    fn record(&mut self, record: &Record, changed: &mut Vec<Topic>) {
        let status_before = self.state.status();
        let waiting_before = self.state.pending_approvals.len();
        let was_suspended = self.state.suspended.is_some();

        self.fold(record, changed);

        self.changed_by_event(record, changed);
        changed.extend(groups::around(&self.state, record.agent).map(Topic::Status));
        if status_before != self.state.status() {
            changed.push(Topic::Session);
        }
        if waiting_before != self.state.pending_approvals.len() {
            changed.extend([Topic::Approvals, Topic::Roster, Topic::Status(record.agent)]);
        }
        // A run that starts ends every agent's pause.
        if was_suspended != self.state.suspended.is_some()
            || matches!(record.event, Event::RunStarted | Event::WorkResumed)
        {
            changed.extend(self.trajectories.live_agents().flat_map(Topic::all_of));
        }
    }

    fn fold(&mut self, record: &Record, changed: &mut Vec<Topic>) {
        // An interruption is recorded when the session is next opened, which may be days after the work stopped.
        if matches!(record.event, Event::Interrupted(_)) {
            self.interruptions += 1;
        } else {
            self.timeline.advance(record.at, &self.state);
        }
        if matches!(&record.event, Event::AssistantMessage(message) if message.usage_estimated) {
            self.estimated.insert(record.agent);
        }
        self.state.apply(record);
        if matches!(&record.event, Event::ToolStarted(started) if started.unsandboxed) {
            for agent in self.state.lineage(record.agent) {
                self.unsandboxed.insert(self.state.first_run(agent.id));
                changed.push(Topic::Status(agent.id));
            }
        }
        self.trajectories.route(record, &self.state);
        self.chat.group_messages_into_tasks(record, &self.state, changed);
        self.timeline.apply(record, &self.state);
        self.changed_files.catch_up(&self.state);
        if let Event::ToolCall(call) = &record.event
            && let Some(sub_agent) = self.state.agent(call.tool_call_id)
            && self.state.shown_under(sub_agent.id) == sub_agent.id
        {
            self.tabs.push(call.tool_call_id);
            if self.short_names.add(sub_agent.name()) {
                changed.push(Topic::ShortNames);
            }
        }
    }

    fn changed_by_event(&self, record: &Record, changed: &mut Vec<Topic>) {
        let agent = record.agent;
        changed.extend([Topic::Agent(agent), Topic::Draft(agent)]);
        match &record.event {
            Event::ToolCall(call) => {
                self.call_changed(call.tool_call_id, changed);
                if call.tool_name == braid_shared::WRITE_TODOS {
                    changed.push(Topic::Session);
                }
            }
            Event::ToolStarted(started) => self.call_changed(started.tool_call_id, changed),
            Event::ToolCallResult(result) => self.call_changed(result.tool_call_id, changed),
            Event::ApprovalRequested(request) => self.call_changed(request.tool_call_id, changed),
            Event::ApprovalResolved(resolved) => {
                if let Some(approval) = self.state.approval(resolved.approval_id) {
                    self.call_changed(approval.request.tool_call_id, changed);
                }
                if resolved.answer.for_session || resolved.answer.for_project {
                    changed.push(Topic::Grants);
                }
            }
            Event::GrantRevoked(_) => changed.push(Topic::Grants),
            Event::ProcessRunning(running) => changed.extend([Topic::Processes, Topic::Call(running.tool_call_id)]),
            Event::ProcessEnded(ended) => changed.extend([Topic::Processes, Topic::Call(ended.tool_call_id)]),
            Event::FilesChanged(files) => {
                if let Some(call) = files.tool_call_id {
                    self.call_changed(call, changed);
                }
                changed.push(Topic::Files);
            }
            Event::Undone(_) | Event::Redone(_) => changed.extend([Topic::Files, Topic::Status(agent)]),
            Event::AssistantMessage(_) | Event::Compacted(_) | Event::UsageReported(_) => changed.push(Topic::Usage),
            Event::AgentStarted(_) | Event::Placed(_) => changed.extend([Topic::Roster, Topic::Status(agent)]),
            Event::AgentPaused(_) | Event::AgentResumed => {
                changed.extend([Topic::Session, Topic::Roster, Topic::Status(agent)]);
            }
            Event::RunStarted | Event::WorkResumed | Event::RunFinished(_) => {
                changed.extend([Topic::Session, Topic::Status(agent)])
            }
            Event::SessionStarted(_)
            | Event::SettingsChanged(_)
            | Event::Renamed(_)
            | Event::Interrupted(_)
            | Event::UserMessage(_) => changed.push(Topic::Session),
            Event::MessageWithdrawn(_) => {}
            Event::Notice(_) | Event::InboxRead | Event::ModelRetry(_) | Event::ToolCallSkipped(_) => {}
            Event::Rewound(_) => changed.extend([Topic::Rewinds, Topic::Session, Topic::Files, Topic::Status(agent)]),
            Event::Reverted(_) => changed.push(Topic::Files),
            Event::ConflictResolved(_) => changed.extend([Topic::Roster, Topic::Status(agent)]),
            Event::CommentsSent(_) => changed.push(Topic::Comments),
            Event::BatchStarted(_)
            | Event::BatchPaused
            | Event::BatchResumed
            | Event::BatchRetried(_)
            | Event::BatchMoved(_) => {
                changed.extend([Topic::Roster, Topic::Status(agent)]);
            }
            Event::AttemptKept(_) => changed.push(Topic::Status(agent)),
            Event::ChangeBegun(_) | Event::ChangeEnded => {}
        }
    }

    /// A change to a `task` call is also one to its sub-agent.
    fn call_changed(&self, id: CallId, changed: &mut Vec<Topic>) {
        changed.push(Topic::Call(id));
        if self.state.agent(id).is_some() {
            changed.extend(Topic::all_of(AgentId::Task(id)));
            changed.push(Topic::Status(self.state.first_run(id.into())));
        }
    }

    /// Whether some of an agent's usage is Braid's estimate.
    pub fn is_usage_estimated(&self, id: AgentId) -> bool {
        self.estimated.contains(&id)
    }

    /// Whether an agent, or one of its sub-agents, has run a command outside the sandbox.
    pub fn has_left_sandbox(&self, id: AgentId) -> bool {
        self.unsandboxed.contains(&id)
    }

    /// The tokens, cache hits and cost of all agents.
    pub fn total_usage(&self) -> String {
        format::mark_estimate(format::usage(&self.state.usage), !self.estimated.is_empty())
    }

    /// What all agents have cost, beside the budget where the two can be compared. Without a price it is in tokens.
    pub fn cost(&self) -> String {
        let state = &self.state;
        // The budget limits one run, so it only stands beside a total that is all of this run's.
        let limit = state.settings.budget.without_zeros().micro_usd.filter(|_| state.usage == state.run_usage);
        let figures = match (state.usage.micro_usd.map(money::display), limit.map(money::display)) {
            (Some(cost), Some(budget)) => t!("{cost} of {budget}", cost, budget),
            (Some(cost), None) => cost,
            (None, _) => format::usage(&Usage { cached: 0, ..state.usage }),
        };
        format::mark_estimate(figures, !self.estimated.is_empty())
    }

    /// The position of an agent's tab, where the main agent is 0. A member has its group's.
    pub fn position_of(&self, id: AgentId) -> usize {
        // Ids are minted in order, so the list is sorted.
        let index = self.state.shown_under(id).task().and_then(|task| self.tabs.binary_search(&task).ok());
        index.map_or(0, |index| index + 1)
    }

    /// The agent at that position, or the last one.
    pub fn agent_at(&self, position: usize) -> AgentId {
        match position.min(self.tabs.len()) {
            0 => AgentId::Main,
            position => AgentId::Task(self.tabs[position - 1]),
        }
    }

    /// The call on show in the trajectory pane.
    pub fn shown_call(&self) -> Option<&Call> {
        let selection = self.trajectories.selection();
        self.state.call(*self.trajectories.of(selection.tab)?.executions.get(selection.step?)?)
    }

    /// The reply that made a call.
    pub fn reply_of(&self, call: &Call) -> Option<&Reply> {
        match self.state.agent(call.agent)?.entries.get(call.entry)? {
            Entry::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// Identifies the reply that an agent is streaming.
    pub fn draft_id(&self, id: AgentId) -> Option<DraftId> {
        let agent = self.state.agent(id)?;
        Some(DraftId {
            entries: agent.entries.len(),
            attempt: agent.retrying.as_ref().map(|retry| retry.attempt),
            is_paused: agent.pause.is_some(),
            interruptions: self.interruptions,
        })
    }
}

/// Differs from one streamed reply to the next, so that a new reply is never taken for more of the last.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DraftId {
    entries: usize,
    attempt: Option<u32>,
    is_paused: bool,
    interruptions: u32,
}
