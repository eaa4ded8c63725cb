//! The page's state, and the only code that changes it.
//!
//! Views read it through [`Store`], whose accessors subscribe by themselves, and change it by calling the functions of
//! [`commands`], [`navigation`], [`composer`], [`review`], [`grants`] and [`processes`]. The state is plain data, and
//! `topics` says who to tell.

pub mod access;
pub mod answers;
pub mod attempts;
pub mod batches;
pub mod changes;
pub mod commands;
pub mod comments;
pub mod composer;
pub mod conflicts;
mod dialog;
mod feedback;
mod follow;
pub mod grants;
pub mod links;
pub mod navigation;
pub mod news;
pub mod options;
pub mod processes;
pub mod projects;
pub mod provider;
mod read;
pub mod resources;
pub mod review;
pub mod sessions;
mod topics;

pub use crate::net::address::{Pane, SideView};
pub use dialog::{Dialog, close_dialog, open_dialog};
pub use feedback::{Feedback, copy, dismiss_feedback, report_error};
pub use read::{LastRevert, StepContent, Store, use_store};
pub use topics::redrawn_at;

use crate::model::{Session, Topic};
use crate::net::api::{Api, Failure};
use braid_shared::api::{SessionOptions, SessionSummary, Setup};
use braid_shared::{ApprovalId, CallId, SessionId, Settings};
use feedback::report_success;
use std::cell::{Ref, RefCell, RefMut};
use std::collections::HashMap;
use topics::{announce, announce_everything, watch};

/// Whether the page can use its API.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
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
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum StreamState {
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
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum StepView {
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

/// Everything that is not derived from the open session's stream.
#[derive(Default)]
struct Page {
    /// Where requests go.
    api: Api,
    /// The API's address if it is not the page's default, so that links must name it.
    named_api: String,
    /// Whether the API can be used.
    access: Access,
    /// What the server offers in the current workspace.
    setup: Option<Setup>,
    /// The list of sessions, once it has arrived.
    sessions: Option<Vec<SessionSummary>>,
    /// What that list is searched for.
    query: String,
    /// How many further pages of it the user asked for.
    further_pages: usize,
    /// The git branch, and the folders in the picker.
    projects: projects::Projects,
    /// The open session, unless a new one is being composed.
    open: Option<SessionId>,
    /// Counts the sessions opened, so that a late answer can tell that the user has moved on.
    session_generation: u32,
    /// The state of its stream.
    stream: StreamState,
    /// What the user chose for the new session.
    options: SessionOptions,
    /// The models that can be chosen.
    offers: Vec<options::Offer>,
    /// What the pane beside the chat shows.
    side_view: SideView,
    /// What the trajectory pane shows.
    step_view: StepView,
    /// Where the user is in each batch's table.
    tables: HashMap<CallId, batches::TablePlace>,
    /// The pane that a narrow screen shows.
    pane: Pane,
    /// The request for approval that the user chose to see.
    picked_request: Option<ApprovalId>,
    /// What the user has allowed for the open session and its project.
    grants: grants::Grants,
    /// The log of the background process on show.
    log: processes::Log,
    /// The app that the user chose to see.
    picked_app: Option<crate::model::apps::App>,
    /// The open dialog.
    dialog: Option<Dialog>,
    /// Counts the dialogs opened and closed, for the same reason.
    dialog_generation: u32,
    /// Whether a dialog's request is under way.
    busy: bool,
    /// The preview in the open dialog.
    review: review::ReviewState,
    /// What came of the user's last action.
    feedback: Option<Feedback>,
    /// The message being written.
    composer: composer::Composer,
}

#[derive(Default)]
struct Data {
    page: RefCell<Page>,
    session: RefCell<Session>,
    changes: RefCell<changes::ChangesState>,
    resources: RefCell<resources::Cache>,
    subscriptions: topics::Subscriptions,
}

/// It holds JavaScript values, which are not `Send`, and lives as long as the page.
fn data() -> &'static Data {
    thread_local! {
        static DATA: &'static Data = Box::leak(Box::default());
    }
    DATA.with(|data| *data)
}

/// The open session, without subscribing.
fn session() -> Ref<'static, Session> {
    data().session.borrow()
}

/// The page's own state, without subscribing.
fn page() -> Ref<'static, Page> {
    data().page.borrow()
}

/// The page's own state, to be changed at once in ways that concern these topics.
fn edit(topics: &[Topic]) -> RefMut<'static, Page> {
    announce(topics);
    data().page.borrow_mut()
}

fn is_read_only() -> bool {
    page().api.exported.is_some() || session().state.imported_from.is_some()
}

/// The open session's settings, or those that a new one would get.
fn settings() -> Settings {
    let page = page();
    if page.open.is_some() {
        return session().state.settings.clone();
    }
    let defaults = page.setup.as_ref().map(|setup| setup.defaults.clone()).unwrap_or_default();
    let chosen = &page.options;
    Settings {
        workspace: chosen.workspace.clone().unwrap_or(defaults.workspace),
        model: chosen.model.clone().unwrap_or(defaults.model),
        effort: chosen.effort.unwrap_or(defaults.effort),
        mode: chosen.mode.unwrap_or(defaults.mode),
        budget: chosen.budget.unwrap_or(defaults.budget),
    }
}
