//! Reading the page's own state: access, the list of sessions and dialogs.

use super::{Guard, Store};
use crate::model::format;
use crate::store::review::ReviewState;
use crate::store::{self, Access, Dialog, Feedback, Pane, SideView, StreamState, Topic, sessions, watch};
use crate::t;
use braid_shared::api::{SessionSummary, Setup};
use braid_shared::{SessionId, Settings};
use std::cell::Ref;

impl Store {
    /// Whether the API can be used.
    pub fn access(self) -> Access {
        self.page(&[Topic::Page]).access.clone()
    }

    /// The API's address.
    pub fn api_address(self) -> String {
        self.page(&[Topic::Page]).api.base.clone()
    }

    /// Whether the user or a link named that address. Otherwise it is the page's default.
    pub fn is_api_named(self) -> bool {
        !self.page(&[Topic::Page]).named_api.is_empty()
    }

    /// Whether this is an exported page, which holds one session and has no server.
    pub fn is_export(self) -> bool {
        self.page(&[Topic::Page]).api.exported.is_some()
    }

    /// Whether nothing can be changed: in an exported page, or an imported session.
    pub fn is_read_only(self) -> bool {
        watch(&[Topic::Page]);
        store::is_read_only()
    }

    /// What the server offers in the current workspace.
    pub fn setup(self) -> Option<Guard<Setup>> {
        Ref::filter_map(self.page(&[Topic::Page]), |page| page.setup.as_ref()).ok()
    }

    /// The open session's settings, or those that a new one would get.
    pub fn settings(self) -> Settings {
        watch(&[Topic::Page, Topic::Session]);
        store::settings()
    }

    /// The open session, unless a new one is being composed.
    pub fn open_session(self) -> Option<SessionId> {
        self.page(&[Topic::Page]).open.clone()
    }

    /// Changes whenever a session is opened, even the same one again.
    pub fn session_generation(self) -> u32 {
        self.page(&[Topic::Page]).session_generation
    }

    /// The state of the open session's stream.
    pub fn stream_state(self) -> StreamState {
        self.page(&[Topic::Page]).stream.clone()
    }

    /// Whether a session is open and its history has arrived.
    pub fn is_loaded(self) -> bool {
        self.open_session().is_some() && matches!(self.stream_state(), StreamState::Live | StreamState::Lost)
    }

    /// The pane that a narrow screen shows.
    pub fn pane(self) -> Pane {
        self.page(&[Topic::Page]).pane
    }

    /// What the pane beside the chat shows.
    pub fn side_view(self) -> SideView {
        self.page(&[Topic::SideView]).side_view
    }

    /// The list of sessions, once it has arrived.
    pub fn sessions(self) -> Option<Guard<[SessionSummary]>> {
        Ref::filter_map(self.page(&[Topic::Sessions]), |page| page.sessions.as_deref()).ok()
    }

    /// Whether the server may have sessions beyond that list.
    pub fn has_more_sessions(self) -> bool {
        self.sessions().is_some_and(|listed| listed.len() >= sessions::limit())
    }

    /// Whether the list is the answer to a search.
    pub fn is_searching_sessions(self) -> bool {
        !self.page(&[Topic::Sessions]).query.is_empty()
    }

    /// Whether the open session is in the list.
    pub fn is_open_session_listed(self) -> bool {
        let open = self.open_session();
        self.sessions().is_some_and(|listed| listed.iter().any(|summary| Some(&summary.id) == open.as_ref()))
    }

    /// The browser tab's title, which says whether any session waits for the user.
    pub fn document_title(self) -> String {
        let page = self.page(&[Topic::Page, Topic::Sessions]);
        let others = page.sessions.iter().flatten().filter(|summary| Some(&summary.id) != page.open.as_ref());
        let waiting = match self.approval_count() + others.map(|summary| summary.waiting).sum::<usize>() {
            0 => String::new(),
            count => t!("({count}) Waiting for you", count),
        };
        format::join(&[waiting, self.title().to_string(), "Braid".into()])
    }

    /// The open dialog.
    pub fn dialog(self) -> Option<Dialog> {
        self.page(&[Topic::Dialog]).dialog.clone()
    }

    /// Changes whenever a dialog opens or closes.
    pub fn dialog_generation(self) -> u32 {
        self.page(&[Topic::Dialog]).dialog_generation
    }

    /// Whether the open dialog's request is under way.
    pub fn is_busy(self) -> bool {
        self.page(&[Topic::Feedback]).busy
    }

    /// What came of the user's last action.
    pub fn feedback(self) -> Option<Feedback> {
        self.page(&[Topic::Feedback]).feedback.clone()
    }

    /// The preview in the open dialog, and the user's ticks.
    pub fn review(self) -> Guard<ReviewState> {
        Ref::map(self.page(&[Topic::Review]), |page| &page.review)
    }
}
