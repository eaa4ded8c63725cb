//! Why things happen, as codes. Their `Display` is the English that models, terminals and API clients get.

use crate::api::ProviderFault;
use crate::coded::coded;
use crate::{CallId, Mode, Text, money};
use std::fmt;

coded! {
    /// Why an agent or a run ended without an answer, or stands still.
    pub enum Reason {
        /// The run has used its budget of tokens.
        TokenBudget {
            /// The limit.
            tokens: u64,
        },
        /// The run has used its budget of money.
        MoneyBudget {
            /// The limit, in millionths of a US dollar.
            micro_usd: u64,
        },
        /// There is a budget of money, and no way to tell what a model costs.
        NoPrices {
            /// The model.
            model: Text,
        },
        /// The provider does not answer, or not to this account or this request.
        Provider {
            /// What is wrong.
            fault: ProviderFault,
            /// Its words, or those of the connection.
            detail: Text,
        },
        /// The context cannot be made to fit the model's window.
        Context {
            /// Why not.
            problem: ContextProblem,
        },
        /// The agent has had as many turns as its type allows.
        TurnLimit {
            /// The limit.
            turns: u32,
        },
        /// The model's replies were cut at its output limit.
        OutputLimit {
            /// How many in a row.
            times: usize,
        },
        /// The model's replies had neither words nor a usable call.
        NoAnswer {
            /// How many in a row.
            times: usize,
        },
        /// The agent made the same calls with the same results.
        Repeating {
            /// How often in a row.
            times: usize,
        },
        /// The results that it gave for an item of a batch did not satisfy the schema.
        InvalidResult {
            /// What was wrong with the last.
            detail: Text,
        },
        /// None of a batch's items has given a result, so it starts no more.
        BatchFailing {
            /// How many have failed.
            failed: usize,
        },
        /// The user paused a batch.
        BatchPaused,
        /// Braid was shut down.
        Shutdown,
        /// Braid's process died.
        Crash,
        /// An error in its own words, or the text of a record that has no code.
        Other {
            /// The words.
            detail: Text,
        },
    }
}

wire! {
    /// Why a context cannot be made to fit.
    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub enum ContextProblem {
        /// The task alone is too large.
        TaskTooLarge,
        /// The window fills again straight after each summary.
        Refills,
        /// The summary was no shorter than what it stood for.
        SummaryTooLong,
        /// The summary was empty.
        SummaryEmpty,
        /// The window is too small for a summary to be written.
        WindowTooSmall,
    }

    /// What a request for approval is for. Its grant names the file, host, server or tool.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Ask {
        /// To change a protected file.
        ProtectedFile,
        /// To run a command outside the sandbox.
        LeaveSandbox,
        /// To give a command the network.
        Network,
        /// To let a running command connect to a host.
        Connect,
        /// To read a hidden folder.
        OpenFolder,
        /// To fetch from a host.
        Fetch,
        /// To use an MCP server.
        Mcp,
        /// To change a file.
        Write,
        /// To run a command.
        Command,
        /// To call some other tool.
        Tool,
        /// To have a question answered, with `respond`.
        Question,
        /// To have a plan approved.
        Plan,
        /// To go on with a large batch, after its first results. [`State::forecast`](crate::State::forecast) has the cost.
        Batch,
    }
}

coded! {
    /// What Braid tells an agent.
    pub enum News {
        /// The user undid a sub-agent's changes.
        Undone {
            /// The sub-agent.
            task: CallId,
            /// Its files.
            files: FileList,
        },
        /// The user restored a sub-agent's changes.
        Redone {
            /// The sub-agent.
            task: CallId,
            /// Its files.
            files: FileList,
        },
        /// The agent has a new worker on its machine, with only the files on record.
        WorkerReplaced,
        /// The user kept an attempt.
        AttemptKept {
            /// The attempt.
            task: CallId,
            /// The files that this changed, if any.
            files: Option<FileList>,
        },
        /// The user took back changes, and left the conversation.
        FilesTakenBack {
            /// The files.
            files: FileList,
        },
        /// The user took back the conversation, and left changes.
        FilesLeft {
            /// The files.
            files: FileList,
        },
        /// The user resolved a file that a sub-agent's merge left in conflict, or took that back.
        ConflictResolved {
            /// The sub-agent.
            task: CallId,
            /// The file.
            path: Text,
            /// How. Absent if it was taken back.
            choice: Option<crate::event::Choice>,
        },
        /// A retry gave no result, but changed files.
        RetryWithdrawn {
            /// The retry.
            task: CallId,
            /// The files.
            files: FileList,
        },
        /// Files are no longer as the steps that the agent took over left them.
        FilesOutdated {
            /// The files.
            files: FileList,
        },
        /// It goes on from an attempt that made commits, and is on no branch that has them.
        EarlierCommits {
            /// The names that reach them in its worktree.
            refs: Vec<Text>,
        },
        /// A background process ended, and not by an agent's doing or its own.
        ProcessEnded {
            /// The `bash` call that started it.
            call: CallId,
        },
        /// Its last reply hit the output limit.
        OutputLimit,
        /// Its last reply was stopped, and it is to go on.
        CutShort,
        /// Its last reply had neither words nor calls.
        EmptyReply,
        /// The provider withheld its last reply, because a call in it was wrong.
        MalformedCall {
            /// The provider's words.
            detail: Text,
        },
        /// Its result for an item of a batch does not satisfy the schema.
        InvalidResult {
            /// What is wrong.
            detail: Text,
        },
        /// Its model is unavailable, and it goes on with the fallback.
        FellBack {
            /// The model that it had.
            from: Text,
            /// The fallback.
            to: Text,
        },
        /// Old results that it can get again have left its context.
        ResultsCleared {
            /// The index of the first of its entries that stays whole.
            before: usize,
        },
        /// It keeps making the same call.
        Repeating,
        /// The mode is not the one that it was last told of.
        ModeChanged {
            /// The mode now.
            mode: Mode,
        },
        /// The date is not the one that it was last told of.
        NewDay {
            /// The date now.
            date: Text,
        },
        /// It has read or written a file to which further instructions apply.
        Instructions {
            /// The file that has them.
            path: Text,
            /// What they say.
            text: Text,
        },
        /// The user's message mentions files, folders or types of sub-agent.
        Mentioned {
            /// What they hold, or stand for.
            text: Text,
        },
        /// A hook has something for it to know.
        HookSaid {
            /// What.
            text: Text,
        },
        /// A hook does not let it end yet.
        HookObjected {
            /// Why.
            text: Text,
        },
    }
}

wire! {
    /// The first few of some files.
    pub struct FileList {
        /// Their paths.
        pub first: Vec<Text>,
        /// How many more there are.
        pub more: usize,
    }
}

impl Reason {
    /// An error in its own words.
    pub fn other(detail: impl fmt::Display) -> Self {
        Self::Other { detail: detail.to_string().into() }
    }

    /// Whether it is a budget, so that raising the budget ends it.
    pub fn is_budget(&self) -> bool {
        matches!(self, Self::TokenBudget { .. } | Self::MoneyBudget { .. })
    }

    /// The English of a reason, or nothing if there is none.
    pub fn words(reason: Option<&Self>) -> Text {
        reason.map(Self::to_string).unwrap_or_default().into()
    }

    /// What a record says: its code, or its text if it has none.
    pub(crate) fn of_record(code: &Option<Self>, message: &Text) -> Option<Self> {
        code.clone().or_else(|| (!message.is_empty()).then(|| Self::Other { detail: message.clone() }))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RESUME: &str = "Resume to allow as much again, or stop.";
        match self {
            Self::TokenBudget { tokens } => write!(f, "This run has used its budget of {tokens} tokens. {RESUME}"),
            Self::MoneyBudget { micro_usd } => {
                write!(f, "This run has used its budget of {}. {RESUME}", money::display(*micro_usd))
            }
            Self::NoPrices { model } => write!(
                f,
                "A budget in dollars needs the prices of {model}. Set `prices` under [models.\"{model}\"] in \
                 config.toml, or limit tokens instead."
            ),
            Self::Provider { detail, .. } | Self::Other { detail } => f.write_str(detail),
            Self::Context { problem } => {
                write!(f, "{problem}. Choose a model with a larger window, or split the work into smaller parts.")
            }
            Self::TurnLimit { turns } => write!(f, "It reached its limit of {turns} turns."),
            Self::OutputLimit { times } => write!(
                f,
                "The model hit its output limit {times} times in a row. Raise max_output, or ask for less at once."
            ),
            Self::NoAnswer { times } => write!(
                f,
                "The model gave neither an answer nor a usable call {times} times in a row. Try again, or choose \
                 another model."
            ),
            Self::Repeating { times } => write!(
                f,
                "It was stopped because it made the same call {times} times with the same result. Its work is kept."
            ),
            Self::InvalidResult { detail } => write!(f, "Invalid result: {detail}"),
            Self::BatchFailing { failed } => write!(f, "No item gave a result, and {failed} failed."),
            Self::BatchPaused => f.write_str("The user paused a batch."),
            Self::Shutdown => f.write_str("Braid was shut down in mid-run."),
            Self::Crash => f.write_str("Braid ended before this run did."),
        }
    }
}

impl fmt::Display for ContextProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TaskTooLarge => "The task alone does not fit the model's context window",
            Self::Refills => "The context window fills again straight after each summary",
            Self::SummaryTooLong => "The summary was no shorter than what it would replace, so the context was kept",
            Self::SummaryEmpty => "The model gave an empty summary, so the full context was kept",
            Self::WindowTooSmall => "The context window is too small even for a summary",
        })
    }
}

impl FileList {
    const LISTED: usize = 20;

    /// Absent if there are no changes.
    pub fn of(changes: &[crate::FileChange]) -> Option<Self> {
        let first: Vec<Text> = changes.iter().take(Self::LISTED).map(|change| change.path.clone()).collect();
        (!changes.is_empty()).then(|| Self { more: changes.len() - first.len(), first })
    }
}

impl fmt::Display for FileList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.first.join(", "))?;
        if self.more > 0 { write!(f, " and {} more", self.more) } else { Ok(()) }
    }
}
