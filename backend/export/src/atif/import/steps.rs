//! One agent's steps, as records.

use super::totals::{metrics_of, unaccounted, usage};
use super::{Error, Importer, MAX_DEPTH, Scope, model_name};
use crate::atif::format::{Check, Speaker, Step, Trajectory, millis, plain, typed};
use crate::atif::lifecycle::Milestone;
use crate::atif::pairing::{Action, actions};
use braid_shared::event::{AgentStarted, AssistantMessage, Compacted, Notice, RunFinished, UserMessage};
use braid_shared::{AgentId, Attachment, Event, MAIN, Millis, Outcome, Usage};

/// Where one agent stands while its steps are read.
struct Progress {
    agent: AgentId,
    /// The time of its latest record.
    clock: Millis,
    /// When its last call ended.
    calls_ended: Millis,
    model: String,
    /// Whether its last step was a reply without calls.
    has_answered: bool,
    used: Usage,
}

impl Progress {
    fn move_to(&mut self, time: Option<&str>) {
        self.clock = millis(time).unwrap_or(0).max(self.clock);
    }
}

impl Importer {
    /// Gives the time at which it ended, as do the functions that it calls.
    pub(super) fn trajectory(
        &mut self,
        agent: AgentId,
        trajectory: Trajectory,
        start: Millis,
    ) -> Result<Millis, Error> {
        if self.scopes.len() > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let embedded = trajectory.subagent_trajectories.unwrap_or_default();
        let indexes = (0..).zip(&embedded).filter_map(|(index, child)| Some((child.trajectory_id.clone()?, index)));
        self.scopes.push(Scope { indexes: indexes.collect(), trajectories: embedded.into_iter().map(Some).collect() });

        let default_model = model_name(trajectory.agent.model_name.as_deref().unwrap_or_default());
        let (model, used_before) = (default_model.to_owned(), self.used);
        let mut progress =
            Progress { agent, clock: start, calls_ended: start, model, has_answered: false, used: Usage::default() };
        let milestones: Vec<Milestone> =
            typed(&trajectory.extra["lifecycle"]).filter(|_| self.is_braids).unwrap_or_default();
        let mut milestones = milestones.into_iter().peekable();
        if !self.is_braids {
            self.start_agent(&progress);
        }
        for (index, mut step) in trajectory.steps.into_iter().enumerate() {
            // A sub-agent's steps have their ids already, since its first ones have been taken out.
            let id = step.step_id.max(index + 1);
            while let Some(milestone) = milestones.next_if(|milestone| milestone.after_step < id) {
                self.add_milestone(&mut progress, milestone);
            }
            if self.is_braids {
                progress.move_to(step.timestamp.as_deref());
            } else {
                self.infer_milestones(&mut progress, &step, default_model);
            }
            self.add_step(&mut progress, &mut step)?;
        }
        milestones.for_each(|milestone| self.add_milestone(&mut progress, milestone));

        let left = self.scopes.last_mut().map(|scope| std::mem::take(&mut scope.trajectories)).unwrap_or_default();
        let unmentioned = left.into_iter().flatten().map(|child| (Action::default(), vec![child])).collect();
        let end = self.make_calls(agent, unmentioned, false, progress.clock)?.max(progress.calls_ended);
        self.scopes.pop();
        if let Some(next) = trajectory.continued_trajectory_ref {
            self.notice(agent, progress.clock, format!("This trajectory goes on in another file: {next}"));
        }
        let totals = trajectory.final_metrics.filter(|_| !self.is_braids).unwrap_or_default();
        let rest = unaccounted(&totals, progress.used, used_before, self.used);
        if rest != Usage::default() {
            self.used += rest;
            self.push(agent, progress.clock, Event::UsageReported(rest));
        }
        Ok(end)
    }

    pub(super) fn notice(&mut self, agent: AgentId, at: Millis, text: String) {
        if !text.is_empty() {
            self.push(agent, at, Event::Notice(Notice { text: text.into(), news: None }));
            self.push(agent, at, Event::InboxRead);
        }
    }

    fn start_agent(&mut self, progress: &Progress) {
        let model = progress.model.as_str().into();
        let started = AgentStarted { model, instructions: None, isolated: false, surroundings: None };
        self.push(progress.agent, progress.clock, Event::AgentStarted(started));
    }

    fn add_milestone(&mut self, progress: &mut Progress, milestone: Milestone) {
        progress.move_to(milestone.timestamp.as_deref());
        if let Some(event) = milestone.kind.event(progress.agent) {
            self.push(progress.agent, progress.clock, event);
        }
    }

    /// Another agent's run ends with its answer, and the next begins with the user's message.
    fn infer_milestones(&mut self, progress: &mut Progress, step: &Step, default_model: &str) {
        let answered_at = progress.clock;
        progress.move_to(step.timestamp.as_deref());
        if progress.has_answered && progress.agent == MAIN && step.source == Speaker::User {
            self.push(MAIN, answered_at, Event::RunFinished(RunFinished::new(Outcome::Completed, None)));
            self.push(MAIN, progress.clock, Event::RunStarted);
        }
        let model = step.model_name.as_deref().map_or(default_model, model_name);
        if step.source == Speaker::Agent && model != progress.model {
            progress.model = model.to_owned();
            self.start_agent(progress);
        }
    }

    fn add_step(&mut self, progress: &mut Progress, step: &mut Step) -> Result<(), Error> {
        let (agent, at, mut actions) = (progress.agent, progress.clock, actions(step));
        progress.has_answered = step.source == Speaker::Agent && actions.is_empty();
        let kind = step.extra["kind"].as_str().filter(|_| self.is_braids);
        let is_delegation = matches!(kind, Some("retry" | "user_task" | "member"));
        let is_read = step.extra["unread"] != true;
        match (step.source, kind) {
            (Speaker::Agent, _) => {
                let reply = reply(step);
                progress.used += reply.usage;
                self.used += reply.usage;
                self.push(agent, at, Event::AssistantMessage(reply));
            }
            _ if is_delegation => actions.iter_mut().take(1).for_each(|task| task.call = typed(&step.extra["call"])),
            (_, Some("compaction")) => {
                let (summary, usage) = (plain(step.message.as_ref()).into(), typed(&step.extra["usage"]));
                self.push(
                    agent,
                    at,
                    Event::Compacted(Compacted { summary, kept_from: 0, usage: usage.unwrap_or_default() }),
                );
            }
            // The end of the run brings the one, and the result of the call puts the other in the inbox.
            (_, Some("halted")) => {}
            (_, Some("report")) if !is_read => {}
            (_, Some("report")) => self.push(agent, at, Event::InboxRead),
            _ => {
                if let Some(input) = input(step) {
                    let events = [input].into_iter().chain(is_read.then_some(Event::InboxRead));
                    events.for_each(|event| self.push(agent, at, event));
                }
            }
        }
        let end = self.add_actions(agent, actions, step.source == Speaker::Agent || is_delegation, at)?;
        let checks: Vec<Check> = typed(&step.extra["checks"]).filter(|_| self.is_braids).unwrap_or_default();
        let checks = checks.into_iter().map(|it| Action { call: Some(it.call), results: Vec::from_iter(it.result) });
        let checked = self.add_actions(agent, checks.collect(), true, at)?;
        progress.calls_ended = progress.calls_ended.max(end).max(checked);
        Ok(())
    }
}

/// The content of an upload is not in the file, so it is only named.
fn input(step: &Step) -> Option<Event> {
    let mut text = plain(step.message.as_ref());
    if step.source == Speaker::System {
        let news = typed(&step.extra["news"]);
        return (!text.is_empty()).then(|| Event::Notice(Notice { text: text.into(), news }));
    }
    let attachments: Vec<Attachment> = typed(&step.extra["attachments"]).unwrap_or_default();
    text.extend(attachments.iter().map(|file| format!("\n[file: {}]", file.name)));
    Some(Event::UserMessage(UserMessage { text: text.into(), ..UserMessage::default() }))
}

fn reply(step: &Step) -> AssistantMessage {
    let metrics = metrics_of(step);
    let timing = |name| metrics.and_then(|metrics| typed(&metrics.extra[name])).unwrap_or(0);
    AssistantMessage {
        text: plain(step.message.as_ref()).into(),
        reasoning: step.reasoning_content.as_deref().unwrap_or_default().into(),
        usage: metrics.map(usage).unwrap_or_default(),
        usage_estimated: metrics.is_some_and(|metrics| metrics.extra["estimated"] == true),
        ttft_ms: timing("ttft_ms"),
        duration_ms: timing("duration_ms"),
        incomplete: step.extra["incomplete"] == true,
        ..AssistantMessage::default()
    }
}
