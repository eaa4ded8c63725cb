//! Writing Markdown.

use crate::markdown;
use crate::session::{delegation, fold, records};
use braid_shared::State;
use proptest::prelude::*;
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;

#[test]
fn the_conversation_comes_first_and_then_each_sub_agent() {
    assert_eq!(markdown(&State::from_records(&delegation())), include_str!("delegation.md"));
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "<script>",
        "<img src=x",
        ">",
        "<!--",
        "-->",
        "![a](b)",
        "![",
        "](c)",
        "```",
        "~~~",
        "`",
        "\n",
        "\n\n",
        "\r",
        "    ",
        "\\",
        "- ",
        "x",
        "[a](javascript:b)",
        "[a](java&#x73;cript&colon;b)",
        "<JavaScript:b>",
        "[a]: data:b",
        "[a]",
        "![a]",
        "](vbscript:\u{1}b)",
        "[",
        "\u{1b}",
        "\u{9b}",
        "\u{202e}",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, cases: 3000, ..Default::default() })]

    #[test]
    fn no_text_becomes_active_or_hides_what_follows(text in awkward_text(), other in awkward_text()) {
        let document = markdown(&fold(json!([
            {"type": "user_message", "text": text, "attachments": [{"name": text, "hash": "0".repeat(32), "size": 1}]},
            {"type": "inbox_read"},
            {"type": "assistant_message", "text": text, "reasoning": other},
            {"type": "tool_call", "tool_call_id": "c1", "tool_name": text, "parameters": {text.clone(): text}},
            {"type": "tool_call_result", "tool_call_id": "c1", "tool_name": text, "result": text, "is_error": false},
            {"type": "assistant_message", "text": "*End*"},
        ])));
        let events: Vec<_> = Parser::new(&document).collect();
        let active = |event: &Event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }));
        prop_assert!(!events.iter().any(active), "{document}");
        let has_scheme = |event: &Event| matches!(event, Event::Start(Tag::Link { dest_url, .. }) if dest_url.split(['/', '?', '#']).next().unwrap().contains(':'));
        prop_assert!(!events.iter().any(has_scheme), "{document}");
        prop_assert!(!document.contains(['\r', '\u{1}', '\u{1b}', '\u{9b}', '\u{202e}']), "{document:?}");
        prop_assert!(events.contains(&Event::Text("End".into())), "{document}");
    }
}

#[test]
fn ordinary_links_stay() {
    let links = "[a](https://example.com/a:b) <mailto:a@example.com> [b](docs/b.md#c:d)";
    let document =
        markdown(&fold(json!([{"type": "assistant_message", "text": format!("{links} [c](javascript:d)")}])));
    assert!(document.ends_with(&format!("> {links} \\[c\\](javascript:d)\n")), "{document}");
}

#[test]
fn rejected_edited_and_unsandboxed_calls_are_marked() {
    let call = |id| json!({"type": "tool_call", "tool_call_id": id, "tool_name": "bash", "parameters": {}});
    let ask = |id, call, held| json!({"type": "approval_requested", "approval_id": id, "tool_call_id": call, "held": held, "reason": "", "grant": "network", "detail": ""});
    let answer = |id, answer| json!({"type": "approval_resolved", "approval_id": id, "answer": answer});
    let result = |id, is_error| json!({"type": "tool_call_result", "tool_call_id": id, "tool_name": "bash", "result": "", "is_error": is_error});
    let session = records(json!([
        {"type": "assistant_message"},
        call("c1"), ask("a1", "c1", false), answer("a1", json!({"decision": "reject"})), result("c1", true),
        call("c2"), ask("a2", "c2", false), answer("a2", json!({"decision": "edit", "parameters": {}})),
        {"type": "tool_started", "tool_call_id": "c2", "unsandboxed": true}, result("c2", false),
        call("c3"), ask("a3", "c3", true), answer("a3", json!({"decision": "reject"})), result("c3", true),
    ]));
    let document = markdown(&State::from_records(&session));
    assert_eq!(
        document.lines().filter(|line| line.starts_with("**Tool")).collect::<Vec<_>>(),
        [
            "**Tool: bash (rejected by the user)**",
            "**Tool: bash (edited by the user, outside the sandbox)**",
            "**Tool: bash (failed)**",
        ]
    );
    let step = &crate::atif(&1.into(), &session)["steps"][0];
    let marks = |list: &serde_json::Value, name: &str| [0, 1, 2].map(|index| list[index]["extra"][name] == true);
    assert_eq!(marks(&step["observation"]["results"], "rejected"), [true, false, false]);
    assert_eq!(marks(&step["tool_calls"], "unsandboxed"), [false, true, false]);
}

#[test]
fn a_batch_and_attempts_each_have_a_table() {
    let document = markdown(&State::from_records(&crate::session::groups()));
    let lines: Vec<&str> = document.lines().filter(|line| line.starts_with("| ") || line.contains("Batch")).collect();
    assert_eq!(
        lines,
        [
            "**Started by the user** as Batch c1: Count",
            "## Batch c1: Count",
            "| Item | Sub-agent | Status | Result |",
            r"| a\|b | c2 | completed | 1 |",
            r"| \<c> | c4 | failed | No again. |",
            "| d |  | not started |  |",
            "| Sub-agent | Model | Status | Check | Lines |",
            "| c6 | p/small | completed | failed | +3 −1 |",
            "| c7 | p/small | completed, kept | passed | +3 −1 |",
        ]
    );
}

#[test]
fn a_check_follows_the_answer_that_it_tested() {
    let document = markdown(&State::from_records(&crate::session::groups()));
    let ending = "> Done.\n\n**Tool: bash (the check)**\n\n*command*: make test\n\n```text\n12 passed\n```\n";
    assert!(document.ends_with(ending), "{document}");
}
