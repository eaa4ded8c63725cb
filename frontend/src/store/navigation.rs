//! Moving among sessions, tabs and steps, with the address bar kept in step.

use super::{
    Pane, SideView, StepView, StreamState, Topic, announce, announce_everything, composer, data, edit, follow, news,
    page, processes, session, sessions,
};
use crate::model::{Session, trajectory::TrajectoryStore};
use crate::net::address::{self, Route};
use crate::net::browser;
use braid_shared::{AgentId, ApprovalId, CallId, SessionId, Text};

/// On a narrower screen the page shows one pane at a time, as in `layout.css`.
const ALL_PANES_PIXELS: f64 = 900.0;

fn is_narrow() -> bool {
    browser::window().inner_width().ok().and_then(|width| width.as_f64()).is_some_and(|width| width < ALL_PANES_PIXELS)
}

fn link_to(route: &Route) -> String {
    route.link(&page().named_api)
}

/// The link to a session, or to a new one.
pub fn session_link(session: Option<SessionId>) -> String {
    link_to(&Route { session, ..Route::default() })
}

/// The link to a new session in a folder.
pub fn new_session_link(workspace: Text) -> String {
    link_to(&Route { workspace: Some(workspace), ..Route::default() })
}

/// The link to a tab of the open session, or to one of its steps. A group's step leads to the member that it started.
pub fn link(tab: AgentId, step: Option<usize>) -> String {
    let member = step.and_then(|step| session().member_at(tab, step));
    let (tab, step) = member.map_or((tab, step), |member| (member.into(), None));
    link_to(&Route { session: page().open.clone(), tab: Some(tab), step, ..Route::default() })
}

/// Goes where a link leads.
pub fn go(link: &str) {
    let route = Route::parse(link);
    let is_other_folder = route.session.is_none() && route.workspace != page().options.workspace;
    let switching = page().api.exported.is_none() && (route.session != page().open || is_other_folder);
    let changes_pane = is_narrow() && route.shown_pane() != page().pane;
    address::show(link, switching || changes_pane);
    if page().dialog.is_some() {
        super::close_dialog();
    }
    if switching {
        open_addressed_session();
    } else {
        set_pane(route.shown_pane());
        show_place(&route);
    }
}

/// Shows the tab, step and view that a route names. What it leaves open stays as it is.
fn show_place(route: &Route) {
    if page().stream == StreamState::Loading {
        return;
    }
    if let Some(tab) = route.tab {
        pick(tab, route.step);
    }
    if route.view != SideView::Trajectory || route.shown_pane() == Pane::Trajectory {
        edit(&[Topic::SideView]).side_view = route.view;
    }
    update_address(false);
}

/// Makes the address say what is on show, in a new entry of the history or in place of the current one.
fn update_address(new_entry: bool) {
    let (page, shown) = (page(), session().trajectories.selection());
    let place = if page.stream == StreamState::Loading {
        // The address still says what is to be shown once the session has arrived.
        Route::parse(&address::fragment())
    } else {
        Route {
            session: page.open.clone(),
            workspace: page.options.workspace.clone().filter(|_| page.open.is_none()),
            tab: shown.tab_picked.then_some(shown.tab),
            step: shown.step.filter(|_| shown.step_picked),
            view: page.side_view,
            pane: None,
        }
    };
    address::show(&link_to(&Route { pane: is_narrow().then_some(page.pane), ..place }), new_entry);
}

/// Has Back lead to the chat, for a user on a narrow screen who came from elsewhere straight to a step.
fn put_chat_behind(route: &Route) {
    if is_narrow() && route.shown_pane() == Pane::Trajectory && !address::is_own_entry() {
        address::show(&session_link(route.session.clone()), false);
        address::show(&link_to(route), true);
    }
}

/// Has Back close the dialog that is about to open, on a narrow screen.
pub(super) fn let_back_close_dialog() {
    if is_narrow() {
        address::add_spare_entry();
    }
}

/// Closes the dialog that Back was meant for. If it was closed in another way, Back must still lead somewhere.
pub(super) fn on_history_move() {
    if !address::has_left_spare_entry() {
        return;
    }
    if page().dialog.is_some() {
        super::close_dialog();
    } else {
        let _ = browser::window().history().and_then(|history| history.back());
    }
}

/// Drops the open session, and loads the one that the address names.
pub(super) fn open_addressed_session() {
    follow::stop();
    news::mark_open_session_read();
    let route = Route::parse(&address::fragment());
    put_chat_behind(&route);
    set_pane(route.shown_pane());
    let id = route.session;
    data().session.replace(Session::default());
    data().resources.borrow_mut().clear();
    let mut page = edit(&[]);
    let listed = page.sessions.iter().flatten().find(|summary| Some(&summary.id) == id.as_ref());
    page.stream = match listed.filter(|summary| !summary.problem.is_empty()) {
        Some(damaged) => StreamState::Failed(damaged.problem.to_string()),
        None if id.is_some() => StreamState::Loading,
        None => StreamState::Live,
    };
    if id.is_none() {
        // A link from elsewhere must not choose the folder that agents get to work in.
        page.options.workspace = route.workspace.filter(|_| address::is_own_entry());
    }
    page.open = id;
    page.session_generation += 1;
    page.side_view = SideView::Trajectory;
    page.step_view = StepView::Preview;
    page.tables.clear();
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
        show_addressed_step();
    }
}

/// Once a session has loaded, shows the tab, step and view that the address names.
pub(super) fn show_addressed_step() {
    show_place(&Route::parse(&address::fragment()));
    super::commands::ensure_setup();
    sessions::refresh();
}

fn select(change: &dyn Fn(&mut TrajectoryStore)) {
    let mut changed = Vec::new();
    data().session.borrow_mut().select(&mut changed, |session, _| change(&mut session.trajectories));
    announce(&changed);
    edit(&[Topic::SideView]).side_view = SideView::Trajectory;
    if matches!(page().step_view, StepView::Brief | StepView::Report) {
        show_step_view(StepView::Preview);
    }
    update_address(false);
}

/// Shows a tab, and one of its steps if given, until the user jumps to live.
pub fn pick(tab: AgentId, step: Option<usize>) {
    let tab = session().state.first_run(tab);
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
    pick(shown.tab, shown.step.map(|step| step.saturating_add_signed(by)));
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

/// Chooses the pane that a narrow screen shows. There, Back returns to the one before.
pub fn show_pane(pane: Pane) {
    let changes_pane = is_narrow() && pane != page().pane;
    set_pane(pane);
    update_address(changes_pane);
}

fn set_pane(pane: Pane) {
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
