//! Routing, selection, grouping and the timeline.

use super::{Script, seeded};
use crate::model::chat::Content;
use crate::model::fan_out::{self, Cards};
use crate::model::timeline::Activity;
use crate::model::{Session, Status, Topic, files, search};
use braid_shared::AgentId::Task;
use braid_shared::event::{AgentPaused, AssistantMessage, FilesChanged};
use braid_shared::{CallId, Drafts, Event, FileChange, FileVersion, Frame, MAIN, Reason, Usage};
use proptest::prelude::*;
use serde_json::json;

/// Sub-agents with one description take their steps, of which those marked fail, in the order that `turns` picks.
fn interleave(plans: &[Vec<bool>], turns: &[usize]) -> Script {
    let mut script = Script::started();
    script.say(MAIN, "Splitting");
    let ids: Vec<_> = plans.iter().map(|_| script.delegate("Same name")).collect();
    let mut live: Vec<_> = (0..plans.len()).map(|agent| (agent, 0, None)).collect();
    for turn in turns.iter().copied().chain(std::iter::repeat(0)) {
        let Some(at) = turn.checked_rem(live.len()) else { break };
        let (agent, moves, open) = &mut live[at];
        let (id, step) = (ids[*agent], usize::saturating_sub(*moves, 1) / 3);
        match (*moves, plans[*agent].get(step)) {
            (0, _) => script.start(id),
            (_, None) => {
                script.say(Task(id), "Done");
                script.end(id, false);
                live.remove(at);
                continue;
            }
            (moves, _) if moves % 3 == 1 => script.stream(Task(id), "Look"),
            (moves, _) if moves % 3 == 2 => {
                script.say(Task(id), "Looking");
                *open = Some(script.call(Task(id), "read_file", json!({"file_path": format!("{agent}/{step}")})));
            }
            (_, Some(fails)) => script.end(open.take().unwrap(), *fails),
        }
        *moves += 1;
    }
    script.say(MAIN, "All done");
    script.finish();
    script
}

fn plans() -> impl Strategy<Value = Vec<Vec<bool>>> {
    prop::collection::vec(prop::collection::vec(any::<bool>(), 0..4), 1..5)
}

fn follow<'a>(session: &mut Session, frames: impl IntoIterator<Item = &'a Frame>) {
    frames.into_iter().for_each(|frame| session.apply(frame, &mut Vec::new()));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_interleaving_gives_the_same_trajectories(plans in plans(), turns in prop::collection::vec(0..60usize, 60)) {
        let session = interleave(&plans, &turns).session;
        for (agent, (id, plan)) in session.state.sub_agents.iter().zip(&plans).enumerate() {
            let trajectory = session.trajectories.of(Task(*id)).unwrap();
            let calls = trajectory.executions.iter().map(|id| session.state.call(*id).unwrap());
            let paths: Vec<_> = calls.map(|call| call.subject()).collect();
            prop_assert_eq!(paths, (0..plan.len()).map(|step| format!("{agent}/{step}")).collect::<Vec<_>>());
            prop_assert_eq!(&trajectory.failed, &(0..plan.len()).filter(|step| plan[*step]).collect::<Vec<_>>());
            prop_assert!(trajectory.completed);
        }
        prop_assert_eq!(&session.trajectories.of(MAIN).unwrap().executions, &session.state.sub_agents);
        prop_assert_eq!(&session.trajectories.sub_agent_stack, &[]);
        prop_assert_eq!(session.trajectories.selection().tab, MAIN);
        prop_assert_eq!(session.chat, interleave(&plans, &[]).session.chat);
    }

    #[test]
    fn reconnecting_at_any_frame_gives_the_same_state(
        plans in plans(),
        turns in prop::collection::vec(0..60usize, 60),
        missed in 0..12usize,
        repeated in 0..3u64,
    ) {
        let frames = interleave(&plans, &turns).frames;
        for lost in 0..frames.len() {
            let back = frames.len().min(lost + missed);
            let (mut steady, mut resumed, mut drafts) = (Session::default(), Session::default(), Drafts::default());
            follow(&mut steady, &frames[..back]);
            follow(&mut resumed, &frames[..lost]);

            let after = resumed.state.seq.saturating_sub(repeated);
            frames[..back].iter().for_each(|frame| drafts.apply(frame));
            follow(&mut resumed, frames[..back].iter().filter(|it| matches!(it, Frame::Record(it) if it.seq > after)));
            follow(&mut resumed, &[Frame::CaughtUp]);
            follow(&mut resumed, &drafts.into_deltas().into_iter().map(Frame::Delta).collect::<Vec<_>>());
            prop_assert_eq!(&resumed, &steady);

            follow(&mut steady, &frames[back..]);
            follow(&mut resumed, &frames[back..]);
            prop_assert_eq!(resumed, steady);
        }
    }
}

fn two_running() -> (Script, CallId, CallId) {
    let mut script = Script::started();
    script.say(MAIN, "");
    let (a, b) = (script.delegate("A"), script.delegate("B"));
    script.start(a);
    script.start(b);
    (script, a, b)
}

#[test]
fn the_view_follows_the_top_of_the_stack_and_returns_to_main() {
    let (mut script, a, b) = two_running();
    let queued = script.delegate("C");
    let mut tabs = vec![script.session.trajectories.selection().tab];
    for id in [a, b, queued] {
        script.end(id, false);
        tabs.push(script.session.trajectories.selection().tab);
    }
    assert_eq!(tabs, [Task(b), Task(b), Task(queued), MAIN]);
}

#[test]
fn a_picked_step_stays_put_in_its_own_tab_until_the_jump_to_live() {
    let (mut script, a, b) = two_running();
    let shown =
        |script: &Script| (script.session.trajectories.selection().tab, script.session.trajectories.selection().step);
    script.step(Task(a), "1");
    script.session.trajectories.pick(Task(a), Some(0));
    for agent in [a, b, b] {
        script.step(Task(agent), "more");
    }
    script.end(a, false);
    assert_eq!(shown(&script), (Task(a), Some(0)));
    script.session.trajectories.pick(Task(b), None);
    assert_eq!(shown(&script), (Task(b), Some(1)));
    script.session.trajectories.pick(Task(a), None);
    script.session.trajectories.pick(Task(CallId(99)), Some(3));
    assert_eq!(shown(&script), (Task(a), Some(0)));
    script.session.trajectories.jump_to_live();
    assert_eq!(shown(&script), (Task(b), Some(1)));
}

#[test]
fn a_reply_after_an_interruption_is_not_taken_for_more_of_the_lost_one() {
    let (mut script, a, _) = two_running();
    script.stream(Task(a), "Half a rep");
    let lost = script.session.draft_id(Task(a));
    script.now = 1_000_000;
    script.record(MAIN, Event::Interrupted(Reason::Crash.into()));
    assert_eq!(script.session.status(Task(a)), Status::Paused);
    script.record(MAIN, Event::RunStarted);
    assert_ne!(script.session.draft_id(Task(a)), lost);
    assert_eq!(script.session.timeline.length(script.now, &script.session.state), 0);
}

#[test]
fn messages_are_grouped_under_the_todo_in_progress() {
    let mut script = Script::started();
    let plan = |script: &mut Script, words, first: &str, second: &str| {
        script.say(MAIN, words);
        let todos = json!([{"content": "Look", "status": first}, {"content": "Split", "status": second}]);
        let id = script.call(MAIN, "write_todos", json!({"todos": todos}));
        script.end(id, false);
    };
    plan(&mut script, "Planning", "in_progress", "pending");
    script.step(MAIN, "a");
    script.step(MAIN, "b");
    plan(&mut script, "", "completed", "in_progress");
    let task = script.delegate("A");
    script.say(Task(task), "Not for the chat");
    script.end(task, false);
    plan(&mut script, "", "completed", "completed");
    script.say(MAIN, "Answer");

    let rows = script.session.chat.rows.iter().map(|row| {
        let content = match &row.content {
            Content::Heading(it) => format!("{} {:?} {}+{}", it.todo.content, it.todo.status, it.steps, it.sub_agents),
            Content::Entry(_) => "words".into(),
            Content::Calls(ids) => format!("{} calls", ids.len()),
            Content::Tasks(ids) => format!("{} cards", ids.len()),
        };
        (row.group, content)
    });
    let expected = [
        (None, "words"),
        (None, "words"),
        (None, "Look Completed 2+0"),
        (Some(2), "2 calls"),
        (None, "Split Completed 0+1"),
        (Some(4), "1 cards"),
        (None, "words"),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected.map(|(group, content)| (group, content.to_owned())));
}

#[test]
fn an_event_announces_as_much_in_a_long_session_as_in_a_short_one() {
    let announced = |steps: usize| {
        let (mut script, a, _) = two_running();
        (0..=steps).for_each(|_| _ = script.step(Task(a), "file"));
        let (history, last) = script.frames.split_at(script.frames.len() - 3);
        let (mut session, mut changed) = (Session::default(), Vec::new());
        follow(&mut session, history);
        last.iter().for_each(|frame| session.apply(frame, &mut changed));
        assert!(changed.contains(&Topic::Agent(Task(a))) && !changed.contains(&Topic::Chat));
        changed.len()
    };
    assert_eq!(announced(3), announced(3000));
}

#[test]
fn the_timeline_marks_whom_the_parent_waited_for_and_leaves_out_idle_time() {
    let (mut script, a, b) = two_running();
    script.now = 400;
    script.say(Task(a), "");
    let call = script.call(Task(a), "bash", json!({}));
    script.end(b, false);
    script.now = 994;
    script.end(call, false);
    script.end(a, false);
    script.finish();
    script.now = 1_000_000;
    script.record(MAIN, Event::RunStarted);

    let Session { timeline, state, .. } = &script.session;
    assert_eq!((timeline.is_critical(Task(a), state), timeline.is_critical(Task(b), state)), (true, false));
    assert_eq!(timeline.length(script.now, state), 994);
    let bars: Vec<_> =
        timeline.lane(Task(a)).unwrap().bars(994).iter().map(|it| (it.activity, it.start, it.end)).collect();
    assert_eq!(bars, [(Activity::Model, 0, 400), (Activity::Model, 994, 1000), (Activity::Tool, 400, 994)]);
}

#[test]
fn a_lane_has_a_bounded_number_of_bars() {
    let (mut script, a, _) = two_running();
    for _ in 0..5000 {
        script.now += 10;
        script.step(Task(a), "file");
    }
    assert!((100..400).contains(&script.session.timeline.lane(Task(a)).unwrap().bars(script.now).len()));
}

#[test]
fn search_finds_a_step_in_any_agent_and_letter_case() {
    let (mut script, a, b) = two_running();
    script.step(Task(a), "other.txt");
    let wanted = script.step(Task(b), "Отчёт.md");
    let hits = |query| search::StepSearch::new(query, 10).hits(&script.session, &[]);
    assert_eq!(hits(" отчёт"), [search::Hit { call: wanted, file: None }]);
    assert_eq!(hits(" "), []);
}

#[test]
fn files_are_shown_as_they_were_and_doubtful_writers_are_named() {
    let (mut script, a, b) = two_running();
    let version = |size: u64| Some(FileVersion { hash: Some(u128::from(size).into()), size, mode: 0o644, link: false });
    let mut write = |agent, path: &str, before, after, guessed| {
        let tool_call_id = Some(script.step(Task(agent), path));
        let changes = vec![FileChange { path: path.into(), before, after }];
        script.record(
            Task(agent),
            Event::FilesChanged(FilesChanged { tool_call_id, guessed, changes, ..Default::default() }),
        );
        script.session.state.seq
    };
    let first = write(a, "out/new.svg", None, version(1), None);
    write(b, "old.txt", version(2), version(3), Some(true));
    write(b, "later.txt", None, version(4), Some(false));

    let state = &script.session.state;
    let then: Vec<_> = files::files_at(state, &state.main, first).into_iter().map(|it| (it.path, it.after)).collect();
    assert_eq!(then, [("out/new.svg".into(), version(1)), ("old.txt".into(), version(2))]);
    assert_eq!(
        [("old.txt", first), ("old.txt", u64::MAX), ("later.txt", u64::MAX)]
            .map(|(path, seq)| files::is_guessed(state, path, seq)),
        [false, true, false]
    );
    assert_eq!(files::last_written(state, first + 1).map(|change| &*change.path), Some("out/new.svg"));
}

#[test]
fn one_agent_pauses_with_its_reason_while_its_sibling_goes_on() {
    let (mut script, a, b) = two_running();
    let statuses = |script: &Script| [a, b].map(|id| script.session.status(Task(id)));
    script.record(Task(a), Event::AgentPaused(AgentPaused { reason: Reason::TokenBudget { tokens: 500 } }));
    assert_eq!(statuses(&script), [Status::Paused, Status::Running]);
    let activity = script.session.activity(script.session.state.agent(a).unwrap());
    assert_eq!(activity.as_deref(), Some("Paused. This run has used its budget of 500 tokens."));

    script.record(Task(a), Event::AgentResumed);
    assert_eq!(statuses(&script), [Status::Running, Status::Running]);
}

#[test]
fn estimated_usage_is_marked_for_its_agent_and_in_the_total() {
    let (mut script, a, b) = two_running();
    let usage = Usage { input: 1200, ..Usage::default() };
    let reply = AssistantMessage { usage, usage_estimated: true, ..Default::default() };
    script.record(Task(a), Event::AssistantMessage(reply));
    assert_eq!([a, b].map(|id| script.session.is_usage_estimated(Task(id))), [true, false]);
    assert_eq!(script.session.total_usage(), "1.2k tokens (estimated)");
}

#[test]
fn a_folded_row_shows_its_most_urgent_cards_and_the_expanded_one() {
    let [a, b, c, d] = [1, 2, 3, 4].map(CallId);
    let tasks = [(a, Status::Done), (b, Status::Done), (c, Status::Running), (d, Status::Waiting)];
    assert_eq!(fan_out::fold(&tasks, None, 1, Some(a)), Cards { shown: vec![a, d], hidden: 2 });
    assert_eq!(fan_out::fold(&tasks, Some(Status::Done), 1, None), Cards { shown: vec![a], hidden: 1 });
}
