//! The words that mark a step or a card.

use crate::t;

/// Something unusual about a step or a sub-agent.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Tag {
    /// The user did not let it run.
    Denied,
    /// The user answered in words instead.
    Answered,
    /// It ran with the user's arguments.
    Edited,
    /// Nothing waited for it.
    Background,
    /// It ran outside the sandbox, or folds away a step that did.
    Unsandboxed,
    /// Its changes were undone.
    Undone,
    /// A rewind took it back.
    Rewound,
    /// Its work did not pass its check.
    CheckFailed,
    /// It was an attempt that gave nothing better.
    Withdrawn,
    /// It is a further attempt.
    Retry,
    /// It goes on from an earlier sub-agent.
    Continued,
    /// It works in a worktree of its own.
    Worktree,
}

impl Tag {
    /// Its word.
    pub fn label(self) -> &'static str {
        match self {
            Self::Denied => t!("denied"),
            Self::Answered => t!("answered"),
            Self::Edited => t!("edited"),
            Self::Background => t!("background"),
            Self::Unsandboxed => t!("unsandboxed"),
            Self::Undone => t!("undone"),
            Self::Rewound => t!("rewound"),
            Self::CheckFailed => t!("check failed"),
            Self::Withdrawn => t!("withdrawn"),
            Self::Retry => t!("retry"),
            Self::Continued => t!("continued"),
            Self::Worktree => t!("worktree"),
        }
    }
}
