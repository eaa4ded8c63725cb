//! Moving among sessions, tabs and steps, with the address bar kept in step.

use super::{
    Pane, SideView, StepView, StreamState, Topic, announce, announce_everything, composer, data, edit, follow, page,
    processes, session,
};
use crate::model::{Session, trajectory::TrajectoryStore};
use crate::net::address::{self, Route};
use crate::net::browser;
use braid_shared::{AgentId, ApprovalId, CallId, SessionId};

/// The link to a session, or to a new one.
pub fn session_link(session: Option<SessionId>) -> String {
    Route { session, ..Route::default() }.link(&page().named_api)
}

/// The link to a tab of the open session, or to one of its steps.
pub fn link(tab: AgentId, step: Option<usize>) -> String {
    Route { session: page().open.clone(), tab: Some(tab), step }.link(&page().named_api)
}

/// Goes where a link leads.
pub fn go(link: &str) {
    let route = Route::parse(link);
    let switching = page().api.exported.is_none() && route.session != page().open;
    address::show(link, switching);
    if page().dialog.is_some() {
        super::close_dialog();
    }
    show_pane(if route.tab.is_some() { Pane::Trajectory } else { Pane::Chat });
    if switching {
        open_addressed_session();
    } else if let Some(tab) = route.tab {
        pick(tab, route.step);
    }
}

/// Drops the open session, and loads the one that the address names.
pub(super) fn open_addressed_session() {
    follow::stop();
    let id = Route::parse(&address::fragment()).session;
    data().session.replace(Session::default());
    data().resources.borrow_mut().clear();
    let mut page = edit(&[]);
    let listed = page.sessions.iter().flatten().find(|summary| Some(&summary.id) == id.as_ref());
    page.stream = match listed.filter(|summary| !summary.problem.is_empty()) {
        Some(damaged) => StreamState::Failed(damaged.problem.to_string()),
        None if id.is_some() => StreamState::Loading,
        None => StreamState::Live,
    };
    page.open = id;
    page.session_generation += 1;
    page.side_view = SideView::Trajectory;
    page.step_view = StepView::Preview;
    page.picked_request = None;
    page.grants.list.clear();
    page.log = processes::Log::default();
    page.feedback = None;
    let generation = page.session_generation;
    let loading = page.stream == StreamState::Loading;
    drop(page);
    composer::restore();
    announce_everything();
    if loading {
        browser::spawn(follow::follow(generation));
    } else {
        super::commands::ensure_setup();
    }
}

/// Once a session has loaded, shows the tab and step that the address names.
pub(super) fn show_addressed_step() {
    if let Route { tab: Some(tab), step, .. } = Route::parse(&address::fragment()) {
        pick(tab, step);
    }
    super::commands::ensure_setup();
}

fn select(change: &dyn Fn(&mut TrajectoryStore)) {
    let mut changed = Vec::new();
    data().session.borrow_mut().select(&mut changed, |session, _| change(&mut session.trajectories));
    announce(&changed);
    edit(&[Topic::SideView]).side_view = SideView::Trajectory;
    if matches!(page().step_view, StepView::Brief | StepView::Report) {
        show_step_view(StepView::Preview);
    }
    let shown = session().trajectories.selection();
    let (tab, step) = (shown.tab_picked.then_some(shown.tab), shown.step.filter(|_| shown.step_picked));
    address::show(&Route { session: page().open.clone(), tab, step }.link(&page().named_api), false);
}

/// Shows a tab, and one of its steps if given, until the user jumps to live.
pub fn pick(tab: AgentId, step: Option<usize>) {
    select(&|trajectories| trajectories.pick(tab, step));
}

/// Shows the preview of one call.
pub fn show_call(id: CallId) {
    let Some(link) = session().state.call(id).map(|call| link(call.agent, call.step)) else { return };
    go(&link);
    show_step_view(StepView::Preview);
}

/// Shows one of the requests that wait.
pub fn show_request(id: ApprovalId) {
    edit(&[Topic::Approvals]).picked_request = Some(id);
}

/// Shows an earlier or a later request. After the last comes the first.
pub fn move_request(by: isize) {
    let session = session();
    let (pending, shown) = (&session.state.pending_approvals, session.shown_request(page().picked_request));
    if let Some(place) = pending.iter().position(|id| Some(*id) == shown) {
        show_request(pending[(place + pending.len()).saturating_add_signed(by) % pending.len()]);
    }
}

/// Follows the live agent and its latest step again.
pub fn jump_to_live() {
    select(&TrajectoryStore::jump_to_live);
}

/// Shows an earlier or a later step.
pub fn move_step(by: isize) {
    let shown = session().trajectories.selection();
    let step = shown.step.map(|step| step.saturating_add_signed(by).min(last_step(shown.tab)));
    pick(shown.tab, step);
}

fn last_step(tab: AgentId) -> usize {
    session().trajectories.of(tab).map_or(0, |trajectory| trajectory.executions.len().saturating_sub(1))
}

/// Shows a tab further left or right, as far as there are any.
pub fn move_tab(by: isize) {
    let tab = {
        let session = session();
        session.agent_at(session.position_of(session.trajectories.selection().tab).saturating_add_signed(by))
    };
    pick(tab, None);
}

/// Chooses what the trajectory pane shows of its tab and step.
pub fn show_step_view(step_view: StepView) {
    // These belong to one sub-agent, so the pane must not move on to another under the reader.
    if matches!(step_view, StepView::Brief | StepView::Report) {
        let tab = session().trajectories.selection().tab;
        pick(tab, None);
    }
    edit(&[Topic::Selection]).step_view = step_view;
}

/// Chooses what the pane beside the chat shows, and brings that pane into view.
pub fn show_side_view(side_view: SideView) {
    edit(&[Topic::SideView]).side_view = side_view;
    show_pane(Pane::Trajectory);
}

/// Chooses the pane that a narrow screen shows.
pub fn show_pane(pane: Pane) {
    if page().pane != pane {
        edit(&[Topic::Page]).pane = pane;
    }
}

/// Copies the whole address of the step on show.
pub fn copy_step_link() {
    let shown = session().trajectories.selection();
    let address = browser::window().location().href().unwrap_or_default();
    let without_fragment = address.split('#').next().unwrap_or_default();
    super::copy(&format!("{without_fragment}{}", link(shown.tab, shown.step)));
}
