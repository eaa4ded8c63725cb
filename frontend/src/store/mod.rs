//! The page's state, and the only code that changes it.
//!
//! State is plain data. A view names the [`Topic`]s that it reads, and runs again when one of them is announced.
//! No signal here belongs to a view, so none can be disposed under a late callback.

pub mod access;
pub mod commands;
pub mod composer;
mod follow;
pub mod navigation;
pub mod resources;
pub mod review;
pub mod sessions;

use crate::model::Session;
pub use crate::model::Topic;
use crate::net::api::{Api, Failure};
use crate::net::browser;
use braid_shared::api::{SessionOptions, SessionSummary, Setup};
use braid_shared::state::RewindEntry;
use braid_shared::{ApprovalId, CallId, FileVersion, SessionId, Settings, Text};
use leptos::prelude::{ArcTrigger, Notify, Track};
use leptos::reactive::graph::Observer;
use std::cell::{Cell, Ref, RefCell};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

/// The least time between two redraws that the stream causes. What the user does is drawn at once.
const REDRAW_MILLIS: u64 = 50;

/// Whether the page can use its API.
#[derive(Default, PartialEq)]
pub enum Access {
    /// It is finding out.
    #[default]
    Checking,
    /// It can.
    Granted,
    /// It cannot, for this reason.
    Denied(Failure),
}

/// The state of the open session's stream.
#[derive(Default, PartialEq)]
pub enum Link {
    /// The history is still arriving.
    Loading,
    /// The page is up to date.
    #[default]
    Live,
    /// The connection broke, and is being made again.
    Lost,
    /// The session cannot be read, for this reason.
    Failed(String),
}

/// What the trajectory pane shows of its tab and step.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Aspect {
    /// A preview made for the step's tool.
    #[default]
    Preview,
    /// The files at that step.
    Files,
    /// What the model was sent.
    Context,
    /// The call and its result.
    Raw,
    /// The sub-agent's brief.
    Brief,
    /// The sub-agent's final report.
    Report,
}

/// The pane that a narrow screen shows.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pane {
    /// The list of sessions.
    Sessions,
    /// The chat.
    #[default]
    Chat,
    /// The trajectory.
    Trajectory,
}

/// A dialog, with what it is about.
#[derive(Clone)]
pub enum Dialog {
    /// What the server found, and the way to the other settings.
    Settings,
    /// Choosing a provider and a model.
    Provider,
    /// The session's model, budget and workspace.
    Options,
    /// The keyboard shortcuts.
    Shortcuts,
    /// Finding a step.
    Search,
    /// Every sub-agent.
    Agents,
    /// Renaming the session.
    Rename,
    /// Deleting the session.
    Delete,
    /// Writing to a sub-agent.
    Message(CallId),
    /// Another attempt of a sub-agent, from one of its steps or else from its last.
    Retry(CallId, Option<usize>),
    /// Undoing a sub-agent's changes.
    Undo(CallId),
    /// Redoing them.
    Redo(CallId),
    /// Going back to just before the user's message with this `seq` and text.
    Rewind(u64, Text),
    /// Undoing the changes of the turn that began with the message with this `seq`.
    UndoTurn(u64),
    /// Taking back a rewind.
    TakeBack(Arc<RewindEntry>),
    /// Editing the arguments of a call that waits for approval.
    Edit(ApprovalId),
    /// Answering such a call in words.
    Respond(ApprovalId),
    /// A file.
    File(Text, FileVersion),
}

/// Everything that is not derived from the open session's stream.
#[derive(Default)]
pub struct Page {
    /// Where requests go.
    pub api: Api,
    /// The API's address if it is not the page's default, so that links must name it.
    pub named_api: String,
    /// Whether the API can be used.
    pub access: Access,
    /// What the server offers in the current workspace.
    pub setup: Option<Setup>,
    /// The list of sessions, once it has arrived.
    pub sessions: Option<Vec<SessionSummary>>,
    /// What that list is searched for.
    pub query: String,
    /// How many further pages of it the user asked for.
    pub further_pages: usize,
    /// The open session, unless a new one is being composed.
    pub open: Option<SessionId>,
    /// Counts the times that a session was opened.
    pub visit: u32,
    /// The state of its stream.
    pub link: Link,
    /// What the user chose for the new session.
    pub options: SessionOptions,
    /// What the trajectory pane shows.
    pub aspect: Aspect,
    /// The pane that a narrow screen shows.
    pub pane: Pane,
    /// The open dialog.
    pub dialog: Option<Dialog>,
    /// Counts the dialogs that were opened.
    pub dialogs: u32,
    /// Whether a dialog's request is under way.
    pub busy: bool,
    /// The models that the provider being set up has.
    pub models: Vec<String>,
    /// The preview in the open dialog.
    pub reviewing: review::Reviewing,
    /// What came of the user's last action.
    pub feedback: Option<Result<String, String>>,
    /// The message being written.
    pub composer: composer::Composer,
}

#[derive(Default)]
struct Store {
    page: RefCell<Page>,
    session: RefCell<Session>,
    resources: RefCell<resources::Cache>,
    triggers: RefCell<HashMap<Topic, ArcTrigger>>,
    unannounced: RefCell<Vec<Topic>>,
    redraw_due: Cell<bool>,
    redrawn_at: Cell<u64>,
}

fn store() -> &'static Store {
    thread_local! {
        static STORE: &'static Store = Box::leak(Box::default());
    }
    STORE.with(|store| *store)
}

/// A number that stands for a value, to key a view or a request by.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Makes the running view, if there is one, follow these topics.
pub fn watch(topics: &[Topic]) {
    if Observer::get().is_some() {
        topics.iter().for_each(|topic| store().triggers.borrow_mut().entry(*topic).or_default().track());
    }
}

/// The open session, for a view that follows these topics.
pub fn session(topics: &[Topic]) -> Ref<'static, Session> {
    watch(topics);
    store().session.borrow()
}

/// The page's own state, for a view that follows these topics.
pub fn page(topics: &[Topic]) -> Ref<'static, Page> {
    watch(topics);
    store().page.borrow()
}

/// Whether nothing can be changed: in an exported page, or an imported session.
pub fn read_only() -> bool {
    page(&[]).api.exported.is_some() || session(&[]).state.imported_from.is_some()
}

/// The open session's settings, or those that a new one would get.
pub fn settings() -> Settings {
    let page = page(&[Topic::Page, Topic::Session]);
    if page.open.is_some() {
        return session(&[]).state.settings.clone();
    }
    let (defaults, chosen) = (page.setup.as_ref().map(|it| it.defaults.clone()).unwrap_or_default(), &page.options);
    Settings {
        workspace: chosen.workspace.clone().unwrap_or(defaults.workspace),
        model: chosen.model.clone().unwrap_or(defaults.model),
        mode: chosen.mode.unwrap_or(defaults.mode),
        budget: chosen.budget.unwrap_or(defaults.budget),
    }
}

/// Views run again later, in a microtask, and each puts back the triggers that it still needs.
fn announce(topics: &[Topic]) {
    for topic in topics {
        let trigger = store().triggers.borrow_mut().remove(topic);
        trigger.inspect(Notify::notify);
    }
}

/// The page's state, to be changed at once in ways that concern these topics.
fn edit(topics: &[Topic]) -> std::cell::RefMut<'static, Page> {
    announce(topics);
    store().page.borrow_mut()
}

/// Announces that a whole session came or went. The views of its parts are about to be replaced, so they are not run.
fn announce_everything() {
    store().unannounced.borrow_mut().clear();
    let triggers = store().triggers.take();
    triggers.iter().filter(|(topic, _)| !topic.is_part()).for_each(|(_, trigger)| trigger.notify());
}

/// Announces what the stream changed, together with whatever else it changes in the next moment.
fn redraw_soon() {
    if store().unannounced.borrow().is_empty() || store().redraw_due.replace(true) {
        return;
    }
    browser::spawn(async {
        browser::sleep((store().redrawn_at.get() + REDRAW_MILLIS).saturating_sub(browser::now()).min(REDRAW_MILLIS))
            .await;
        store().redraw_due.set(false);
        store().redrawn_at.set(browser::now());
        let topics = store().unannounced.take();
        announce(&topics);
        if topics.iter().any(|topic| matches!(topic, Topic::Session | Topic::Approvals)) {
            sessions::refresh();
        }
    });
}

/// Opens a dialog, or closes the open one.
pub fn show_dialog(dialog: Option<Dialog>) {
    let mut page = edit(&[Topic::Dialog, Topic::Feedback]);
    page.dialogs += 1;
    (page.dialog, page.busy, page.feedback, page.models) = (dialog, false, None, Vec::new());
    page.reviewing = review::Reviewing::default();
}

/// Tells the user what came of an action. Good news goes away by itself.
pub fn report(feedback: Option<Result<String, String>>) {
    edit(&[Topic::Feedback]).feedback = feedback.clone();
    browser::spawn(async move {
        browser::sleep(3000).await;
        if matches!(feedback, Some(Ok(_))) && page(&[]).dialog.is_none() && page(&[]).feedback == feedback {
            edit(&[Topic::Feedback]).feedback = None;
        }
    });
}

/// Copies text, and says so.
pub fn copy(text: &str) {
    let refused = || "The browser refused to copy. Select the text and copy it yourself.".into();
    report(Some(browser::copy(text).map(|()| "Copied.".into()).ok_or_else(refused)));
}
