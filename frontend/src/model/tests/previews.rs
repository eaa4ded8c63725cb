//! Code, diffs, tables, terminals, unfinished JSON and numbers.

use super::seeded;
use crate::model::code::{self, Mark};
use crate::model::{format, partial::PartialString, table, terminal};
use braid_shared::Usage;
use proptest::prelude::*;

#[test]
fn a_diff_is_numbered_and_its_short_gaps_are_filled() {
    let after: String = (1..=30).map(|number| format!("{number}\n")).collect();
    let lines = code::diff("--- a\n+++ a\n@@ -3,2 +3,2 @@\n-old\n+3\n 4\n\\ No newline at end of file\n", &after);
    let expected = [
        (1, Mark::Same, "1"),
        (2, Mark::Same, "2"),
        (0, Mark::Removed, "old"),
        (3, Mark::Added, "3"),
        (4, Mark::Same, "4"),
        (0, Mark::Gap, ""),
    ];
    assert_eq!(lines.iter().map(|line| (line.number, line.mark, line.text)).collect::<Vec<_>>(), expected);
}

#[test]
fn tokens_that_do_not_fit_their_line_lose_no_text() {
    let mut html = String::new();
    code::push_tokens(&mut html, "if <中>", Some(&vec![2, 4, 3, 99, 50, 0]));
    assert_eq!(html, "<span class=\"t-keyword\">if</span> &lt;中&gt;");
}

#[test]
fn code_cannot_reverse_its_own_reading_order() {
    let lines: Vec<_> = code::numbered("a\u{202e}b", 1).collect();
    assert_eq!(code::html(&lines, &[]), "<div class=\"line\" data-n=\"1\">a\u{fffd}b</div>");
}

#[test]
fn a_plain_pattern_is_marked_in_its_hits() {
    let lines: Vec<_> = code::numbered("a.rs:7:x <b> a.c", 1).collect();
    assert!(code::hits(&lines, "<b>").ends_with("data-n=\"7\">x <mark>&lt;b&gt;</mark> a.c</div>"));
    assert!(["a.c", "", "rs"].iter().all(|pattern| !code::hits(&lines, pattern).contains("<mark>")));
}

#[test]
fn a_page_is_bounded_in_lines_and_in_bytes() {
    for (text, lines) in [("a\n".repeat(1000), 200), ("中".repeat(100_000), 1)] {
        let (page, more) = code::paginate(&mut code::numbered(&text, 1), 1);
        assert_eq!((page.len(), more, page[0].text.len() < 50_000), (lines, true, true));
        assert!(!code::paginate(&mut code::numbered(&text, 1), 16).1);
    }
}

#[test]
fn the_result_of_read_file_is_split_from_its_numbers_and_note() {
    assert_eq!(code::read_result("7\ta\tb\n8\t\n[More follows.]"), (7, "a\tb\n\n".into(), "[More follows.]"));
}

#[test]
fn a_terminal_keeps_colours_and_overwrites_progress_bars() {
    let output = "\x1b[1;31m<no>\x1b[0m ok\r\n10%\r99%\n\x1b]0;title\x07\x1b[38;5;46m中";
    assert_eq!(
        terminal::html(output),
        "<span class=\"ansi-1 bold\">&lt;no&gt;</span> ok\n99%\n<span class=\"ansi-2\">中</span>"
    );
}

#[test]
fn a_table_reads_quotes_and_windows_line_ends() {
    let html = "<table><tr><th>a</th><th>b</th><tr><td>1,&quot;2&quot;</td><td>&lt;i&gt;</td></table>";
    assert_eq!(table::html("a,b\r\n\"1,\"\"2\"\"\",<i>\r\n\r\n", b',', 5), (html.into(), false));
    assert!(table::html("a\n1\n2", b',', 1).1);
}

#[test]
fn numbers_read_well_and_no_cost_is_invented() {
    let usage = Usage { input: 40_000, output: 8250, cached: 28_400, ..Usage::default() };
    assert_eq!(format::usage(&usage), "48.2k tokens · 71% cached");
    assert_eq!([90_000, 1_999_000, 1201].map(braid_shared::money::display), ["$0.09", "$2.00", "$0.0013"]);
    assert_eq!([3, 1450, 125_000].map(format::duration), ["3 ms", "1.4 s", "2 min 5 s"]);
    assert_eq!(
        ["2.5", "10", "1,5", "-1"].map(braid_shared::money::parse),
        [Some(2_500_000), Some(10_000_000), None, None]
    );
    assert_eq!([2_500_000, 10_000_000, 0].map(braid_shared::money::exact), ["2.5", "10", "0"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_argument_decodes_the_same_however_it_is_cut(content in "[a\"\\\\\n\t中😀]{0,20}", step in 1..7usize) {
        let escaped = serde_json::to_string(&content).unwrap().replace('😀', "\\ud83d\\ude00");
        let json = format!("{{\"file_path\": \"content\", \"content\" : {escaped}}}");
        let mut partial = PartialString::default();
        for end in (0..json.len() + step).step_by(step) {
            partial.advance(braid_shared::text::head(&json, end), "content");
            prop_assert!(content.starts_with(&partial.text));
        }
        prop_assert_eq!((partial.newlines, partial.text), (content.matches('\n').count(), content));
    }
}
