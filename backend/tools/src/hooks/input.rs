//! What a hook is told, with the names and shapes that Claude Code's hooks expect.

use super::{HookEvent, Site};
use crate::tool_names::aliases;
use crate::{Output, SKILL};
use braid_shared::{BASH, CallId, Mode};
use serde_json::{Value, json};

/// What hooks are run for.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Occasion<'a> {
    /// A call is about to be ruled on.
    BeforeTool { call: CallId, tool: &'a str, arguments: &'a Value },
    /// A call has run.
    AfterTool { call: CallId, tool: &'a str, arguments: &'a Value, output: &'a Output },
    /// The user sends this message.
    Prompt(&'a str),
    /// An agent has answered. It `was_held` if a hook has kept it at work since the user last wrote.
    End { answer: &'a str, was_held: bool },
}

impl<'a> Occasion<'a> {
    /// Its event, and the name that a matcher is held against.
    pub(super) fn subject(self, site: &Site<'a>) -> (HookEvent, &'a str) {
        match (self, site.agent_type) {
            (Self::BeforeTool { tool, .. }, _) => (HookEvent::PreToolUse, tool),
            (Self::AfterTool { tool, output, .. }, _) if output.is_error => (HookEvent::PostToolUseFailure, tool),
            (Self::AfterTool { tool, .. }, _) => (HookEvent::PostToolUse, tool),
            (Self::Prompt(_), _) => (HookEvent::UserPromptSubmit, ""),
            (Self::End { .. }, Some(kind)) => (HookEvent::SubagentStop, kind),
            (Self::End { .. }, None) => (HookEvent::Stop, ""),
        }
    }

    pub(super) async fn input(self, site: &Site<'a>) -> Value {
        let mode = match site.mode {
            Mode::Ask => "default",
            Mode::Sandbox => "acceptEdits",
            Mode::ReadOnly | Mode::Plan => "plan",
            Mode::Full => "bypassPermissions",
        };
        let mut input = json!({
            "hook_event_name": self.subject(site).0,
            "session_id": site.session,
            // Braid has no transcript in Claude Code's format, and many hooks open this path without looking.
            "transcript_path": "/dev/null",
            "cwd": site.workspace.root().to_string_lossy(),
            "permission_mode": mode,
        });
        if let Some(kind) = site.agent_type {
            (input["agent_id"], input["agent_type"]) = (site.actor.agent.to_string().into(), kind.into());
        }
        match self {
            Self::BeforeTool { call, tool, arguments } | Self::AfterTool { call, tool, arguments, .. } => {
                input["tool_name"] = aliases(tool).first().copied().unwrap_or(tool).into();
                input["tool_use_id"] = call.to_string().into();
                input["tool_input"] = tool_input(tool, arguments.clone(), site).await;
            }
            Self::Prompt(text) => input["prompt"] = text.into(),
            Self::End { answer, was_held } => {
                (input["last_assistant_message"], input["stop_hook_active"]) = (answer.into(), was_held.into());
            }
        }
        match self {
            Self::AfterTool { output, .. } if output.is_error => input["error"] = output.text.as_str().into(),
            Self::AfterTool { tool: BASH, output, .. } => {
                input["tool_response"] = json!({ "stdout": output.text, "stderr": "", "interrupted": false });
            }
            Self::AfterTool { output, .. } => {
                input["tool_response"] = json!({ "success": true, "result": output.text });
                if let Some(path) = input["tool_input"].get("file_path").cloned() {
                    input["tool_response"]["filePath"] = path;
                }
            }
            _ => {}
        }
        input
    }
}

async fn tool_input(tool: &str, mut arguments: Value, site: &Site<'_>) -> Value {
    if aliases(tool).is_empty() {
        return arguments;
    }
    // A guard must see where a path really leads, however the model spelt it.
    for key in ["file_path", "path"] {
        if let Some(given) = arguments[key].as_str() {
            let path = site.workspace.resolve(given).await.unwrap_or_else(|_| given.into());
            arguments[key] = site.workspace.root().join(path).to_string_lossy().into();
        }
    }
    match (tool, arguments["timeout"].as_u64()) {
        (BASH, Some(seconds)) => arguments["timeout"] = seconds.saturating_mul(1000).into(),
        (SKILL, _) if arguments["name"].is_string() => arguments["skill"] = arguments["name"].clone(),
        _ => {}
    }
    arguments
}

/// Braid's arguments for a hook's `updatedInput`, which is an object.
pub(super) fn arguments_from(tool: &str, mut input: Value) -> Value {
    match (tool, input["timeout"].as_u64(), input.as_object_mut()) {
        (BASH, Some(millis), Some(fields)) => _ = fields.insert("timeout".into(), millis.div_ceil(1000).into()),
        (SKILL, _, Some(fields)) if fields.contains_key("name") => _ = fields.remove("skill"),
        _ => {}
    }
    input
}
