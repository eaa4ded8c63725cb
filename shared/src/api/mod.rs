//! The bodies of HTTP requests and answers. Each names its route; `…` stands for `/api/sessions/{id}`.

mod attempts;
mod batch;
mod changes;
mod compose;
mod conflicts;
mod previews;
mod projects;
mod provider;
mod results;
mod rewind;
mod sandbox;
mod trust;

pub use attempts::{AttemptsStarted, DEFAULT_ATTEMPTS, Keep, MAX_ATTEMPTS, StartAttempts};
pub use batch::{RetryItems, RowsFormat, RunningBatch, StartBatch};
pub use changes::{
    ChangedFile, Changes, Comment, CommitPreview, Committed, DIFF_PAGE_ROWS, DiffPage, DiffRow, FileStatus,
    FileToCommit, MakeCommit, Opaque, Revert, RevertRecord, RowKind, Scope, SendComments,
};
pub use compose::{Compact, Completion, CompletionKind, SettingsCheck, SettingsProblem, Withdraw};
pub use conflicts::{ConflictFile, ConflictKind, Conflicts, MAX_MARKED_BYTES, Resolve, Unresolve};
pub use previews::{
    DocumentPart, Draw, Drawing, Drawn, FileFacts, FindFiles, FoundFiles, MAX_DRAWING_BYTES, MAX_DRAWINGS,
    MAX_FOUND_FILES, Notation, Unreadable, document_path,
};
pub use projects::{Checkout, Folders, MAX_FOLDERS};
pub use provider::{ProviderFault, ProviderProblem};
pub use results::{CallResult, FoundResults, MAX_SEARCH_HITS};
pub use rewind::{
    Authorship, Blame, Conflict, Retried, Retry, RetryFrom, RetryPreview, Review, Rewind, Undo, UndoPlan,
};
pub use sandbox::{GrantScope, Granted, OpenPort, OpenedPort, ProcessLog};
pub use trust::TrustRequest;

use crate::state::SessionStatus;
use crate::{Attachment, Budget, CallId, Effort, FileChange, Hash, Mode, SessionId, Settings, Text, Usage, is_default};
use serde_json::Value;

/// Changes whenever a page and a server of different builds could misunderstand each other.
pub const API_VERSION: u32 = 2;

/// The most bytes that one uploaded file may have.
pub const MAX_UPLOAD_BYTES: u64 = 512 * 1024 * 1024;

/// The most bytes of text that one message may have.
pub const MAX_MESSAGE_BYTES: usize = 1024 * 1024;

/// The largest image that is read, to be scaled down for a model.
pub const MAX_IMAGE_BYTES: u64 = 32 << 20;

/// The model name of the scripted demo.
pub const DEMO_MODEL: &str = "demo/scripted";

wire! {
    /// `GET /api/health`, which needs no token.
    pub struct Health {
        /// The server's release.
        pub version: Text,
        /// Its [`API_VERSION`].
        pub api_version: u32,
    }

    /// Every error, as `application/problem+json`.
    pub struct Problem {
        /// The name of the HTTP status.
        pub title: Text,
        /// The HTTP status.
        pub status: u16,
        /// What went wrong, and what to do about it.
        pub detail: Text,
        /// From the routes below `/api/provider`: the same as a code, unless the fault is in a config file.
        #[serde(default, skip_serializing_if = "is_default")]
        pub provider: Option<ProviderProblem>,
    }

    /// `POST /api/sessions` and `PATCH …`. What is absent keeps its default or current value.
    #[derive(Default)]
    #[serde(default)]
    pub struct SessionOptions {
        /// The title.
        pub title: Option<Text>,
        /// The model, as `provider/name`. [`DEMO_MODEL`] brings its own scratch workspace.
        pub model: Option<Text>,
        /// How much models reason.
        pub effort: Option<Effort>,
        /// The mode.
        pub mode: Option<Mode>,
        /// The budget of each run.
        pub budget: Option<Budget>,
        /// The workspace, which is fixed once the session has a message.
        pub workspace: Option<Text>,
    }

    /// The answer to `POST /api/sessions` and `POST …/fork`.
    pub struct Created {
        /// The new session.
        pub id: SessionId,
    }

    /// One item of `GET /api/sessions?q=TEXT&limit=N`, which lists the most recent first.
    pub struct SessionSummary {
        /// The session.
        pub id: SessionId,
        /// Its title.
        pub title: Text,
        /// When it last changed, in milliseconds since the Unix epoch.
        pub updated_at: u64,
        /// Where it stands.
        pub status: SessionStatus,
        /// The folder that it works in. Empty if it was imported or cannot be opened.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workspace: Text,
        /// Its main agent's model.
        #[serde(default, skip_serializing_if = "is_default")]
        pub model: Text,
        /// When its run ended, or else when the newest request that still waits was made. Absent if neither is so.
        #[serde(default, skip_serializing_if = "is_default")]
        pub news_at: u64,
        /// How many approvals wait for an answer.
        #[serde(default, skip_serializing_if = "is_default")]
        pub waiting: usize,
        /// Why it cannot be opened, if it is damaged or newer.
        #[serde(default, skip_serializing_if = "is_default")]
        pub problem: Text,
    }

    /// `POST …/messages`.
    #[derive(Default)]
    pub struct SendMessage {
        /// What to say. `/name arguments` stands for the command or skill of that name, if there is one.
        pub text: Text,
        /// The sub-agent to say it to, if not the main agent.
        #[serde(default)]
        pub sub_agent_task_id: Option<CallId>,
        /// Answers of `POST …/uploads?name=NAME`, whose body is a file's bytes.
        #[serde(default)]
        pub attachments: Vec<Attachment>,
    }

    /// `POST …/stop`.
    #[derive(Default)]
    pub struct Stop {
        /// The sub-agent to stop, if not every agent.
        #[serde(default)]
        pub sub_agent_task_id: Option<CallId>,
    }

    /// `POST …/fork`.
    pub struct Fork {
        /// The `seq` of a user's message to the main agent. The new session has everything before it.
        pub before_seq: u64,
    }

    /// `GET …/context?seq=SEQ`: what the model was sent when it gave the reply in that record.
    pub struct Context {
        /// The model.
        pub model: Text,
        /// What the call used.
        pub usage: Usage,
        /// The request's body, in the provider's own format, with image data left out.
        pub request: Value,
    }

    /// `GET …/diff?before=HASH&after=HASH`. An absent hash stands for an empty file.
    pub struct Diff {
        /// A unified diff without the file header. Empty if either side is not text.
        pub unified: Text,
        /// Lines added.
        pub added: usize,
        /// Lines removed.
        pub removed: usize,
        /// Whether either side is not text.
        pub binary: bool,
    }

    /// `POST /api/highlight`.
    pub struct Highlight {
        /// A language's name or a file's extension.
        pub language: Text,
        /// The code.
        pub code: Text,
    }

    /// The answer to [`Highlight`].
    pub struct Highlighted {
        /// For each line, pairs of a length in UTF-8 bytes and an index into [`TOKEN_KINDS`]. Later lines may be missing.
        pub lines: Vec<Vec<u32>>,
    }

    /// `GET /api/setup?workspace=DIR`: what the server has to offer, there or in its default workspace.
    pub struct Setup {
        /// What a new session starts with. The model is empty until one is configured.
        pub defaults: Settings,
        /// The message that starts the demo.
        pub demo_prompt: Text,
        /// The providers that can be chosen.
        pub providers: Vec<Provider>,
        /// Why commands cannot be sandboxed on this machine, if they cannot.
        pub sandbox_problem: Option<Text>,
        /// What the workspace's own config asks for and does not get until `POST /api/trust`.
        pub untrusted: Vec<Text>,
        /// The same, as codes.
        #[serde(default)]
        pub trust_requests: Vec<TrustRequest>,
        /// The types of sub-agent.
        pub agents: Vec<Found>,
        /// The skills.
        pub skills: Vec<Found>,
        /// The MCP servers.
        pub mcp_servers: Vec<Found>,
        /// The files of instructions in the workspace, above it and in the user's home.
        #[serde(default)]
        pub instructions: Vec<Found>,
        /// The commands, each of which a message can name as `/name`.
        #[serde(default)]
        pub commands: Vec<Found>,
        /// The hooks.
        #[serde(default)]
        pub hooks: Vec<Found>,
        /// The project's settings for other agents that Braid does not honour.
        #[serde(default)]
        pub unused: Vec<Found>,
    }

    /// A model provider.
    pub struct Provider {
        /// What stands before the slash in a model's name.
        pub id: Text,
        /// Its name for people.
        pub name: Text,
        /// Its address.
        pub base_url: Text,
        /// Whether it needs a key.
        pub needs_key: bool,
        /// Whether the user has set it up: it has a key, or is named in the config, in a flag or on the page.
        #[serde(default)]
        pub is_configured: bool,
        /// Whether the server has one.
        pub has_key: bool,
    }

    /// An agent type, skill, MCP server or the like that was found.
    #[derive(Default)]
    pub struct Found {
        /// Its name.
        pub name: Text,
        /// What it is for.
        pub description: Text,
        /// The file that it comes from.
        pub source: Text,
        /// Why it cannot be used, if it cannot.
        pub error: Option<Text>,
        /// What Braid does not honour of it, though that is no mistake.
        #[serde(default)]
        pub notes: Vec<Text>,
    }

    /// `POST /api/provider/models` lists names, `POST /api/provider/test` makes one small call, and
    /// `PUT /api/provider` saves the choice as the default. A stored key is only sent to its stored address.
    #[derive(Default)]
    pub struct ProviderChoice {
        /// A [`Provider`]'s id.
        pub provider: Text,
        /// Its address, if not the current one.
        #[serde(default)]
        pub base_url: Option<Text>,
        /// Its key, if not the stored one.
        #[serde(default)]
        pub api_key: Option<Text>,
        /// The model's name at that provider. Listing needs none.
        #[serde(default)]
        pub model: Text,
    }

    /// `POST /api/trust`.
    pub struct Trust {
        /// The workspace whose config, as it is now, may start programs and change the provider or mode.
        pub workspace: Text,
    }
}

/// The kinds of token in [`Highlighted`].
pub const TOKEN_KINDS: [&str; 8] = ["plain", "comment", "string", "number", "keyword", "function", "type", "operator"];

/// The path, below `…/`, that answers with some stored content.
pub fn blob_path(hash: &Hash) -> String {
    format!("blobs/{hash}")
}

/// The same for that content in UTF-8, whatever its own encoding is.
pub fn blob_text_path(hash: &Hash) -> String {
    format!("blobs/{hash}?text=true")
}

/// The path, below `…/`, that answers with a change's [`Diff`]. There is none if a side's content was not kept.
pub fn diff_path(change: &FileChange) -> Option<String> {
    let mut sides = Vec::new();
    for (name, version) in [("before", &change.before), ("after", &change.after)] {
        if let Some(version) = version {
            sides.push(format!("{name}={}", version.hash.as_ref()?));
        }
    }
    Some(format!("diff?{}", sides.join("&")))
}
