//! The trajectory store: which agent each step belongs to, and which tab and step are on show.

use super::{Status, groups, step};
use braid_shared::state::Call;
use braid_shared::{AgentId, CallId, Event, MAIN, Outcome, Record, State};
use std::collections::HashMap;

/// A live sub-agent on the stack.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct StackFrame {
    /// Its `task` call.
    pub id: CallId,
    /// Whether it has left the queue.
    pub started: bool,
    /// The tab that shows while it is followed. A group's members are not followed.
    tab: Option<AgentId>,
}

impl StackFrame {
    fn agent(&self) -> AgentId {
        AgentId::Task(self.id)
    }
}

/// One agent's steps.
#[derive(Default, PartialEq, Debug)]
pub struct Trajectory {
    /// Its calls, in order.
    pub executions: Vec<CallId>,
    /// The positions of those that failed.
    pub failed: Vec<usize>,
    /// Whether the agent has ended.
    pub completed: bool,
    picked_step: Option<usize>,
}

/// What the trajectory pane shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Selection {
    /// The agent.
    pub tab: AgentId,
    /// The position among its steps, if it has any.
    pub step: Option<usize>,
    /// Whether the user chose the tab. Otherwise it follows the stack.
    pub tab_picked: bool,
    /// Whether the user chose the step. Otherwise it follows the latest.
    pub step_picked: bool,
}

/// Every agent's trajectory, and the user's place in them.
#[derive(PartialEq, Debug)]
pub struct TrajectoryStore {
    /// The live sub-agents, in the order of their `task` calls.
    pub sub_agent_stack: Vec<StackFrame>,
    trajectories: HashMap<AgentId, Trajectory>,
    followed: AgentId,
    picked_tab: Option<AgentId>,
}

impl Default for TrajectoryStore {
    fn default() -> Self {
        let trajectories = HashMap::from([(MAIN, Trajectory::default())]);
        Self { sub_agent_stack: Vec::new(), trajectories, followed: MAIN, picked_tab: None }
    }
}

impl TrajectoryStore {
    /// Turns a record, which `state` already includes, into the store's actions.
    pub fn route(&mut self, record: &Record, state: &State) {
        match &record.event {
            Event::ToolCall(request) => {
                let Some(call) = state.call(request.tool_call_id) else { return };
                // A group's tab shows its members all at once, so it has no steps to move through.
                if request.member.is_some() {
                    self.mark_started(record.agent);
                } else {
                    self.add_tool_execution_to_agent(record.agent, call.id());
                }
                if call.is_task() {
                    let is_in_group = groups::around(state, record.agent).next().is_some();
                    self.create_agent_trajectory(call.id());
                    self.enter_sub_agent(call.id(), (!is_in_group).then(|| state.first_run(call.id().into())));
                }
            }
            Event::AgentStarted(_) | Event::BatchStarted(_) => self.mark_started(record.agent),
            Event::ToolCallResult(result) => {
                let Some(call) = state.call(result.tool_call_id) else { return };
                if call.is_task() {
                    self.exit_sub_agent(call.id());
                    self.complete_agent_trajectory(call.id());
                }
                // A process in the background has an ending of its own.
                let has_failed = result.ending() == Outcome::Failed && call.process_ended.is_none();
                if has_failed && step::refusal(state, call).is_none() {
                    self.mark_failed(call);
                }
            }
            Event::ProcessEnded(ended) if step::process_status(ended) == Status::Failed => {
                if let Some(call) = state.call(ended.tool_call_id) {
                    self.mark_failed(call);
                }
            }
            _ => {}
        }
    }

    fn mark_started(&mut self, agent: AgentId) {
        if let Some(frame) = self.sub_agent_stack.iter_mut().find(|frame| frame.agent() == agent) {
            frame.started = true;
            self.follow();
        }
    }

    fn mark_failed(&mut self, call: &Call) {
        if let Some(trajectory) = self.trajectories.get_mut(&call.agent) {
            trajectory.failed.extend(call.step);
        }
    }

    /// Gives a sub-agent a trajectory, and so a tab.
    pub fn create_agent_trajectory(&mut self, id: CallId) {
        self.trajectories.entry(AgentId::Task(id)).or_default();
    }

    /// Puts a sub-agent on top of the stack. `tab` shows while it is followed; without one it never is.
    pub fn enter_sub_agent(&mut self, id: CallId, tab: Option<AgentId>) {
        self.sub_agent_stack.push(StackFrame { id, started: false, tab });
        self.follow();
    }

    /// Adds a step to the agent of that id. Its frame may be at any depth, since parallel sub-agents interleave.
    pub fn add_tool_execution_to_agent(&mut self, id: AgentId, execution: CallId) {
        let routed = id == MAIN || self.sub_agent_stack.iter().any(|frame| frame.agent() == id);
        if let Some(trajectory) = self.trajectories.get_mut(&id).filter(|_| routed) {
            trajectory.executions.push(execution);
        }
    }

    /// Takes a sub-agent off the stack, at any depth.
    pub fn exit_sub_agent(&mut self, id: CallId) {
        self.sub_agent_stack.retain(|frame| frame.id != id);
        self.follow();
    }

    /// Marks a sub-agent's trajectory as ended.
    pub fn complete_agent_trajectory(&mut self, id: CallId) {
        if let Some(trajectory) = self.trajectories.get_mut(&AgentId::Task(id)) {
            trajectory.completed = true;
        }
    }

    /// Follows the top of the stack, passing over queued sub-agents, which have nothing to show yet.
    fn follow(&mut self) {
        let mut frames = self.sub_agent_stack.iter().filter(|frame| frame.tab.is_some());
        let top = frames.clone().rfind(|frame| frame.started).or(frames.next_back());
        self.followed = top.and_then(|frame| frame.tab).unwrap_or(MAIN);
    }

    /// An agent's trajectory.
    pub fn of(&self, id: AgentId) -> Option<&Trajectory> {
        self.trajectories.get(&id)
    }

    /// The main agent and every sub-agent that has not ended.
    pub fn live_agents(&self) -> impl Iterator<Item = AgentId> {
        std::iter::once(MAIN).chain(self.sub_agent_stack.iter().map(StackFrame::agent))
    }

    /// The tab and step on show.
    pub fn selection(&self) -> Selection {
        let tab = self.picked_tab.unwrap_or(self.followed);
        let (steps, picked) = self.of(tab).map_or((0, None), |it| (it.executions.len(), it.picked_step));
        let step = steps.checked_sub(1).map(|last| picked.unwrap_or(last));
        Selection { tab, step, tab_picked: self.picked_tab.is_some(), step_picked: picked.is_some() }
    }

    /// Shows a tab, and one of its steps if given, until [`Self::jump_to_live`]. An unknown tab changes nothing.
    pub fn pick(&mut self, tab: AgentId, step: Option<usize>) {
        if let Some(trajectory) = self.trajectories.get_mut(&tab) {
            // The bar of a reply that is still awaited leads to a step that does not exist yet.
            let last = trajectory.executions.len().checked_sub(1);
            trajectory.picked_step = step.min(last).or(trajectory.picked_step);
            self.picked_tab = Some(tab);
        }
    }

    /// Forgets what the user picked.
    pub fn jump_to_live(&mut self) {
        self.picked_tab = None;
        self.trajectories.values_mut().for_each(|trajectory| trajectory.picked_step = None);
    }
}
