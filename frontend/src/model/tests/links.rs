//! Where links lead, what was there at a step, and how an app can be shown.

use super::Script;
use crate::model::apps::{Showing, process_facts};
use crate::model::code;
use crate::model::links::{self, Moment, Source};
use braid_shared::AgentId::Task;
use braid_shared::api::FileFacts;
use braid_shared::event::FilesChanged;
use braid_shared::{AgentId, CallId, Event, FileChange, FileVersion, MAIN};
use serde_json::json;

fn version(size: u64) -> FileVersion {
    FileVersion { hash: Some(u128::from(size).into()), size, mode: 0o644, link: false }
}

/// A step, 100 ms after the last, that takes a file from one size to another. A sub-agent does so in its worktree.
fn write(script: &mut Script, agent: AgentId, path: &str, before: Option<u64>, after: Option<u64>) -> Moment {
    script.now += 100;
    script.say(agent, "");
    let id: CallId = script.call(agent, "write_file", json!({}));
    let changes = vec![FileChange { path: path.into(), before: before.map(version), after: after.map(version) }];
    let files = FilesChanged { tool_call_id: Some(id), isolated: agent != MAIN, changes, ..Default::default() };
    script.record(agent, Event::FilesChanged(files));
    script.end(id, false);
    Moment::After(id)
}

#[test]
fn a_link_leads_from_its_document_and_never_out_of_the_workspace() {
    let paths = |document, link| links::candidates("/work", document, link).join(" ");
    assert_eq!(paths("docs/a.md", "./../out/b.svg"), "out/b.svg");
    assert_eq!(paths("/work/docs/a.md", "b.svg"), "docs/b.svg");
    assert_eq!(paths("", "file:///work/b.js"), "b.js");
    assert_eq!(paths("site/blog/a.html", "/b.css"), "site/blog/b.css site/b.css b.css");
    for (document, link) in [("a.md", "../b.svg"), ("", "/etc/hosts"), ("/tmp/a.md", "b.svg"), ("a.md", "//host/b.svg")]
    {
        assert_eq!(paths(document, link), "");
    }
}

#[test]
fn a_link_may_name_lines() {
    let read = ["a.js:15:3", "a.js#L2-L4", "a.js:9-1", "a.js:0", "a.png?v=2#top"].map(links::split_lines);
    let expected =
        [("a.js", Some((15, 15))), ("a.js", Some((2, 4))), ("a.js", Some((9, 9))), ("a.js:0", None), ("a.png", None)];
    assert_eq!(read, expected);
}

#[test]
fn a_recorded_file_is_as_it_was_at_each_step_and_for_its_agent() {
    let mut script = Script::started();
    let early = write(&mut script, MAIN, "other", None, Some(9));
    let edited = write(&mut script, MAIN, "a.png", Some(1), Some(2));
    let deleted = write(&mut script, MAIN, "a.png", Some(2), None);
    let task = script.delegate("Apart");
    script.start(task);
    let apart = write(&mut script, Task(task), "a.png", None, Some(3));

    let state = &script.session.state;
    let sources =
        [early, edited, deleted, apart, Moment::Now].map(|moment| links::source(state, "a.png", moment, None));
    assert_eq!(sources, [Some(1), Some(2), None, Some(3), None].map(|size| size.map(version).map(Source::Stored)));
    assert_eq!(links::moment_of(state, "a.png", &version(2)), edited);
    assert_eq!(links::moment_of(state, "other", &version(9)), Moment::Now);
}

#[test]
fn the_workspace_stands_for_a_step_only_if_the_file_has_not_changed_since() {
    let mut script = Script::started();
    let step = write(&mut script, MAIN, "a.md", None, Some(1));
    let state = &script.session.state;
    let [old, new] = [50, 150].map(|changed_at| FileFacts { size: 1, changed_at });
    assert_eq!(links::source(state, "logo.png", step, Some(old)), Some(Source::Workspace(old)));
    assert_eq!(links::source(state, "logo.png", step, Some(new)), Some(Source::ChangedSince(new)));
    assert_eq!(links::source(state, "logo.png", Moment::Now, Some(new)), Some(Source::Workspace(new)));
    assert_eq!(links::present_source(state, "a.md", old), Source::Stored(version(1)));
    assert_eq!(links::present_source(state, "a.md", new), Source::Workspace(new));
}

#[test]
fn an_excerpt_stays_within_its_file_and_its_reach() {
    let counts = |lines| {
        let shown = code::excerpt(&"a\n".repeat(10), lines, (2, 3), &[]);
        (
            [shown.before, shown.picked, shown.after].map(|html| html.matches("data-n").count()),
            shown.has_earlier,
            shown.has_later,
        )
    };
    assert_eq!(counts((1, 1)), ([0, 1, 2], false, true));
    assert_eq!(counts((5, usize::MAX)), ([2, 3, 0], true, true));
    assert_eq!(counts((99, 99)), ([2, 0, 0], true, false));
}

#[test]
fn an_app_is_framed_only_on_another_port_of_the_pages_own_host() {
    for (address, page, showing) in [
        ("http://localhost:4000/a", "http://localhost:7878", Showing::Framed),
        ("http://[::1]:4000/a", "http://[::1]", Showing::Framed),
        ("http://localhost:4000/a", "https://localhost", Showing::OwnTab),
        ("http://api.example:4000/a", "http://page.example", Showing::OwnTab),
        ("http://localhost:80/a", "http://localhost", Showing::Refused),
        ("javascript:a()", "http://localhost", Showing::Refused),
    ] {
        assert_eq!(Showing::of(address, page), showing, "{address} in {page}");
    }
}

#[test]
fn a_process_is_told_by_its_ports_its_sub_agent_and_its_age() {
    assert_eq!(process_facts(&[3000], None, 130_000), "port 3000 · 2 min");
    assert_eq!(process_facts(&[], Some("Web".into()), 10), "Web · 1 s");
}
