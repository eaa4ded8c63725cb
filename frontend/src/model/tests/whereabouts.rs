//! Projects, finding things, and telling many sub-agents apart.

use super::Script;
use crate::model::projects::{self, Project};
use crate::model::search::{self, Hit, Order, StepSearch};
use crate::model::short_names::ShortNames;
use braid_shared::AgentId::Task;
use braid_shared::api::{DEMO_MODEL, SessionSummary};
use braid_shared::event::{AgentPaused, FilesChanged};
use braid_shared::{CallId, Event, FileChange, FileVersion, MAIN, Reason};
use serde_json::json;

fn summary(id: &str, workspace: &str, model: &str) -> SessionSummary {
    let summary =
        json!({"id": id, "title": "", "updated_at": 0, "status": "idle", "workspace": workspace, "model": model});
    serde_json::from_value(summary).unwrap()
}

/// A file going from one version to another, each of which is told by its size.
fn change(tool_call_id: Option<CallId>, path: &str, before: Option<u64>, after: Option<u64>) -> Event {
    let version = |size: u64| FileVersion { hash: Some(u128::from(size).into()), size, mode: 0o644, link: false };
    let changes = vec![FileChange { path: path.into(), before: before.map(version), after: after.map(version) }];
    Event::FilesChanged(FilesChanged { tool_call_id, changes, ..Default::default() })
}

#[test]
fn sessions_are_grouped_under_names_that_tell_their_projects_apart() {
    let list = [
        summary("a", "/home/me/notes", "p/m"),
        summary("b", "/data/demo/sales-1", DEMO_MODEL),
        summary("c", "/srv/one/app", "p/m"),
        summary("d", "/home/me/notes", "p/m"),
        summary("e", "/srv/two/app", "p/m"),
        summary("f", "/data/demo/sales-2", DEMO_MODEL),
        summary("g", "", ""),
        summary("h", "/", "p/m"),
        summary("i", "/app", "p/m"),
    ];
    let describe = |group: projects::Group| {
        format!("{}: {}", group.name, group.sessions.iter().map(|id| id.as_str()).collect::<String>())
    };
    assert_eq!(
        projects::group(&list).into_iter().map(describe).collect::<Vec<_>>(),
        ["notes: ad", "Demo: bf", "one/app: c", "two/app: e", "Other sessions: g", "/: h", "/app: i"]
    );
    assert_eq!(Project::of(&"/".into(), "p/m").name(), "/");
}

#[test]
fn listed_sessions_keep_their_order_between_newer_and_older_ones() {
    let list = |ids: &str| ids.split(' ').map(|id| summary(id, "", "")).collect::<Vec<_>>();
    let mut fresh = list("c new a old");
    projects::keep_order(&mut fresh, &list("a gone c"));
    assert_eq!(fresh, list("new a c old"));
}

#[test]
fn a_typed_path_is_a_folder_and_the_beginning_of_a_name() {
    let typed = ["/srv/ap", "/srv/", "~", "ap", "a/.."].map(projects::split_typed);
    assert_eq!(typed, [("/srv/", "ap"), ("/srv/", ""), ("~", ""), ("", "ap"), ("a/..", "")]);
    assert_eq!(["/srv/app", "/srv", "/"].map(projects::parent), [Some("/srv/".into()), Some("/".into()), None]);
}

#[test]
fn names_that_begin_alike_are_shortened_to_where_they_differ() {
    let cases = [
        ("Migrate module 10 to v2", "…10 to v2"),
        ("Migrate module 1", "…1"),
        ("Update the docs", "Update the docs"),
        ("Review the change", "Review the change"),
        ("Review the change", "Review the change"),
        ("迁移模块：用户", "…用户"),
        ("迁移模块：订单", "…订单"),
        ("Internationalise", "Internationalise"),
        ("Internationalize", "Internationalize"),
    ];
    let mut names = ShortNames::default();
    cases.iter().for_each(|(name, _)| _ = names.add(name));
    assert_eq!(cases.map(|(name, _)| names.of(name)), cases.map(|(_, short)| short));
    assert!(!names.add("Migrate module 2") && names.add("Migrate models"));
}

#[test]
fn time_in_the_queue_or_a_pause_is_no_work() {
    let mut script = Script::started();
    script.say(MAIN, "");
    let [early, late, queued] = ["Early", "Late", "Queued"].map(|name| script.delegate(name));
    script.start(early);
    script.now = 2000;
    script.record(Task(early), Event::AgentPaused(AgentPaused { reason: Reason::TokenBudget { tokens: 1 } }));
    script.now = 50_000;
    script.start(late);
    script.record(Task(early), Event::AgentResumed);
    script.now = 51_000;
    script.end(early, false);

    let session = &script.session;
    assert_eq!([early, late, queued].map(|id| session.work_time(Task(id), 54_200)), [Some(3000), Some(4000), None]);
    assert_eq!(session.progress(early, 54_200).as_deref(), Some("0/0 steps · 3 s"));
    assert_eq!(search::sub_agents(session, "", Order::Slowest, 54_200, 2), [late, early]);
    assert_eq!(search::sub_agents(session, "queue", Order::Called, 54_200, 2), [queued]);
}

#[test]
fn picking_the_reply_that_is_awaited_stays_on_the_last_step() {
    let mut script = Script::started();
    script.step(MAIN, "first");
    script.session.trajectories.pick(MAIN, Some(1));
    script.step(MAIN, "second");
    assert_eq!(script.session.trajectories.selection().step, Some(0));
}

#[test]
fn a_search_finds_what_a_script_changes_later() {
    let mut script = Script::started();
    script.say(MAIN, "");
    let call = script.call(MAIN, "bash", json!({"command": "./build.sh"}));
    let mut search = StepSearch::new("REPORT", 2);
    assert_eq!(search.hits(&script.session, &[]), []);

    script.record(MAIN, change(Some(call), "out/report.csv", None, Some(1)));
    script.end(call, false);
    let [later, _over_the_limit] = ["report.md", "report.txt"].map(|path| script.step(MAIN, path));
    let hits = [Hit { call, file: Some("out/report.csv".into()) }, Hit { call: later, file: None }];
    assert_eq!(search.hits(&script.session, &[]), hits);
}

#[test]
fn files_count_as_changed_while_they_differ_from_what_an_agent_found() {
    let mut script = Script::started();
    let call = Some(script.step(MAIN, "any"));
    let events = [
        change(None, "the user's", Some(1), Some(2)),
        change(call, "edited", Some(1), Some(2)),
        change(call, "edited", Some(2), Some(3)),
        change(call, "scratch", None, Some(1)),
        change(call, "scratch", Some(1), None),
        change(None, "edited", Some(3), Some(1)),
    ];
    let counts = events.map(|event| {
        script.record(MAIN, event);
        script.session.changed_files.count()
    });
    assert_eq!(counts, [0, 1, 1, 2, 1, 0]);
}
