//! The supervisor's rules, without anything running.

use super::Decision::{End, Resume, Start, Stop, Suspend};
use super::*;
use braid_shared::event::{AgentPaused, AssistantMessage, RunFinished, ToolCall, ToolStarted};
use braid_shared::{Budget, Event, MAIN, Outcome, Record, Settings, TASK, Usage};
use serde_json::json;

const fn task(number: u32) -> AgentId {
    AgentId::Task(CallId(number))
}

struct Story {
    state: State,
    phase: Phase,
    endings: BTreeMap<AgentId, EndCause>,
}

impl Story {
    /// A run whose main agent has put this many sub-agents in the queue.
    fn with_tasks(count: u32) -> Self {
        let mut story = Self { state: State::default(), phase: Phase::Working, endings: BTreeMap::new() };
        story.add(MAIN, Event::RunStarted);
        story.delegate(MAIN, count);
        story
    }

    fn add(&mut self, agent: AgentId, event: Event) {
        let record = Record { seq: self.state.seq + 1, at: 0, agent, more: false, event };
        assert_eq!(self.state.apply(&record), None);
    }

    fn reply(&mut self, agent: AgentId) {
        let usage = Usage { output: 10, ..Usage::default() };
        self.add(agent, Event::AssistantMessage(AssistantMessage { usage, ..AssistantMessage::default() }));
    }

    fn delegate(&mut self, parent: AgentId, count: u32) {
        self.reply(parent);
        for tool_call_id in self.state.next_call_ids().take(count as usize) {
            self.add(parent, Event::ToolCall(ToolCall::new(tool_call_id, TASK, json!({}))));
            self.add(parent, Event::ToolStarted(ToolStarted { tool_call_id, unsandboxed: false }));
        }
    }

    fn finish(&mut self, number: u32) {
        let call = self.state.call(CallId(number)).unwrap().clone();
        self.add(call.agent, Event::ToolCallResult(call.request.result("", false)));
        self.endings.remove(&task(number));
    }

    fn pause(&mut self, agent: AgentId, reason: &Reason) {
        self.add(agent, Event::AgentPaused(AgentPaused { reason: reason.clone() }));
    }

    fn set_budget(&mut self, tokens: u64) {
        let budget = Budget { tokens: Some(tokens), micro_usd: None };
        self.add(MAIN, Event::SettingsChanged(Settings { budget, ..Settings::default() }));
    }

    /// What is decided while these agents are busy, with room for two sub-agents.
    fn next(&self, busy: &[AgentId]) -> Vec<Decision> {
        let busy = &busy.iter().copied().collect();
        decide(&Situation { state: &self.state, phase: self.phase, busy, endings: &self.endings, max_parallel: 2 })
    }
}

#[test]
fn sub_agents_start_in_order_as_room_frees_and_the_parent_goes_on_after_the_last() {
    let mut story = Story::with_tasks(3);
    assert_eq!(story.next(&[]), [Start(task(1)), Start(task(2))]);
    assert_eq!(story.next(&[task(1), task(2)]), []);
    story.finish(2);
    assert_eq!(story.next(&[task(1)]), [Start(task(3))]);
    story.finish(1);
    story.finish(3);
    assert_eq!(story.next(&[]), [Start(MAIN)]);
}

#[test]
fn a_task_waits_until_its_parent_puts_it_in_the_queue() {
    let mut story = Story::with_tasks(0);
    story.add(MAIN, Event::ToolCall(ToolCall { background: true, ..ToolCall::new(CallId(1), TASK, json!({})) }));
    assert_eq!((story.next(&[MAIN]), story.next(&[])), (vec![], vec![Start(MAIN)]));
}

#[test]
fn a_parent_that_waits_leaves_its_room_to_its_own_sub_agents() {
    let mut story = Story::with_tasks(2);
    story.delegate(task(1), 2);
    assert_eq!(story.next(&[task(2)]), [Start(task(3))]);
}

#[test]
fn an_outage_holds_the_queue_and_suspends_the_run_unless_a_reply_gets_through() {
    let (mut story, outage) = (
        Story::with_tasks(3),
        Reason::Provider { fault: braid_shared::api::ProviderFault::Failing, detail: "503".into() },
    );
    story.pause(task(1), &outage);
    assert_eq!(story.next(&[task(2)]), []);
    story.reply(task(2));
    assert_eq!(story.next(&[task(2)]), [Resume(task(1))]);

    story.pause(task(1), &outage);
    story.pause(task(2), &outage);
    assert_eq!(story.next(&[]), [Suspend(outage.clone())]);
    story.add(MAIN, Event::RunFinished(RunFinished::new(Outcome::Paused, Some(outage))));
    assert_eq!((story.next(&[]), starts_run(&story.state, Cause::Message(AgentId::Main))), (vec![], true));
    story.add(MAIN, Event::RunStarted);
    assert_eq!(story.next(&[]), [Start(task(1)), Start(task(2))]);
}

#[test]
fn raising_the_budget_resumes_those_that_it_paused() {
    let mut story = Story::with_tasks(2);
    story.set_budget(10);
    story.pause(task(1), &story.state.exhausted_budget().unwrap());
    assert_eq!(story.next(&[task(2)]), []);
    story.set_budget(11);
    assert_eq!(story.next(&[task(2)]), [Resume(task(1))]);
}

#[test]
fn an_agent_ends_after_those_below_it() {
    let mut story = Story::with_tasks(1);
    story.delegate(task(1), 1);
    story.endings.insert(task(1), EndCause::Stopped);
    assert_eq!(story.next(&[task(2)]), [Stop(task(2))]);
    story.endings.insert(task(2), EndCause::Stopped);
    assert_eq!((story.next(&[task(2)]), story.next(&[])), (vec![], vec![End(task(2), EndCause::Stopped)]));
    story.finish(2);
    assert_eq!(story.next(&[]), [End(task(1), EndCause::Stopped)]);
}

#[test]
fn stopping_all_starts_nothing_and_a_shutdown_ends_nothing() {
    let mut story = Story::with_tasks(1);
    story.phase = Phase::Stopping;
    assert_eq!(story.next(&[]), [Stop(MAIN), Stop(task(1))]);
    story.phase = Phase::Halted;
    assert_eq!((story.next(&[task(1)]), story.next(&[])), (vec![], vec![Suspend(Reason::Shutdown)]));
}
