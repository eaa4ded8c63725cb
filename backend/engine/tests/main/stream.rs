//! What subscribers get.

use crate::fixture::*;
use braid_engine::Subscription;
use braid_engine::shared::{Drafts, Frame, MAIN};
use braid_testkit::{Script, call, json, say};

async fn text_so_far(events: &mut Subscription, length: usize) -> String {
    let mut drafts = Drafts::default();
    while drafts.of(MAIN).is_none_or(|draft| draft.text.len() < length) {
        events.next().await.unwrap().iter().for_each(|frame| drafts.apply(frame));
    }
    drafts.of(MAIN).unwrap().text.clone()
}

#[tokio::test]
async fn a_late_subscriber_gets_the_same_draft_as_an_early_one() {
    let text = "你好, 🙂 world. ".repeat(20);
    let fixture = Fixture::new(Script::new().agent("Go", [say(&text).paced(3, 1).gate("start").pause("end")]));
    let session = fixture.run("Go").await;
    let mut early = session.subscribe(0);
    fixture.model.release("start");
    assert_eq!(text_so_far(&mut early, text.len()).await, text);
    assert_eq!(text_so_far(&mut session.subscribe(2), text.len()).await, text);
}

#[tokio::test]
async fn a_stalled_subscriber_holds_up_nothing_and_misses_nothing_from_any_position() {
    let looks = (0..100).map(|n| say("Looking.").and(call("ls", json!({ "path": n.to_string() }))));
    let fixture = Fixture::new(Script::new().agent("Go", looks.chain([say("Done.")])));
    let session = fixture.run("Go").await;
    let stalled = session.subscribe(0);
    fixture.answer(&session).await;

    let records: Vec<Frame> = session.records().into_iter().map(Frame::Record).chain([Frame::CaughtUp]).collect();
    for (after, events) in
        [(0, stalled)].into_iter().chain((0..records.len()).map(|after| (after, session.subscribe(after as u64))))
    {
        let (mut events, mut frames) = (events.until_idle(), Vec::new());
        while let Some(batch) = events.next().await {
            frames.extend(batch);
        }
        assert!(frames == records[after..], "after {after}");
    }
}
