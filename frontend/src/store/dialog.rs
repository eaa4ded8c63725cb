//! Which dialog is open.

use super::{Topic, edit, navigation, review};
use braid_shared::api::Scope;
use braid_shared::state::RewindEntry;
use braid_shared::{ApprovalId, CallId, FileVersion, Text};
use std::sync::Arc;

/// A dialog, with what it is about.
#[derive(Clone)]
pub enum Dialog {
    /// What the server found, and the way to the other settings.
    Settings,
    /// Choosing a provider and a model.
    Provider,
    /// The session's model, budget and workspace.
    Options,
    /// The mode, and what is allowed beyond it.
    Permissions,
    /// How to get the sandbox that is missing.
    SandboxRemedy,
    /// The keyboard shortcuts.
    Shortcuts,
    /// Finding a step.
    Search,
    /// Every sub-agent.
    Agents,
    /// Choosing a folder for a new session.
    Folder,
    /// Renaming the session.
    Rename,
    /// Deleting the session.
    Delete,
    /// Writing to a sub-agent.
    Message(CallId),
    /// Another attempt of a sub-agent, from one of its steps or else from its last.
    Retry(CallId, Option<usize>),
    /// Several attempts at the brief of a sub-agent that has ended, or at a new one.
    Attempts(Option<CallId>),
    /// Keeping an attempt.
    Keep(CallId),
    /// Resolving the conflicts that a sub-agent's merge left.
    Conflicts(CallId),
    /// Undoing a sub-agent's changes.
    Undo(CallId),
    /// Redoing them.
    Redo(CallId),
    /// Going back to just before the user's message with this `seq`.
    Rewind(u64),
    /// Changing that message, and sending it again.
    Resend(u64),
    /// Undoing the changes of the turn that began with the message with this `seq`.
    UndoTurn(u64),
    /// Taking back a rewind.
    TakeBack(Arc<RewindEntry>),
    /// Committing the files that these changes are to.
    Commit(Scope),
    /// Editing the arguments of a call that waits for approval.
    Edit(ApprovalId),
    /// Answering such a call in words.
    Respond(ApprovalId),
    /// A file.
    File(Text, FileVersion),
    /// The file that a link leads to.
    Linked(crate::model::links::FileLink),
}

/// Opens a dialog, in place of any other.
pub fn open_dialog(dialog: Dialog) {
    navigation::let_back_close_dialog();
    set_dialog(Some(dialog));
}

/// Closes the open dialog.
pub fn close_dialog() {
    set_dialog(None);
}

fn set_dialog(dialog: Option<Dialog>) {
    let mut page = edit(&[Topic::Dialog, Topic::Feedback]);
    page.dialog = dialog;
    page.dialog_generation += 1;
    page.busy = false;
    page.feedback = None;
    page.review = review::ReviewState::default();
}
