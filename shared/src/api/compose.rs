//! The bodies of the routes that help to write a message, and to choose what it is sent to.

use crate::{Text, is_default};

wire! {
    /// What a [`Completion`] names.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum CompletionKind {
        /// A file in the workspace.
        File,
        /// A folder there.
        Folder,
        /// A type of sub-agent.
        Agent,
        /// A command, or a skill that a person may start.
        Command,
    }

    /// One item of `GET /api/completions?q=WORD&workspace=DIR`, which lists the best first.
    pub struct Completion {
        /// What it names.
        pub kind: CompletionKind,
        /// The path or name.
        pub name: Text,
        /// How a message spells it, with its `@` or `/`.
        pub text: Text,
        /// What it is for.
        #[serde(default, skip_serializing_if = "is_default")]
        pub description: Text,
    }

    /// `POST …/withdraw`.
    pub struct Withdraw {
        /// The `seq` of a user's message that the main agent has not read.
        pub message_seq: u64,
    }

    /// `POST …/compact`.
    #[derive(Default)]
    pub struct Compact {
        /// What the summary is to keep above all.
        #[serde(default)]
        pub focus: Text,
    }

    /// Why a run could not start with some settings.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum SettingsProblem {
        /// The workspace is not a folder.
        NoFolder,
        /// The model is not written as `provider/name`.
        ModelName,
        /// There is no such provider.
        UnknownProvider,
        /// The provider lacks its key or its address.
        NotConnected,
        /// There is a budget of money, and no way to tell what the model costs.
        NoPrices,
    }

    /// The answer to `POST /api/settings/check`, whose body is [`SessionOptions`](super::SessionOptions).
    pub struct SettingsCheck {
        /// The first problem, if there is any.
        pub problem: Option<SettingsProblem>,
    }
}
