//! What each agent was doing when, on a clock that only runs while the session does.

use super::request;
use crate::t;
use braid_shared::state::{AgentStatus, SessionStatus};
use braid_shared::{AgentId, Event, MAIN, Millis, Record, State};
use std::collections::HashMap;

/// A lane is drawn in this many parts.
pub const SCALE: u64 = 1000;

/// The narrowest bar, in parts. It bounds the bars of a lane, however many steps the agent took.
const MIN_BAR: u64 = 6;

/// What an agent spends time on.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Activity {
    /// Its model is replying.
    Model,
    /// One of its tools is running.
    Tool,
    /// It waits for the user's approval.
    Waiting,
    /// It waits for its turn under `max_parallel`.
    Queued,
}

impl Activity {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Model, Self::Tool, Self::Waiting, Self::Queued];

    /// One word for it, which is also its class in the style sheets.
    pub fn name(self) -> &'static str {
        ["model", "tool", "waiting", "queued"][self as usize]
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Model => t!("model"),
            Self::Tool => t!("tool"),
            Self::Waiting => t!("waiting for you"),
            Self::Queued => t!("queued"),
        }
    }
}

/// A stretch of one activity: in milliseconds in a lane, and in parts of [`SCALE`] from [`Lane::bars`].
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Span {
    /// What the agent did.
    pub activity: Activity,
    /// The step that it belongs or leads to.
    pub step: usize,
    /// When it began.
    pub start: u64,
    /// When it ended, or `u64::MAX`.
    pub end: u64,
}

/// One agent's time.
#[derive(Default, PartialEq, Debug)]
pub struct Lane {
    spans: Vec<Span>,
    running_steps: Vec<usize>,
    awaited_tasks: usize,
    /// Whether it was the last that its parent waited for.
    held_up_parent: bool,
    /// How long it worked before it last stood still, and since when it has been at work again.
    worked: u64,
    working_since: Option<u64>,
}

/// Every agent's time.
#[derive(Default, PartialEq, Debug)]
pub struct Timeline {
    lanes: HashMap<AgentId, Lane>,
    clock: u64,
}

impl Timeline {
    /// The clock's reading at the time `now`.
    pub fn length(&self, now: Millis, state: &State) -> u64 {
        let running = state.status() == SessionStatus::Running;
        self.clock + if running { now.saturating_sub(state.updated_at) } else { 0 }
    }

    /// Moves the clock on to the time of the next record, which `state` does not include yet.
    pub fn advance(&mut self, to: Millis, state: &State) {
        self.clock = self.length(to, state);
    }

    /// Follows a record, which `state` already includes.
    pub fn apply(&mut self, record: &Record, state: &State) {
        let call = match &record.event {
            Event::ToolCall(request) => state.call(request.tool_call_id),
            Event::ToolCallResult(result) => state.call(result.tool_call_id),
            _ => None,
        };
        if let Some(call) = call {
            let (lane, ended) = (self.lanes.entry(call.agent).or_default(), call.result.is_some());
            match (call.is_task(), ended) {
                (false, false) => lane.running_steps.extend(call.step),
                (false, true) => lane.running_steps.retain(|step| Some(*step) != call.step),
                (true, _) if call.request.background => {}
                (true, false) => lane.awaited_tasks += 1,
                (true, true) => {
                    lane.awaited_tasks = lane.awaited_tasks.saturating_sub(1);
                    let last = lane.awaited_tasks == 0 && lane.running_steps.is_empty();
                    self.lanes.entry(AgentId::Task(call.id())).or_default().held_up_parent = last;
                }
            }
            if call.is_task() {
                self.update(AgentId::Task(call.id()), state);
            }
        }
        self.update(record.agent, state);
        // A run that starts ends every agent's pause.
        if matches!(record.event, Event::RunStarted | Event::WorkResumed) {
            for task in &state.live_sub_agents {
                self.update(AgentId::Task(*task), state);
            }
        }
    }

    fn update(&mut self, id: AgentId, state: &State) {
        let Some(agent) = state.agent(id) else { return };
        let lane = self.lanes.entry(state.first_run(id)).or_default();
        let is_held = agent.group.as_ref().is_some_and(|group| group.paused && group.live.is_empty());
        let asking = request::blocking(state).find(|it| it.agent == id);
        let asking = asking.and_then(|it| state.call(it.request.tool_call_id)?.step);
        let now = match (agent.status, asking, lane.running_steps.first()) {
            _ if is_held || agent.pause.is_some() => None,
            (AgentStatus::Queued, ..) => Some((Activity::Queued, 0)),
            (AgentStatus::Idle | AgentStatus::Ended(_), ..) => None,
            (_, Some(step), _) => Some((Activity::Waiting, step)),
            // A group is one bar, however many members it has.
            _ if agent.group.is_some() => Some((Activity::Tool, 0)),
            (_, _, Some(step)) => Some((Activity::Tool, *step)),
            _ => (lane.awaited_tasks == 0).then_some((Activity::Model, agent.steps.len())),
        };
        lane.worked = lane.work_time(self.clock);
        let is_working = agent.status == AgentStatus::Running && agent.pause.is_none() && asking.is_none() && !is_held;
        lane.working_since = is_working.then_some(self.clock);
        let open = lane.spans.last_mut().filter(|span| span.end == u64::MAX);
        if open.as_ref().map(|span| (span.activity, span.step)) != now {
            if let Some(span) = open {
                span.end = self.clock;
            }
            lane.spans.extend(now.map(|(activity, step)| Span { activity, step, start: self.clock, end: u64::MAX }));
        }
    }

    /// An agent's lane.
    pub fn lane(&self, id: AgentId) -> Option<&Lane> {
        self.lanes.get(&id)
    }

    /// Whether an agent is on the critical path: it, and each ancestor, was the last that its parent waited for.
    pub fn is_critical(&self, id: AgentId, state: &State) -> bool {
        let held_up = |id| self.lane(id).is_some_and(|lane| lane.held_up_parent);
        !state.sub_agents.is_empty() && state.lineage(id).all(|agent| agent.id == MAIN || held_up(agent.id))
    }
}

/// Where a time is drawn, in parts of [`SCALE`], when the whole width stands for `length`.
pub fn position(time: u64, length: u64) -> u64 {
    time.min(length).saturating_mul(SCALE - MIN_BAR) / length.max(1)
}

impl Lane {
    /// How long the agent has worked when the clock reads `clock`. Time in the queue, in a pause or spent waiting for
    /// the user does not count.
    pub fn work_time(&self, clock: u64) -> u64 {
        self.worked + self.working_since.map_or(0, |since| clock.saturating_sub(since))
    }

    /// The bars to draw when the whole width stands for `length`. Tools come last, so that a short one is on top.
    pub fn bars(&self, length: u64) -> Vec<Span> {
        let position = |time| position(time, length);
        let (mut bars, mut tools, mut rest) = (Vec::new(), Vec::new(), &self.spans[..]);
        while let Some(first) = rest.first() {
            let start = position(first.start);
            // Spans that begin within one bar's width are drawn as two at most: a tool, and the last of them.
            let (cluster, later) = rest.split_at(rest.partition_point(|span| position(span.start) < start + MIN_BAR));
            let bar = |span: &Span| Span { start, end: position(span.end).max(start + MIN_BAR), ..*span };
            let (last, earlier) = cluster.split_last().unwrap_or((first, &[]));
            if last.activity == Activity::Tool {
                tools.push(bar(last));
            } else {
                bars.push(bar(last));
            }
            tools.extend(earlier.iter().take(4).find(|span| span.activity == Activity::Tool).map(bar));
            rest = later;
        }
        bars.append(&mut tools);
        bars
    }

    /// When a step's call began, on the timeline's clock.
    pub fn time_of(&self, step: usize) -> Option<u64> {
        let from = self.spans.partition_point(|span| span.step < step);
        let own = self.spans[from..].iter().take(4).find(|span| span.step == step && span.activity == Activity::Tool);
        own.map(|span| span.start).or(self.spans.get(from).or(self.spans.last()).map(|span| span.end))
    }
}
