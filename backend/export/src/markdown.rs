//! Writes a session as a Markdown document: the conversation, then a section for each sub-agent.

use crate::escape::{fenced, inline, quoted};
use braid_shared::event::{AttemptWork, GroupKind};
use braid_shared::group::Group;
use braid_shared::state::{Agent, AgentStatus, Call, CallStatus, Entry, Input, Reply, Source};
use braid_shared::{CallId, Outcome, Reason, State, Text, Usage, money};
use serde_json::Value;

const EDITED: &str = "edited by the user";
const REJECTED: &str = "rejected by the user";

/// Gives `put` the whole session, with every call and result in full. Each piece is a whole block.
pub fn markdown(state: &State, put: &mut dyn FnMut(&str)) {
    put(&format!("# {}\n", inline(if state.title.is_empty() { "Untitled session" } else { &state.title })));
    let mut page = Page { state, put };
    let started = crate::timestamp(state.created_at).map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string());
    let imported = state.imported_from.as_ref().map(|agent| format!("imported from {agent}"));
    page.facts([started, Some(state.main.model.to_string()), spent(state.usage), imported]);
    page.agent(&state.main);
    for agent in state.sub_agents.iter().filter_map(|id| state.agent(*id)) {
        page.add(format!("## {}", page.label(agent.id.task())));
        let origin = agent.origin.map(|origin| {
            format!("{} {}", if origin.retry { "another attempt of" } else { "continues" }, origin.task_id)
        });
        let undone = agent.undone.map(|_| "its changes to files were undone".to_owned());
        let place =
            agent.member.zip(agent.parent.task()).map(|(index, group)| format!("number {} of {group}", index + 1));
        page.facts([
            Some(status(agent.status).into()),
            place,
            Some(agent.model.to_string()),
            spent(agent.group.as_ref().map_or(agent.usage, |group| group.usage)),
            origin,
            undone,
        ]);
        page.agent(agent);
    }
}

struct Page<'a> {
    state: &'a State,
    put: &'a mut dyn FnMut(&str),
}

impl Page<'_> {
    fn add(&mut self, block: String) {
        (self.put)(&format!("\n{block}\n"));
    }

    fn facts(&mut self, facts: impl IntoIterator<Item = Option<String>>) {
        let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        self.add(inline(&facts.join(" · ")));
    }

    fn speech(&mut self, speaker: &str, text: &str) {
        self.add(format!("**{speaker}**"));
        if !text.trim().is_empty() {
            self.add(quoted(text));
        }
    }

    fn label(&self, id: Option<CallId>) -> String {
        let named = id.zip(self.state.agent(id));
        let Some((id, agent)) = named else { return String::new() };
        let kind = match agent.group.as_ref().map(|group| group.kind) {
            Some(GroupKind::Batch) => "Batch",
            Some(GroupKind::Attempts) => "Attempts",
            None => "Sub-agent",
        };
        format!("{kind} {id}: {}", inline(agent.name()))
    }

    fn agent(&mut self, agent: &Agent) {
        for (index, entry) in agent.entries.iter().enumerate().skip(agent.inherited()) {
            match entry {
                Entry::Input(input) => self.input(input, ""),
                Entry::Reply(reply) => self.reply(reply),
                Entry::Compacted(compacted) => self.speech("Summary of the context so far", &compacted.summary),
                Entry::UserTask(id) => self.users_task(*id),
                Entry::Rewound(rewind) => self.add(format!("**{}**", rewind.describe())),
                Entry::Halted(outcome, why) => {
                    self.speech(&format!("Run {}", status(AgentStatus::Ended(*outcome))), &Reason::words(why.as_ref()))
                }
            }
            let state = self.state;
            state.checks_after(agent, index).for_each(|check| self.call(check));
        }
        agent.inbox.iter().for_each(|input| self.input(input, " (not read)"));
        match agent.group.as_deref() {
            Some(group) if group.kind == GroupKind::Batch => self.items(group),
            Some(group) => self.attempts(agent, group),
            None => {}
        }
        let changes = self.state.net_changes(agent.changes.iter().copied());
        if !changes.is_empty() {
            let files: Vec<_> = changes.iter().map(|change| inline(&change.path)).collect();
            self.add(format!("Files changed: {}", files.join(", ")));
        }
    }

    fn users_task(&mut self, id: CallId) {
        let is_retry = self.state.call(id).is_some_and(|call| call.request.is_retry());
        let how = if is_retry { "Retried" } else { "Started" };
        self.add(format!("**{how} by the user** as {}", self.label(Some(id))));
    }

    fn table<const N: usize>(&mut self, header: [&str; N], rows: Vec<[String; N]>) {
        let mut lines = vec![format!("| {} |", header.join(" | ")), format!("|{}", "---|".repeat(N))];
        lines.extend(rows.into_iter().map(|cells| format!("| {} |", cells.map(|cell| inline(&cell)).join(" | "))));
        self.add(lines.join("\n"));
    }

    fn items(&mut self, group: &Group) {
        let Some(batch) = &group.batch else { return };
        let row = |(item, member): (&Text, &Option<CallId>)| {
            let Some((call, agent)) = member.and_then(|id| self.state.call(id).zip(self.state.agent(id))) else {
                return [item.to_string(), String::new(), "not started".into(), String::new()];
            };
            let result = call.result.as_ref().map(|result| match &result.reason {
                Some(reason) => reason.to_string(),
                None => result.result.to_string(),
            });
            [item.to_string(), call.id().to_string(), status(agent.status).into(), result.unwrap_or_default()]
        };
        let rows = batch.items.iter().zip(&group.members).map(row).collect();
        self.table(["Item", "Sub-agent", "Status", "Result"], rows);
    }

    fn attempts(&mut self, agent: &Agent, group: &Group) {
        let row = |id: CallId| {
            let (attempt, work) = (self.state.agent(id)?, self.state.attempt_work(id));
            let kept = if group.kept == Some(id) { ", kept" } else { "" };
            Some([
                id.to_string(),
                attempt.model.to_string(),
                format!("{}{kept}", status(attempt.status)),
                work.map(check).unwrap_or_default(),
                work.map(|work| format!("+{} −{}", work.added, work.removed)).unwrap_or_default(),
            ])
        };
        let rows = agent.id.task().into_iter().flat_map(|id| self.state.attempts_of(id)).filter_map(row).collect();
        self.table(["Sub-agent", "Model", "Status", "Check", "Lines"], rows);
    }

    fn input(&mut self, input: &Input, note: &str) {
        let speaker = match input.source {
            Source::User => "User".to_owned(),
            Source::Brief => "Brief".to_owned(),
            Source::Notice => "Notice".to_owned(),
            Source::Report(id) => format!("Report of sub-agent {id}"),
        };
        self.speech(&(speaker + note), &input.text);
        for file in &input.attachments {
            self.add(format!("Attached: {} ({} bytes)", inline(&file.name), file.size));
        }
    }

    fn reply(&mut self, reply: &Reply) {
        let message = &reply.message;
        if !message.reasoning.is_empty() {
            self.speech("Reasoning", &message.reasoning);
        }
        if !message.text.is_empty() {
            self.speech(if message.incomplete { "Assistant (cut short)" } else { "Assistant" }, &message.text);
        }
        let state = self.state;
        for call in reply.calls.iter().filter_map(|id| state.call(*id)).filter(|call| call.step.is_some()) {
            match state.agent(call.id()) {
                Some(agent) => self.task(call, agent),
                None => self.call(call),
            }
        }
    }

    fn task(&mut self, call: &Call, agent: &Agent) {
        // The report of one that ran in the background is shown where its parent read it.
        let report = call.result.as_ref().filter(|_| !call.request.background).map(|result| result.result.text());
        let ending = if self.state.is_rejected(call) { REJECTED } else { status(agent.status) };
        let marks = in_brackets([call.edited.as_ref().map(|_| EDITED), Some(ending)]);
        self.speech(&(self.label(agent.id.task()) + &marks), &report.unwrap_or_default());
    }

    fn call(&mut self, call: &Call) {
        let ending = match self.state.call_status(call) {
            _ if self.state.is_rejected(call) => Some(REJECTED),
            CallStatus::Ended(Outcome::Completed) => None,
            CallStatus::Ended(Outcome::Cancelled) => Some("cancelled"),
            CallStatus::Ended(Outcome::Failed) => Some("failed"),
            _ => Some("unfinished"),
        };
        let in_background = call.process_ended.is_some() || self.state.processes.contains_key(&call.id());
        let marks = [
            call.request.checks.as_ref().map(|_| "the check"),
            call.edited.as_ref().map(|_| EDITED),
            call.unsandboxed.then_some("outside the sandbox"),
            in_background.then_some("in the background"),
            ending,
        ];
        self.add(format!("**Tool: {}{}**", inline(&call.request.tool_name), in_brackets(marks)));
        match &**call.parameters() {
            Value::Object(arguments) => arguments.iter().for_each(|(name, value)| self.argument(name, value)),
            other => self.argument("arguments", other),
        }
        if let Some(result) = call.result.as_ref().filter(|result| !result.result.is_empty()) {
            self.add(fenced("text", &result.result.text()));
        }
    }

    fn argument(&mut self, name: &str, value: &Value) {
        let (name, text) = (inline(name), value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned));
        let separated = if text.contains(['\n', '\r']) {
            format!("\n\n{}", fenced("", &text))
        } else {
            format!(" {}", inline(&text))
        };
        self.add(format!("*{name}*:{separated}"));
    }
}

fn check(work: &AttemptWork) -> String {
    let verdict = work.check.as_ref().map(|check| match check.exit_code {
        Some(0) => "passed",
        Some(_) => "failed",
        None => "unfinished",
    });
    verdict.unwrap_or_default().into()
}

fn in_brackets<'a>(marks: impl IntoIterator<Item = Option<&'a str>>) -> String {
    let marks: Vec<&str> = marks.into_iter().flatten().collect();
    if marks.is_empty() { String::new() } else { format!(" ({})", marks.join(", ")) }
}

fn status(status: AgentStatus) -> &'static str {
    match status {
        AgentStatus::Idle | AgentStatus::Queued => "queued",
        AgentStatus::Running => "unfinished",
        AgentStatus::Ended(Outcome::Completed) => "completed",
        AgentStatus::Ended(Outcome::Failed) => "failed",
        AgentStatus::Ended(Outcome::Cancelled) => "cancelled",
        AgentStatus::Ended(Outcome::Paused) => "paused",
    }
}

fn spent(usage: Usage) -> Option<String> {
    let cost = usage.micro_usd.map(|micros| format!(", USD {:.4}", money::to_dollars(micros))).unwrap_or_default();
    (usage != Usage::default()).then(|| format!("{} tokens in, {} out{cost}", usage.input, usage.output))
}
