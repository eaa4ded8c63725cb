//! Writing Markdown.

use crate::session::{delegation, fold};
use braid_export::markdown;
use proptest::prelude::*;
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;

#[test]
fn the_conversation_comes_first_and_then_each_sub_agent() {
    assert_eq!(markdown(&delegation()), include_str!("delegation.md"));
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
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn no_text_becomes_html_or_an_image_or_hides_what_follows(text in awkward_text()) {
        let document = markdown(&fold(json!([
            {"type": "user_message", "text": text, "attachments": [{"name": text, "hash": "0".repeat(32), "size": 1}]},
            {"type": "inbox_read"},
            {"type": "assistant_message", "text": text},
            {"type": "tool_call", "tool_call_id": "c1", "tool_name": text, "parameters": {text.clone(): text}},
            {"type": "tool_call_result", "tool_call_id": "c1", "tool_name": text, "result": text, "is_error": false},
            {"type": "assistant_message", "text": "*End*"},
        ])));
        let events: Vec<_> = Parser::new(&document).collect();
        let active = |event: &Event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }));
        prop_assert!(!events.iter().any(active), "{document}");
        prop_assert!(events.contains(&Event::Text("End".into())), "{document}");
    }
}
