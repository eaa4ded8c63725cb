//! The wire format of frames, and the promises that drafts and text cutting make.

use braid_shared::event::{AssistantMessage, ToolCall};
use braid_shared::{CallId, Delta, DeltaKind, Drafts, Event, Frame, Hash, Record, SessionId, text};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

fn record(seq: u64, agent: Option<CallId>, event: Event) -> Frame {
    Frame::Record(Record { seq, at: 7, agent: agent.into(), more: false, event }.into())
}

#[test]
fn frames_are_flat_objects_that_read_back() {
    let call = ToolCall::new(CallId(2), "ls", json!({ "type": "x", "seq": 9 }));
    let output = Delta { tool_call_id: Some(CallId(2)), ..Delta::new(DeltaKind::Output, braid_shared::MAIN, "你好") };
    let cases = [
        (
            record(5, Some(CallId(1)), Event::ToolCall(call)),
            json!({ "seq": 5, "at": 7, "sub_agent_task_id": "c1", "type": "tool_call", "tool_call_id": "c2",
                    "tool_name": "ls", "parameters": { "type": "x", "seq": 9 } }),
        ),
        (record(6, None, Event::RunStarted), json!({ "seq": 6, "at": 7, "type": "run_started" })),
        (Frame::Delta(output), json!({ "type": "output_delta", "text": "你好", "tool_call_id": "c2" })),
        (Frame::CaughtUp, json!({ "type": "caught_up" })),
    ];
    for (frame, expected) in cases {
        assert_eq!(serde_json::to_value(&frame).unwrap(), expected);
        assert_eq!(Frame::from_json(&expected.to_string()).unwrap(), frame);
    }
}

#[test]
fn an_id_is_never_a_path() {
    for text in ["", "..", "a/b", "a\\b", "a\0", "é"] {
        assert!(text.parse::<SessionId>().is_err() && text.parse::<Hash>().is_err(), "{text:?}");
    }
}

fn frame() -> impl Strategy<Value = Frame> {
    (0..3u32, 0..6u8, "[a-c你🙂]{1,4}", 0..2usize).prop_map(|(agent, kind, text, index)| {
        let agent = (agent > 0).then_some(CallId(agent));
        Frame::Delta(match kind {
            0 => return record(1, agent, Event::AssistantMessage(AssistantMessage::default())),
            1 => Delta::new(DeltaKind::Reasoning, agent.into(), text),
            2 => Delta { index, tool_name: Some("ls".into()), ..Delta::new(DeltaKind::Arguments, agent.into(), text) },
            3 => Delta { tool_call_id: Some(CallId(9)), ..Delta::new(DeltaKind::Output, agent.into(), text) },
            _ => Delta::new(DeltaKind::Text, agent.into(), text),
        })
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn reconnecting_at_any_frame_gives_the_same_drafts(frames in prop::collection::vec(frame(), 1..40), cuts: [prop::sample::Index; 2]) {
        let fold = |mut drafts: Drafts, frames: &[Frame]| {
            frames.iter().for_each(|frame| drafts.apply(frame));
            drafts
        };
        let back = cuts[0].index(frames.len());
        let dropped = cuts[1].index(back + 1);
        let current = fold(Drafts::default(), &frames[..back]).into_deltas().into_iter().map(Frame::Delta);
        let resumed: Vec<Frame> = [Frame::CaughtUp].into_iter().chain(current).chain(frames[back..].iter().cloned()).collect();
        prop_assert_eq!(fold(fold(Drafts::default(), &frames[..dropped]), &resumed), fold(Drafts::default(), &frames));
    }

    #[test]
    fn text_is_cut_between_characters(whole in "[a你🙂]{0,12}", bytes in 0..50usize) {
        let (head, tail) = (text::head(&whole, bytes), text::tail(&whole, bytes));
        prop_assert!(whole.starts_with(head) && whole.ends_with(tail));
        for part in [head, tail] {
            prop_assert!(part.len() <= bytes && part.len() + 3 >= bytes.min(whole.len()));
        }
    }
}
