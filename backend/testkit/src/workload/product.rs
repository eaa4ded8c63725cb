//! How each product that a workload can drive names its tools and their arguments.

use crate::{Step, bash, call, task, write};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Codex's longest wait for a command, after which it answers that the command is still running.
const CODEX_COMMAND_MS: u32 = 30_000;
/// Longer than any run.
const CODEX_AGENT_MS: u32 = 600_000;

/// The products whose tools a [`Workload`](crate::Workload) can call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    /// Braid.
    #[default]
    Braid,
    /// OpenAI's Codex.
    Codex,
    /// LangChain's deepagents.
    Deepagents,
    /// DeepSeek's harness.
    Dsh,
    /// The Agentic AI Foundation's goose.
    Goose,
    /// opencode.
    Opencode,
}

impl Product {
    pub(super) fn delegate(self, label: &str, brief: &str) -> Step {
        match self {
            Self::Braid => task(label, brief),
            Self::Codex => call("multi_agent_v1::spawn_agent", json!({"message": brief})),
            Self::Deepagents => call("task", json!({"description": brief, "subagent_type": "general-purpose"})),
            Self::Dsh => call("subagent", json!({"description": label, "prompt": brief, "run_in_background": false})),
            Self::Goose => call("delegate", json!({"instructions": brief})),
            Self::Opencode => call("task", json!({"description": label, "prompt": brief, "subagent_type": "general"})),
        }
    }

    /// A call of its tool for writing a file, if it has one.
    pub(super) fn write(self, path: &str, content: &str) -> Option<Step> {
        match self {
            Self::Braid | Self::Deepagents => Some(write(path, content)),
            Self::Codex => None,
            Self::Dsh => Some(call("write", json!({"file_path": path, "content": content}))),
            Self::Goose => Some(call("write", json!({"path": path, "content": content}))),
            Self::Opencode => Some(call("write", json!({"filePath": path, "content": content}))),
        }
    }

    /// A call of its tool for reading a file, if it has one.
    pub(super) fn read(self, path: &str) -> Option<Step> {
        match self {
            Self::Braid | Self::Deepagents => Some(call("read_file", json!({"file_path": path}))),
            Self::Codex | Self::Goose => None,
            Self::Dsh => Some(call("read", json!({"file_path": path}))),
            Self::Opencode => Some(call("read", json!({"filePath": path}))),
        }
    }

    pub(super) fn run(self, command: &str) -> Step {
        match self {
            Self::Braid => bash(command),
            Self::Codex => call("exec_command", json!({"cmd": command, "yield_time_ms": CODEX_COMMAND_MS})),
            Self::Deepagents => call("execute", json!({"command": command})),
            Self::Dsh | Self::Opencode => call("bash", json!({"command": command, "description": "Take a step"})),
            Self::Goose => call("shell", json!({"command": command})),
        }
    }
}

/// Codex answers `spawn_agent` at once with an id, so its main agent needs one more reply to collect the answers.
pub(super) fn wait_for_codex_agents(spawned: &[&str]) -> Result<Step, String> {
    spawned.iter().try_fold(Step::default(), |step, result| {
        let agent: Value = serde_json::from_str(result).map_err(|_| format!("a worker did not start: {result}"))?;
        let arguments = json!({"targets": [agent["agent_id"]], "timeout_ms": CODEX_AGENT_MS});
        Ok(step.call("multi_agent_v1::wait_agent", arguments))
    })
}
