//! The open session: it applies each frame of the stream, then says what changed.

use super::{chat::Chat, timeline::Timeline, trajectory::TrajectoryStore};
use braid_shared::state::{Call, Entry, Reply};
use braid_shared::{AgentId, CallId, Drafts, Event, Frame, Record, State};

/// Something that a view can follow. Each is small, so that an event redraws the same amount in any session.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The page's own state: access, set-up, the open session and the link to it.
    Page,
    /// The list of sessions.
    Sessions,
    /// The open dialog.
    Dialog,
    /// The preview in that dialog.
    Preview,
    /// Which files of that preview are ticked.
    Ticks,
    /// The message about the user's last action.
    Feedback,
    /// The message being written.
    Composer,
    /// The passing of time, while agents work.
    Clock,
    /// The session's title, settings, status and plan.
    Session,
    /// What all agents have used.
    Usage,
    /// The approvals that wait.
    Approvals,
    /// Which sub-agents there are, and the status of any.
    Roster,
    /// The history of files.
    Files,
    /// Which rows the chat has, and the messages that are queued.
    Chat,
    /// Which rewinds there are, and so which rows are in force.
    Rewinds,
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
    /// The main agent's messages, grouped.
    pub chat: Chat,
    /// What each agent did when.
    pub timeline: Timeline,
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
        changed.extend((before != after).then_some(Topic::Selection));
        if before.tab != after.tab {
            changed.extend([Topic::Status(before.tab), Topic::Status(after.tab)]);
        }
    }

    fn record(&mut self, record: &Record, changed: &mut Vec<Topic>) {
        let (status, waiting) = (self.state.status(), self.state.pending_approvals.len());
        let suspended = self.state.suspended.is_some();
        // An interruption is recorded when the session is next opened, which may be days after the work stopped.
        if matches!(record.event, Event::Interrupted(_)) {
            self.interruptions += 1;
        } else {
            self.timeline.advance(record.at, &self.state);
        }
        self.state.apply(record);
        self.trajectories.route(record, &self.state);
        self.chat.group_messages_into_tasks(record, &self.state, changed);
        self.timeline.apply(record, &self.state);

        let agent = record.agent;
        changed.extend([Topic::Agent(agent), Topic::Draft(agent)]);
        changed.extend((status != self.state.status()).then_some(Topic::Session));
        if waiting != self.state.pending_approvals.len() {
            changed.extend([Topic::Approvals, Topic::Roster, Topic::Status(agent)]);
        }
        if suspended != self.state.suspended.is_some() {
            changed.push(Topic::Roster);
            changed.extend(
                self.trajectories.live_agents().flat_map(|id| [Topic::Status(id), Topic::Agent(id), Topic::Draft(id)]),
            );
        }
        let mut touch = |id: CallId| {
            changed.push(Topic::Call(id));
            if self.state.agent(Some(id)).is_some() {
                changed.extend([
                    Topic::Roster,
                    Topic::Status(Some(id)),
                    Topic::Agent(Some(id)),
                    Topic::Draft(Some(id)),
                ]);
            }
        };
        match &record.event {
            Event::ToolCall(call) => {
                touch(call.tool_call_id);
                changed.extend((call.tool_name == braid_shared::WRITE_TODOS).then_some(Topic::Session));
            }
            Event::ToolStarted(started) => touch(started.tool_call_id),
            Event::ToolCallResult(result) => touch(result.tool_call_id),
            Event::ApprovalRequested(request) => touch(request.tool_call_id),
            Event::ApprovalResolved(resolved) => {
                self.state.approval(resolved.approval_id).into_iter().for_each(|it| touch(it.request.tool_call_id));
            }
            Event::FilesChanged(files) => {
                files.tool_call_id.into_iter().for_each(touch);
                changed.push(Topic::Files);
            }
            Event::Undone(_) | Event::Redone(_) => changed.extend([Topic::Files, Topic::Status(agent)]),
            Event::AssistantMessage(_) | Event::Compacted(_) => changed.push(Topic::Usage),
            Event::AgentStarted(_) => changed.extend([Topic::Roster, Topic::Status(agent)]),
            Event::RunStarted | Event::RunFinished(_) => changed.extend([Topic::Session, Topic::Status(agent)]),
            Event::SessionStarted(_)
            | Event::SettingsChanged(_)
            | Event::Renamed(_)
            | Event::Interrupted(_)
            | Event::UserMessage(_) => changed.push(Topic::Session),
            Event::Notice(_) | Event::InboxRead | Event::ModelRetry(_) | Event::ToolCallSkipped(_) => {}
            Event::Rewound(_) => changed.extend([Topic::Rewinds, Topic::Session, Topic::Files, Topic::Status(agent)]),
            Event::ChangeBegun(_) | Event::ChangeEnded => {}
        }
    }

    /// An agent's place among all, where the main agent is 0. Ids are minted in order, so it can be searched for.
    pub fn place_of(&self, id: AgentId) -> usize {
        id.and_then(|id| self.state.sub_agents.binary_search(&id).ok()).map_or(0, |at| at + 1)
    }

    /// The agent in that place, or the last one.
    pub fn agent_at(&self, place: usize) -> AgentId {
        place.min(self.state.sub_agents.len()).checked_sub(1).map(|at| self.state.sub_agents[at])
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

    /// Identifies the reply that an agent is streaming, so that the next is never taken for more of it.
    pub fn draft_id(&self, id: AgentId) -> Option<(usize, Option<u32>, u32)> {
        let agent = self.state.agent(id)?;
        Some((agent.entries.len(), agent.retrying.as_ref().map(|retry| retry.attempt), self.interruptions))
    }
}
