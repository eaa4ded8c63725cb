//! Batches: one tab for all members, the card's figures, and the table's rows.

use super::*;
use crate::model::Status;
use crate::model::batch::{Column, Content, Listing, Query, Redo, Shown, Slot, Sort};
use crate::model::chat;
use braid_shared::Usage;
use braid_shared::event::{ApprovalRequested, BatchRetried, BatchStarted, GroupKind, Origin};
use proptest::prelude::*;

const FAILURE: &str = "No such ticket";

impl Script {
    fn make(&mut self, agent: AgentId, request: impl FnOnce(CallId) -> ToolCall) -> CallId {
        let id = self.session.state.next_call_ids().next().unwrap();
        self.record(agent, Event::ToolCall(request(id)));
        id
    }

    /// Starts a batch of the tickets t1, t2 and so on, whose results have a product and a refund.
    fn batch(&mut self, count: usize) -> CallId {
        self.say(MAIN, "");
        let parameters = json!({"description": "Refunds", "result_schema": {"type": "object"}});
        let id =
            self.make(MAIN, |id| ToolCall { group: Some(GroupKind::Batch), ..ToolCall::new(id, "batch", parameters) });
        let started = BatchStarted {
            source: "t*".into(),
            items: (1..=count).map(|number| format!("t{number}").into()).collect(),
            columns: vec!["product".into(), "refund".into()],
            output_file: "refunds.csv".into(),
        };
        self.record(Task(id), Event::BatchStarted(started.into()));
        id
    }

    fn run_again(&mut self, batch: CallId, items: &[usize]) -> CallId {
        let origin = Some(Origin { task_id: batch, entries: 0, retry: true });
        let request = self.session.state.call(batch).unwrap().request.clone();
        let id = self.make(MAIN, |tool_call_id| ToolCall { tool_call_id, origin, background: true, ..request });
        self.record(Task(id), Event::BatchRetried(BatchRetried { items: items.to_vec() }));
        id
    }

    fn begin_item(&mut self, run: CallId, index: usize) -> CallId {
        let parameters = json!({"description": format!("t{}", index + 1), "prompt": "Read it"});
        let id = self.make(Task(run), |id| ToolCall { member: Some(index), ..ToolCall::new(id, "task", parameters) });
        self.start(id);
        id
    }

    /// Each item costs a cent. Without a result it fails.
    fn end_item(&mut self, member: CallId, result: Option<Value>) {
        let usage = Usage { input: 100, micro_usd: Some(10_000), ..Usage::default() };
        self.record(Task(member), Event::AssistantMessage(AssistantMessage { usage, ..Default::default() }));
        let call = self.session.state.call(member).unwrap();
        let text = result.as_ref().map_or(FAILURE.into(), Value::to_string);
        self.record(call.agent, Event::ToolCallResult(call.request.result(text, result.is_none())));
    }

    fn do_item(&mut self, run: CallId, index: usize, result: Option<Value>) -> CallId {
        let member = self.begin_item(run, index);
        self.now += 1000;
        self.end_item(member, result);
        member
    }

    fn listed(&self, batch: CallId, query: &Query) -> Vec<usize> {
        let mut listing = Listing::default();
        listing.catch_up(&self.session.batch(batch).unwrap(), query);
        listing.order
    }
}

fn refund(product: &str, refund: f64) -> Option<Value> {
    Some(json!({"product": product, "refund": refund}))
}

fn sorted(column: Column, descending: bool) -> Query {
    Query { sort: Some(Sort { column, descending }), ..Query::default() }
}

#[test]
fn a_batch_stands_for_its_members_in_tabs_and_is_followed_in_their_place() {
    let mut script = Script::started();
    let batch = script.batch(3);
    let member = script.begin_item(batch, 0);
    let step = script.step(Task(member), "t1");
    let session = &script.session;
    assert_eq!(session.tabs, [batch]);
    assert_eq!((session.trajectories.selection().tab, session.trajectories.selection().step), (Task(batch), None));
    assert_eq!(session.trajectories.of(Task(member)).unwrap().executions, [step]);
    assert_eq!(session.position_of(Task(member)), 1);
    assert_eq!([Task(member), Task(batch)].map(|agent| session.way_back(agent)), [Some(Task(batch)), None]);
    assert_eq!(session.member_at(Task(batch), 0), Some(member));
}

#[test]
fn a_batch_waits_for_the_user_while_a_member_does() {
    let mut script = Script::started();
    let batch = script.batch(2);
    let [asker, other] = [0, 1].map(|index| script.begin_item(batch, index));
    script.say(Task(asker), "");
    let call = script.call(Task(asker), "bash", json!({"command": "make"}));
    let approval_id = script.session.state.next_approval_id();
    let request =
        json!({"approval_id": approval_id, "tool_call_id": call, "reason": "", "grant": "tool:bash", "detail": ""});
    script.record(Task(asker), Event::ApprovalRequested(serde_json::from_value::<ApprovalRequested>(request).unwrap()));
    let statuses = [batch, asker, other].map(|id| script.session.status(Task(id)));
    assert_eq!(statuses, [Status::Waiting, Status::Waiting, Status::Running]);
}

#[test]
fn the_card_projects_what_is_left_from_what_has_ended() {
    let mut script = Script::started();
    let batch = script.batch(2004);
    script.do_item(batch, 0, refund("phone", 1.0));
    let card = |script: &Script| {
        let progress = script.session.batch(batch).unwrap().progress(script.now);
        (progress.fraction(), progress.failed, progress.running, progress.spending())
    };
    assert_eq!(card(&script), ("1/2,004".into(), 0, 0, "$0.01".into()));

    script.do_item(batch, 1, None);
    script.do_item(batch, 2, refund("phone", 1.0));
    script.begin_item(batch, 3);
    assert_eq!(card(&script), ("3/2,004".into(), 1, 1, "$0.03 · about 33 min and $20.00 to go".into()));

    script.record(Task(batch), Event::BatchPaused);
    script.record(Task(batch), Event::BatchRetried(BatchRetried { items: vec![1] }));
    assert_eq!(card(&script), ("2/2,004".into(), 0, 1, "$0.03 · about $20.01 to go".into()));
    assert_eq!(script.session.batch(batch).unwrap().slot(1), Slot::Empty(Status::Queued));
}

#[test]
fn a_batch_that_is_retried_after_its_end_keeps_one_card_one_tab_and_one_table() {
    let mut script = Script::started();
    let batch = script.batch(3);
    script.do_item(batch, 0, refund("phone", 19.5));
    script.do_item(batch, 1, None);
    script.end(batch, false);
    script.finish();
    let ended = script.session.batch(batch).unwrap();
    assert_eq!([Redo::Failed, Redo::Remaining].map(|which| ended.items_to_redo(which)), [[1], [2]]);
    assert_eq!(ended.slot(2), Slot::Empty(Status::Denied));

    let run = script.run_again(batch, &[1]);
    let member = script.do_item(run, 1, Some(json!({"refund": null, "product": ["a", "b"]})));
    let session = &script.session;
    let cards = session.chat.rows.iter().filter(|row| matches!(row.content, chat::Content::Tasks(_)));
    assert_eq!(cards.map(|row| &row.content).collect::<Vec<_>>(), [&chat::Content::Tasks(vec![batch])]);
    assert_eq!((&session.tabs, session.trajectories.selection().tab), (&vec![batch], Task(batch)));
    assert_eq!((session.status(Task(batch)), session.way_back(Task(member))), (Status::Running, Some(Task(batch))));
    let table = session.batch(batch).unwrap();
    let content = |index| table.row(table.member(index).unwrap(), 0).content;
    let cells = |values: [&str; 2]| Content::Cells(values.map(String::from).into());
    assert_eq!([0, 1].map(content), [cells(["phone", "19.5"]), cells([r#"["a","b"]"#, ""])]);
}

#[test]
fn rows_sort_by_number_and_filter_by_status_and_text() {
    let mut script = Script::started();
    let batch = script.batch(11);
    let results = [refund("Phone", 100.0), refund("laptop", 9.5), None, refund("phone", -20.0)];
    for (index, result) in results.into_iter().enumerate() {
        script.do_item(batch, index, result);
    }
    script.begin_item(batch, 4);
    let first = |query: Query| script.listed(batch, &query)[..4].to_vec();
    assert_eq!(first(sorted(Column::Result(1), false)), [3, 1, 0, 2]);
    assert_eq!(first(sorted(Column::Result(1), true)), [0, 1, 3, 2]);
    assert_eq!(first(sorted(Column::Result(0), false)), [1, 0, 3, 2]);
    assert_eq!(first(sorted(Column::Item, true)), [10, 9, 8, 7]);

    let matching = |shown, text: &str| script.listed(batch, &Query { shown, text: text.into(), sort: None });
    assert_eq!([Shown::Failed, Shown::Running].map(|shown| matching(shown, "")), [[2], [4]]);
    let found = [" PHONE ", "such", "t1", "product"].map(|text| matching(Shown::All, text));
    assert_eq!(found, [vec![0, 3], vec![2], vec![0, 9, 10], vec![]]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_listing_that_keeps_up_equals_one_made_anew(
        moves in prop::collection::vec((0..8usize, 0..5u8, any::<bool>()), 0..60),
        shown in prop::sample::select(vec![Shown::All, Shown::Failed, Shown::Running]),
        text in prop::sample::select(vec!["", "3"]),
        column in prop::sample::select(vec![Column::Item, Column::Result(1), Column::Time, Column::Cost]),
        descending in any::<bool>(),
    ) {
        let query = Query { shown, text: text.into(), ..sorted(column, descending) };
        let mut script = Script::started();
        let batch = script.batch(8);
        let mut listing = Listing::default();
        for (index, amount, is_looked_at) in moves {
            script.now += u64::from(amount) * 100;
            let table = script.session.batch(batch).unwrap();
            match table.member(index).filter(|member| member.is_live()).and_then(|member| member.id.task()) {
                Some(member) => script.end_item(member, refund("phone", amount.into()).filter(|_| amount > 0)),
                None => _ = script.begin_item(batch, index),
            }
            if is_looked_at {
                listing.catch_up(&script.session.batch(batch).unwrap(), &query);
                prop_assert_eq!(&listing.order, &script.listed(batch, &query));
            }
        }
    }
}
