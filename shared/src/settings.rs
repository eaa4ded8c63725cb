//! What can be chosen for each session.

use crate::{Effort, Text, is_default};

wire! {
    /// What every agent in a session may do without asking.
    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "kebab-case")]
    pub enum Mode {
        /// Files stay in the workspace, and commands run in a sandbox without a network.
        #[default]
        Sandbox,
        /// Every write and command asks first.
        Ask,
        /// Nothing in the workspace can be changed.
        ReadOnly,
        /// No sandbox and no approvals.
        Full,
        /// Agents only read until the user has approved a plan.
        Plan,
    }

    /// How much one run, sub-agents included, may spend before it pauses. A limit that is absent or 0 does not apply.
    #[derive(Copy)]
    #[serde(deny_unknown_fields)]
    pub struct Budget {
        /// Input and output tokens.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tokens: Option<u64>,
        /// Millionths of a US dollar.
        #[serde(default, skip_serializing_if = "is_default")]
        pub micro_usd: Option<u64>,
    }

    /// A model that a provider offers.
    #[derive(Default)]
    pub struct ListedModel {
        /// The provider's own name for it.
        pub name: Text,
        /// Its context window in tokens, if that is known.
        #[serde(default, skip_serializing_if = "is_default")]
        pub context_window: Option<u64>,
        /// The most tokens that one reply may have, if that is known.
        #[serde(default, skip_serializing_if = "is_default")]
        pub max_output: Option<u64>,
    }

    /// A session's own choices.
    #[derive(Default)]
    pub struct Settings {
        /// The folder that the agents work in.
        pub workspace: Text,
        /// The main agent's model, as `provider/name`. Empty until one is configured.
        pub model: Text,
        /// How much every agent's model reasons.
        #[serde(default, skip_serializing_if = "is_default")]
        pub effort: Effort,
        /// What the agents may do without asking.
        pub mode: Mode,
        /// When a run pauses to ask.
        pub budget: Budget,
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { tokens: Some(20_000_000), micro_usd: None }
    }
}

impl Budget {
    /// The same budget, where a limit of 0 stands for none.
    pub fn without_zeros(self) -> Self {
        let is_limit = |amount: &u64| *amount > 0;
        Self { tokens: self.tokens.filter(is_limit), micro_usd: self.micro_usd.filter(is_limit) }
    }
}

impl Mode {
    /// Every mode, the default first.
    pub const ALL: [Self; 5] = [Self::Sandbox, Self::Ask, Self::Plan, Self::ReadOnly, Self::Full];

    /// The mode as it is written in flags, config and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sandbox => "sandbox",
            Self::Ask => "ask",
            Self::ReadOnly => "read-only",
            Self::Full => "full",
            Self::Plan => "plan",
        }
    }

    /// Whether nothing in the workspace can be changed.
    pub fn only_reads(self) -> bool {
        matches!(self, Self::ReadOnly | Self::Plan)
    }

    /// The mode, if it is one in which a plan can be carried out.
    pub fn unless_plan(self) -> Option<Self> {
        (self != Self::Plan).then_some(self)
    }
}
