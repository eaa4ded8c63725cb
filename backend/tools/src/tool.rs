//! What a tool is, what it is given and what it gives back.

use crate::Processes;
use async_trait::async_trait;
use braid_shared::{Attachment, Mode};
use braid_workspace::{Actor, Question, Workspace};
use futures_util::future::BoxFuture;
use serde_json::Value;
use std::{path::PathBuf, sync::Arc};
use tokio_util::sync::CancellationToken;

/// Something that a model can call. [`tool`](crate::tool()) makes one from a function.
#[async_trait]
pub trait Tool: Send + Sync {
    /// The name that the model calls it by: at most 64 letters, digits, `_` and `-`.
    fn name(&self) -> &str;

    /// What the model is told about it.
    fn description(&self) -> &str;

    /// The JSON Schema of its arguments. See [`schema`](crate::schema).
    fn parameters(&self) -> Value;

    /// Checks the arguments and says what the call would do, without doing it. It must be cheap.
    fn intent(&self, _arguments: &Value, _cx: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::Custom)
    }

    /// What a call acts on, where that decides what the user is asked. It must be cheap.
    fn target(&self, _arguments: &Value) -> Target {
        Target::default()
    }

    /// What the user is shown when the call needs approval.
    async fn preview(&self, arguments: &Value, _cx: &Context) -> Result<Preview, ToolError> {
        Ok(Preview::text(format!("{arguments:#}")))
    }

    /// Runs a call whose [`Intent`] was allowed. It returns promptly once [`Context::cancel`] fires.
    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError>;
}

/// What a call would do. From this alone the engine allows it, asks the user, or refuses it.
/// Paths may be as the model gave them, since the engine resolves them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Intent {
    /// It changes nothing.
    Read {
        /// The one file that it reads, so that calls on that file keep their order.
        path: Option<PathBuf>,
    },
    /// It changes one file.
    Write {
        /// The file.
        path: PathBuf,
        /// Whether changing it could widen an agent's rights. The engine adds the paths that it protects itself.
        protected: bool,
    },
    /// It runs a shell command.
    Command {
        /// Whether the command asks for the network.
        network: bool,
        /// Whether it would run outside the sandbox.
        unsandboxed: bool,
    },
    /// It requests a web page.
    Fetch {
        /// The host, in lower case and without a port. The grant that allows it is `host:` followed by this.
        host: String,
    },
    /// It calls a tool of an MCP server.
    Mcp {
        /// The server's name.
        server: String,
    },
    /// It runs code of the program that embeds Braid.
    Custom,
}

/// What a call acts on, beyond its [`Intent`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Target {
    /// The shell text of a command. With it, the user can allow that kind of command alone.
    pub script: Option<String>,
    /// A file or folder that it reads. If that is hidden, the user is asked to open it.
    pub reads: Option<PathBuf>,
    /// For a tool of an MCP server: whether the server says that it changes nothing.
    pub declared_read_only: bool,
}

/// Answers a running command's question. A no comes with what the model is told of it.
pub type AskUser = Arc<dyn Fn(Question) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// What the user is asked to approve.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Preview {
    /// The exact command or address, or the change as a unified diff.
    pub detail: String,
    /// Whether `detail` is a diff.
    pub is_diff: bool,
}

impl Preview {
    /// A preview that is not a diff.
    pub fn text(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), is_diff: false }
    }
}

/// The surroundings of one call.
#[derive(Clone)]
pub struct Context {
    /// The files that the agent works on.
    pub workspace: Workspace,
    /// Who calls.
    pub actor: Actor,
    /// The session's mode.
    pub mode: Mode,
    /// Fires when the agent is stopped.
    pub cancel: CancellationToken,
    /// Shows output to the user while the call runs.
    pub output: Arc<dyn Fn(&str) + Send + Sync>,
    /// The longest result that reaches the model whole.
    pub max_result_bytes: usize,
    /// What the user has allowed for the session, such as `host:example.com`.
    pub grants: Vec<braid_shared::Grant>,
    /// Answers the questions of the call's command, even after the call has ended.
    pub ask: AskUser,
    /// The session's background processes. There are none outside a session.
    pub processes: Option<Arc<dyn Processes>>,
}

impl Context {
    /// Runs `work`, dropping it if the agent is stopped first.
    pub async fn cancellable<T>(&self, work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
        self.cancel.run_until_cancelled(work).await.unwrap_or(Err(ToolError::Cancelled))
    }
}

/// What a call gives back.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Output {
    /// What the model is told.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// A command's exit status.
    pub exit_code: Option<i32>,
    /// Images for the model, already stored.
    pub images: Vec<Attachment>,
    /// The tokens that it used of the session's model, and any fee on top of their price.
    pub usage: Option<braid_shared::Usage>,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Why a call has no output. The model is told the message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    /// The arguments do not fit the schema.
    #[error("Invalid arguments: {0}. Correct them and call again.")]
    Arguments(String),
    /// The tool could not do its work.
    #[error("{0}")]
    Failed(String),
    /// The agent was stopped.
    #[error("Stopped by the user.")]
    Cancelled,
}

impl ToolError {
    /// A failure with this message.
    pub fn failed(message: impl std::fmt::Display) -> Self {
        Self::Failed(message.to_string())
    }
}
