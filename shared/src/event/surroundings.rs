//! What an agent is told of the moment at which it starts.

use crate::{Mode, Text, is_default};

wire! {
    /// How things stood when an agent first started. Its system prompt keeps saying so, since a change there would
    /// cost the provider's cache of the whole conversation. A notice tells it of a new day or another mode.
    pub struct Surroundings {
        /// The local date, with its weekday.
        pub date: Text,
        /// The session's mode.
        pub mode: Mode,
        /// For the main agent in a repository: its branch, changes and latest commits.
        #[serde(default, skip_serializing_if = "is_default")]
        pub git: Text,
    }
}

impl Mode {
    /// What a model is told of the mode.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Sandbox => "sandbox: edits and sandboxed commands need no approval",
            Self::Ask => "ask: the user approves each edit and command",
            Self::ReadOnly => "read-only: nothing in the workspace can be changed",
            Self::Full => "full: there is no sandbox, so take care",
            Self::Plan => "plan: only read, until the user approves the plan that the main agent gives to propose_plan",
        }
    }
}
