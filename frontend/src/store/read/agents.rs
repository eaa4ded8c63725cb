//! Reading agents and their calls.

use super::{Guard, Store};
use crate::model::card::{Controls, EndingNote, MachineNote};
use crate::model::search::{self, Found, Order, StepSearch};
use crate::model::{DraftId, Status, Tag};
use crate::net::browser;
use crate::store::resources;
use crate::store::{Topic, watch};
use crate::t;
use braid_shared::state::{Agent, Call, Reply};
use braid_shared::{AgentId, CallId, Draft, MAIN, Millis};
use leptos::prelude::untrack;
use std::cell::Ref;

impl Store {
    /// The sub-agents that have a tab, in the order of their calls.
    pub fn sub_agents(self) -> Guard<[CallId]> {
        Ref::map(self.session(&[Topic::Roster]), |session| session.tabs.as_slice())
    }

    /// Where each of some sub-agents stands, for one subscription however many they are.
    pub fn statuses(self, tasks: &[CallId]) -> Vec<(CallId, Status)> {
        let session = self.session(&[Topic::Roster]);
        tasks.iter().map(|&task| (task, session.status(task.into()))).collect()
    }

    /// An agent's position among all, where the main agent is 0. It never changes.
    pub fn position_of(self, agent: AgentId) -> usize {
        self.session(&[]).position_of(agent)
    }

    /// The agent at that position, or the last one.
    pub fn agent_at(self, position: usize) -> AgentId {
        self.session(&[Topic::Roster]).agent_at(position)
    }

    /// Everything recorded about an agent.
    pub fn agent(self, agent: AgentId) -> Option<Guard<Agent>> {
        self.part(&[Topic::Agent(agent), Topic::Status(agent)], |session| session.state.agent(agent))
    }

    /// An agent's name for people.
    pub fn agent_name(self, agent: AgentId) -> String {
        if agent == MAIN {
            return t!("Main").into();
        }
        let session = self.session(&[Topic::Status(agent)]);
        session.state.agent(agent).map(|agent| agent.name().to_owned()).unwrap_or_default()
    }

    /// The same, without a beginning that would make it look like others in a tab or a lane.
    pub fn short_name(self, agent: AgentId) -> String {
        let name = self.agent_name(agent);
        if agent == MAIN { name } else { self.session(&[Topic::ShortNames]).short_names.of(&name) }
    }

    /// Where an agent stands.
    pub fn status(self, agent: AgentId) -> Status {
        self.session(&[Topic::Status(agent)]).status(agent)
    }

    /// Whether an agent is queued or running.
    pub fn is_live(self, agent: AgentId) -> bool {
        self.session(&[Topic::Status(agent)]).state.agent(agent).is_some_and(Agent::is_live)
    }

    /// An agent's status, model and usage, in a line.
    pub fn agent_facts(self, agent: AgentId) -> Option<String> {
        self.session(&[Topic::Agent(agent), Topic::Status(agent)]).agent_facts(agent)
    }

    /// One line on what a sub-agent is doing, or on how it ended.
    pub fn activity(self, agent: AgentId) -> Option<String> {
        let session = self.session(&[Topic::Agent(agent), Topic::Draft(agent)]);
        session.activity(session.state.agent(agent)?)
    }

    /// A sub-agent's steps and time, in a line.
    pub fn progress(self, task: CallId) -> Option<String> {
        self.session(&[Topic::Agent(task.into())]).progress(task, self.now_for(task.into()))
    }

    /// How long an agent has been at work, once it has left the queue.
    pub fn work_time(self, agent: AgentId) -> Option<u64> {
        self.session(&[]).work_time(agent, self.now_for(agent))
    }

    /// Only a running agent's figures change with time, so the others do not subscribe to the clock.
    pub(super) fn now_for(self, agent: AgentId) -> Millis {
        if self.status(agent) == Status::Running { self.now() } else { 0 }
    }

    /// The time, to the second, while agents work or processes run. In a read-only session it stands at the last record.
    pub(super) fn now(self) -> Millis {
        let session = self.session(&[Topic::Clock]);
        if self.is_read_only() { session.state.updated_at } else { browser::now() }
    }

    /// The word that marks a sub-agent's card, such as "retry".
    pub fn tag(self, task: CallId) -> Option<Tag> {
        self.session(&[Topic::Status(task.into()), Topic::Rewinds]).tag(task)
    }

    /// The other machine on which an agent works.
    pub fn machine(self, agent: AgentId) -> Option<MachineNote> {
        self.session(&[Topic::Status(agent)]).machine(agent)
    }

    /// Whether an agent, or one of its sub-agents, has run a command outside the sandbox.
    pub fn has_left_sandbox(self, agent: AgentId) -> bool {
        self.session(&[Topic::Status(agent)]).has_left_sandbox(agent)
    }

    /// The note on a sub-agent's ending, if it needs one.
    pub fn ending_note(self, task: CallId) -> Option<EndingNote> {
        self.session(&[Topic::Status(task.into())]).ending_note(task)
    }

    /// What the user can do with a sub-agent now.
    pub fn controls(self, task: CallId) -> Controls {
        if self.is_read_only() {
            return Controls::default();
        }
        self.session(&[Topic::Status(task.into()), Topic::Rewinds]).controls(task)
    }

    /// What an agent is streaming.
    pub fn draft(self, agent: AgentId) -> Option<Guard<Draft>> {
        self.part(&[Topic::Draft(agent)], |session| session.drafts.of(agent))
    }

    /// Identifies the reply that an agent is streaming.
    pub fn draft_id(self, agent: AgentId) -> Option<DraftId> {
        self.session(&[Topic::Agent(agent)]).draft_id(agent)
    }

    /// A call and what came of it.
    pub fn call(self, id: CallId) -> Option<Guard<Call>> {
        self.part(&[Topic::Call(id)], |session| session.state.call(id))
    }

    /// Where a call stands.
    pub fn call_status(self, id: CallId) -> Status {
        let Some(call) = self.call(id) else { return Status::Queued };
        // An unfinished call pauses when the session or its sub-agent does.
        if call.result.is_none() {
            watch(&[Topic::Session]);
        }
        self.session(&[]).call_status(&call)
    }

    /// What a call acts on, in a short line.
    pub fn subject(self, id: CallId) -> String {
        self.call(id).map(|call| self.session(&[]).subject(&call)).unwrap_or_default()
    }

    /// The words that mark a step, such as "edited".
    pub fn marks(self, id: CallId) -> Vec<Tag> {
        self.call(id).map(|call| self.session(&[]).marks(&call)).unwrap_or_default()
    }

    /// How a call's command ended, or that it has not.
    pub fn command_ending(self, id: CallId) -> String {
        self.call(id).map(|call| self.session(&[]).command_ending(&call)).unwrap_or_default()
    }

    /// The reply that made a call. What it says never changes.
    pub fn reply_of(self, id: CallId) -> Option<Guard<Reply>> {
        self.part(&[], |session| session.reply_of(session.state.call(id)?))
    }

    /// What a search has found by now. While agents work, it looks again with each tick of the clock.
    pub fn find_steps(self, search: &mut StepSearch) -> Found {
        let session = self.session(&[Topic::Clock, Topic::Session, Topic::Processes]);
        let of_server = match search.for_server(&session) {
            Some((query, occasion)) => resources::find_results(query, occasion),
            None => Some(Ok(Vec::new())),
        };
        let completion = of_server.as_ref().map(|answer| answer.as_ref().map(drop).map_err(ToString::to_string));
        Found { hits: search.hits(&session, &of_server.and_then(Result::ok).unwrap_or_default()), completion }
    }

    /// The first `limit` sub-agents whose name or status holds `query`. The passing of time does not sort them anew.
    pub fn find_sub_agents(self, query: &str, order: Order, limit: usize) -> Vec<CallId> {
        search::sub_agents(&self.session(&[Topic::Roster]), query, order, untrack(|| self.now()), limit)
    }
}
