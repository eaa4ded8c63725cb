//! The bodies for asking for attempts, and for keeping one.

use super::Review;
use crate::{CallId, Text};

/// The most attempts that one call can start.
pub const MAX_ATTEMPTS: usize = 16;

/// How many attempts a request gets that gives neither a number nor models.
pub const DEFAULT_ATTEMPTS: usize = 3;

wire! {
    /// `POST …/attempts`: runs one brief several times, each in a copy of the workspace.
    #[derive(Default)]
    #[serde(default)]
    pub struct StartAttempts {
        /// An ended sub-agent, or ended attempts, whose brief to use. The copies lack its changes. Those stay in
        /// the workspace until an attempt is kept in their place.
        pub sub_agent_task_id: Option<CallId>,
        /// A label. By default the earlier sub-agent's, or the start of the prompt.
        pub description: Text,
        /// A new brief, if there is no `sub_agent_task_id`.
        pub prompt: Text,
        /// The type of sub-agent, for a new brief.
        pub subagent_type: Option<Text>,
        /// How many, from 1 to 16. By default one for each of `models`, or else 3.
        pub attempts: Option<usize>,
        /// The models, as `provider/name`, which the attempts take in turn. By default the usual one.
        pub models: Vec<Text>,
        /// A command that scores each attempt in its copy. By default the earlier sub-agent's; empty for none.
        pub check: Option<Text>,
    }

    /// The answer to `POST …/attempts`.
    pub struct AttemptsStarted {
        /// The group, whose members are the attempts.
        pub sub_agent_task_id: CallId,
    }

    /// `POST …/keep`, which answers with an [`UndoPlan`](super::UndoPlan): brings an attempt's work into the
    /// workspace, in place of any that was kept before.
    pub struct Keep {
        /// The attempt, which must have ended.
        pub sub_agent_task_id: CallId,
        /// Whether only to say what would happen.
        #[serde(default)]
        pub preview: bool,
        /// Which files.
        #[serde(flatten)]
        pub review: Review,
    }
}

impl Keep {
    /// All of the attempt's work, for real.
    pub fn new(sub_agent_task_id: CallId) -> Self {
        Self { sub_agent_task_id, preview: false, review: Review::default() }
    }
}
