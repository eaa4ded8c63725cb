//! What Braid's server and page have in common: events, API bodies, and the fold from records to state.
//!
//! Nothing here performs I/O, so the same code runs natively and in the browser.
#![warn(missing_docs)]

/// Declares types that cross the wire, so that each derives the same traits.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        $item
    )*};
}

pub mod api;
mod attempts;
mod budget;
mod coded;
mod conflicts;
mod drafts;
mod effort;
pub mod event;
mod files;
mod fold;
mod frame;
mod grant;
pub mod group;
mod history;
mod ids;
mod json;
pub mod mathml;
pub mod money;
mod reason;
mod result_text;
mod rewind;
mod scope;
mod settings;
pub mod state;
pub mod text;
mod usage;

pub use drafts::{Draft, DraftCall, Drafts};
pub use effort::Effort;
pub use event::{Event, Outcome};
pub use files::{Attachment, ChangeSet, FileChange, FileVersion, FolderChange, Gap, GapKind, SeenFile};
pub use fold::Misfit;
pub use frame::{Delta, DeltaKind, Frame, Record};
pub use grant::Grant;
pub use ids::{AgentId, ApprovalId, CallId, Hash, InvalidId, MAIN, SessionId};
pub use reason::{Ask, ContextProblem, FileList, News, Reason};
pub use result_text::ResultText;
pub use settings::{Budget, ListedModel, Mode, Settings};
pub use state::State;
pub use text::Text;
pub use usage::Usage;

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// The version of the session format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;

/// The name of the tool that delegates to a sub-agent.
pub const TASK: &str = "task";

/// The name of the tool that starts a sub-agent for each of many items.
pub const BATCH: &str = "batch";

/// The name of the tool that brings one attempt's work into the workspace.
pub const KEEP_ATTEMPT: &str = "keep_attempt";

/// The name of the tool that runs a command.
pub const BASH: &str = "bash";

/// The name of the tool that reads the output of a command in the background.
pub const BASH_OUTPUT: &str = "bash_output";

/// The name of the tool that stops a command in the background.
pub const BASH_STOP: &str = "bash_stop";

/// The name of the tool that puts a question to the user.
pub const ASK_USER: &str = "ask_user";

/// The name of the tool that has the user approve a plan, and so ends [`Mode::Plan`].
pub const PROPOSE_PLAN: &str = "propose_plan";

/// The name of the tool that sets the main agent's plan.
pub const WRITE_TODOS: &str = "write_todos";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
