//! Mentions as people type them: with lines, or with prose right after the name.

use crate::fixture::*;
use braid_engine::shared::Event;
use braid_testkit::{Script, say};

type Texts = &'static [&'static str];

#[tokio::test]
async fn a_mention_may_name_lines_or_run_into_the_next_word() {
    let cases: [(&str, Texts, Texts, Texts); 8] = [
        ("@a.js:2.", &["@a.js:2"], &["line 2 of the file a.js", "first", "fourth"], &[]),
        ("@a.js:2:7", &["@a.js:2"], &["line 2 of the file a.js"], &[]),
        ("@a.js#L2-3", &["@a.js#L2-3"], &["lines 2 to 3", "second", "third"], &["first", "fourth"]),
        ("@a.js:1-2的 @\"a.js\"#L3-L4", &["@a.js:1-2", "@\"a.js\"#L3-L4"], &["lines 1 to 2", "lines 3 to 4"], &[]),
        ("@a.js#L90-99", &["@a.js#L90-99"], &["has 4 lines"], &["first"]),
        ("@a.js's 看@a.js的内容", &["@a.js", "@a.js"], &["the file a.js", "first"], &[]),
        ("@b:2", &["@b:2"], &["odd name"], &["plain name"]),
        ("@b文.md", &[], &[], &["plain name"]),
    ];
    for (typed, words, shown, left_out) in cases {
        let fixture = Fixture::new(Script::new().agent("See", [say("Ok.")]));
        fixture.put("a.js", "first\nsecond\nthird\nfourth\n");
        fixture.put("b", "plain name");
        fixture.put("b:2", "odd name");
        let session = fixture.run(&format!("See {typed}")).await;
        fixture.answer(&session).await;
        let heard = fixture.last_request().join("\n");
        assert_has(&heard, shown);
        assert!(left_out.iter().all(|part| !heard.contains(part)), "{heard}");
        let marked = session.records().iter().find_map(|record| match &record.event {
            Event::UserMessage(message) => Some(message.mentions.join(" ")),
            _ => None,
        });
        assert_eq!(marked, Some(words.join(" ")));
    }
}
