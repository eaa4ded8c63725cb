//! Writes a session as one trajectory, with each sub-agent's inside its parent's.

use super::format::{
    self, AgentInfo, Check, Content, Metrics, Observation, Observed, Reference, Speaker, Step, Trajectory, time,
};
use super::lifecycle::{self, Answered, Life};
use braid_shared::state::{Agent, AgentStatus, Call, Entry, Input, Reply, Source};
use braid_shared::{AgentId, Reason, Record, SessionId, State, Usage};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

/// Writes the session in ATIF v1.8. What ATIF has no field for, such as whether a call failed, is in `extra`.
pub fn write_atif(out: impl Write, id: &SessionId, records: &[Arc<Record>]) -> io::Result<()> {
    let (state, lives) = &lifecycle::fold(records);
    Ok(serde_json::to_writer_pretty(out, &Tree { writer: &Writer { id, state, lives }, agent: &state.main })?)
}

/// An agent's trajectory with its sub-agents'. Each is made only as it is written, so that a session is not held twice.
struct Tree<'a> {
    writer: &'a Writer<'a>,
    agent: &'a Agent,
}

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { writer, agent } = *self;
        let mut own = json!(writer.trajectory(agent));
        drop_nulls(&mut own);
        let mut fields = serializer.serialize_map(None)?;
        own.as_object().into_iter().flatten().try_for_each(|(name, value)| fields.serialize_entry(name, value))?;
        let children = agent.steps.iter().filter_map(|call| Some(Tree { writer, agent: writer.state.agent(*call)? }));
        if let Some(children) = some(children.collect()) {
            fields.serialize_entry("subagent_trajectories", &children)?;
        }
        fields.end()
    }
}

/// A null among a call's arguments is the model's own, so those stay as they are.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|name, value| {
            if !name.ends_with("arguments") && name != "parameters" {
                drop_nulls(value);
            }
            !value.is_null() && (name != "extra" || *value != json!({}))
        }),
        _ => {}
    }
}

struct Writer<'a> {
    id: &'a SessionId,
    state: &'a State,
    lives: &'a HashMap<AgentId, Life>,
}

impl Writer<'_> {
    fn trajectory_id(&self, agent: AgentId) -> Option<String> {
        Some(agent.task().map_or_else(|| self.id.to_string(), |task| format!("{}-{task}", self.id)))
    }

    /// Without those of its sub-agents.
    fn trajectory(&self, agent: &Agent) -> Trajectory {
        let copied = agent.inherited();
        let life = self.lives.get(&agent.id);
        let entries = agent.entries.iter().enumerate().filter_map(|(index, entry)| {
            let mut step = self.step(entry, index < copied)?;
            // No model asked for these, so they are not among the step's `tool_calls`.
            let checks = self.state.checks_after(agent, index).map(|call| self.check(call)).collect();
            step.extra["checks"] = json!(some(checks));
            let added = life.and_then(|life| time((*life.entry_times.get(index)?)?));
            Some(Step { timestamp: step.timestamp.or(added), ..step })
        });
        let members = agent.steps.iter().filter_map(|call| {
            let call = self.state.call(*call)?;
            Some(self.delegation(&format!("Number {} started.", call.request.member? + 1), "member", call, false))
        });
        let steps = entries.chain(members).chain(agent.inbox.iter().map(|input| heard(input, true)));
        let steps: Vec<_> = (1..).zip(steps).map(|(step_id, step)| Step { step_id, ..step }).collect();
        // ATIF's totals are sums over steps, and only a reply's step can have metrics.
        let mut replied = Usage::default();
        for entry in agent.entries.iter().skip(copied) {
            if let Entry::Reply(reply) = entry {
                replied += reply.message.usage;
            }
        }
        let mut final_metrics = totals(replied);
        final_metrics["total_steps"] = steps.len().into();
        let outcome = if let AgentStatus::Ended(outcome) = agent.status { Some(outcome) } else { None };
        let mut extra = json!({ "outcome": outcome, "lifecycle": life.map_or(&[][..], |life| &life.milestones) });
        if agent.id == AgentId::Main {
            final_metrics["extra"] = json!({ "with_subagents": totals(self.state.usage) });
            extra["title"] = json!(self.state.title);
            extra["created_at"] = json!(time(self.state.created_at));
        } else {
            extra["title"] = json!(agent.description);
            extra["continues"] = json!(agent.origin.and_then(|origin| self.trajectory_id(origin.task_id.into())));
        }
        let (name, version) = match &self.state.imported_from {
            Some(other) => (other.to_string(), "unknown"),
            None => ("braid".to_owned(), env!("CARGO_PKG_VERSION")),
        };
        Trajectory {
            schema_version: Some("ATIF-v1.8".into()),
            session_id: Some(self.id.to_string()),
            trajectory_id: self.trajectory_id(agent.id),
            agent: AgentInfo { name, version: Some(version.into()), model_name: unless_empty(&agent.model) },
            steps,
            final_metrics: Some(final_metrics),
            continued_trajectory_ref: None,
            extra,
            subagent_trajectories: None,
        }
    }

    fn step(&self, entry: &Entry, copied: bool) -> Option<Step> {
        let step = match entry {
            Entry::Input(input) => heard(input, false),
            Entry::Reply(reply) => self.reply(reply, copied),
            Entry::Compacted(compacted) => {
                system(&compacted.summary, json!({ "kind": "compaction", "usage": compacted.usage }))
            }
            Entry::Halted(outcome, reason) => {
                system(&Reason::words(reason.as_ref()), json!({ "kind": "halted", "outcome": outcome }))
            }
            Entry::Rewound(rewind) => system(rewind.describe(), json!({ "kind": "rewind" })),
            Entry::UserTask(call) => {
                let call = self.state.call(*call)?;
                match call.request.is_retry() {
                    true => self.delegation("The user retried a sub-agent.", "retry", call, copied),
                    false => self.delegation("The user started sub-agents.", "user_task", call, copied),
                }
            }
        };
        Some(Step { is_copied_context: copied.then_some(true), ..step })
    }

    /// A sub-agent that no model asked for. Only a model's step can have `tool_calls`, so its call is in `extra`.
    fn delegation(&self, message: &str, kind: &str, call: &Call, copied: bool) -> Step {
        let results = vec![Observed { source_call_id: None, ..self.observed(call, copied) }];
        let step = system(message, json!({ "kind": kind, "call": self.tool_call(call) }));
        Step { timestamp: time(call.called_at), observation: Some(Observation { results }), ..step }
    }

    fn check(&self, call: &Call) -> Check {
        Check { call: self.tool_call(call), result: call.result.as_ref().map(|_| self.observed(call, false)) }
    }

    fn reply(&self, reply: &Reply, copied: bool) -> Step {
        let message = &reply.message;
        let calls = || reply.calls.iter().filter_map(|call| self.state.call(*call));
        let answered = calls().filter(|call| call.result.is_some() || call.is_task());
        let results = some(answered.map(|call| self.observed(call, copied)).collect());
        let metrics = Metrics {
            prompt_tokens: Some(message.usage.input),
            completion_tokens: Some(message.usage.output),
            cached_tokens: Some(message.usage.cached),
            cost_usd: dollars(message.usage),
            extra: json!({
                "ttft_ms": message.ttft_ms,
                "duration_ms": message.duration_ms,
                "cache_written_tokens": (message.usage.cache_written > 0).then_some(message.usage.cache_written),
                "estimated": message.usage_estimated.then_some(true),
            }),
        };
        Step {
            timestamp: time(reply.at),
            source: Speaker::Agent,
            model_name: unless_empty(&reply.model),
            reasoning_content: unless_empty(&message.reasoning),
            tool_calls: some(calls().map(|call| self.tool_call(call)).collect()),
            observation: results.map(|results| Observation { results }),
            // A copied step was paid for in the trajectory that it comes from.
            metrics: (!copied).then_some(metrics),
            ..system(&message.text, json!({ "incomplete": message.incomplete.then_some(true) }))
        }
    }

    fn observed(&self, call: &Call, copied: bool) -> Observed {
        let result = call.result.as_ref();
        let reference = Reference { trajectory_id: self.trajectory_id(call.id().into()), ..Reference::default() };
        Observed {
            source_call_id: Some(call.id().to_string()),
            content: result.map(|result| Content::Text(result.result.to_string())),
            subagent_trajectory_ref: (call.is_task() && !copied).then(|| vec![reference]),
            extra: result.map_or(Value::Null, |result| {
                json!({
                    "is_error": result.is_error,
                    "rejected": self.state.is_rejected(call).then_some(true),
                    "outcome": result.outcome,
                    "exit_code": result.exit_code,
                    "ended_at": call.ended_at.and_then(time),
                    "images": some(result.images.clone()),
                    "reason": result.reason,
                    "usage": result.usage,
                    "merge": result.merge,
                    "attempt": result.attempt,
                    "withdrawn": result.withdrawn.then_some(true),
                })
            }),
        }
    }

    fn tool_call(&self, call: &Call) -> format::Call {
        let arguments = &**call.parameters();
        let approvals = call.approvals.iter().filter_map(|id| {
            let asked = self.state.approval(*id)?;
            Some(Answered {
                request: asked.request.clone(),
                asked_at: time(asked.asked_at),
                answer: asked.answer.clone()?,
                answered_at: asked.settled_at.and_then(time),
            })
        });
        format::Call {
            tool_call_id: call.id().to_string(),
            function_name: call.request.tool_name.to_string(),
            arguments: if arguments.is_object() { arguments.clone() } else { json!({}) },
            extra: json!({
                "invalid_arguments": (!arguments.is_object()).then_some(arguments),
                "unedited_arguments": call.edited.as_ref().map(|_| &call.request.parameters),
                "unsandboxed": call.unsandboxed.then_some(true),
                "skipped": call.step.is_none().then_some(true),
                "unfinished": call.result.is_none().then_some(true),
                "background": call.request.background.then_some(true),
                "group": call.request.group,
                "member": call.request.member,
                "check": call.request.checks.as_ref().map(|_| true),
                "by_user": call.request.by_user.then_some(true),
                "continues": call.request.origin.is_some_and(|origin| !origin.retry).then_some(true),
                "approvals": some(approvals.collect()),
                "process_running": self.state.processes.contains_key(&call.id()).then_some(true),
                "process_ended": call.process_ended,
            }),
        }
    }
}

fn heard(input: &Input, unread: bool) -> Step {
    let (source, kind) = match input.source {
        Source::User => (Speaker::User, None),
        Source::Brief => (Speaker::User, Some("brief")),
        Source::Notice => (Speaker::System, Some("notice")),
        Source::Report(_) => (Speaker::System, Some("report")),
    };
    let extra = json!({
        "kind": kind,
        "news": input.news,
        "attachments": some(input.attachments.clone()),
        "unread": unread.then_some(true),
    });
    Step { source, ..system(&input.text, extra) }
}

fn system(message: &str, extra: Value) -> Step {
    Step { message: Some(Content::Text(message.to_owned())), extra, ..Step::default() }
}

fn totals(usage: Usage) -> Value {
    json!({
        "total_prompt_tokens": usage.input,
        "total_completion_tokens": usage.output,
        "total_cached_tokens": usage.cached,
        "total_cost_usd": dollars(usage),
    })
}

fn dollars(usage: Usage) -> Option<f64> {
    usage.micro_usd.map(braid_shared::money::to_dollars)
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn some<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}
