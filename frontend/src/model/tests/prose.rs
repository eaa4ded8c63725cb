//! Markdown: never markup, and the same whether it streams or not.

use super::seeded;
use crate::model::markdown::{Stream, html};
use proptest::prelude::*;

const PIECES: [&str; 31] = [
    "<script>alert(1)</script>",
    "<img src=x onerror=y>",
    "<div>\n",
    "<!--",
    "![a](https://example.com/a.png)",
    "![<b>](//example.com/a.png)",
    "[a](javascript:alert(1))",
    "[a](data:text/html,x)",
    "<https://a.b/\"c>",
    "[a](x \"\\\" onclick=\\\"y\")",
    "```\"><i>\n",
    "```\n",
    "| a | b |\n|:-:|--:|\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "- [x] ",
    "**",
    "`",
    "text 中文",
    "    ",
    "\n",
    "\n\n",
    "---\n",
    "&lt;b&gt;",
    " https://a.b/c_d\"onclick=\"y ",
    " javascript://a.b/c ",
    "<br>",
    "**注：**",
    "> [!NOTE]\n",
];

fn documents() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&PIECES[..]), 0..24).prop_map(|pieces| pieces.concat())
}

fn streamed(text: &str, step: usize) -> (String, usize) {
    let (mut stream, mut settled, mut open, mut largest) = (Stream::default(), String::new(), String::new(), 0);
    for end in (0..text.len() + step).step_by(step) {
        let done;
        (done, open) = stream.advance(braid_shared::text::head(text, end));
        largest = largest.max(open.len());
        settled += &done;
    }
    (settled + &open, largest)
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 1000, ..seeded() })]

    #[test]
    fn no_document_yields_a_foreign_element_attribute_or_address(document in documents()) {
        let elements = "p a div span button pre code table thead tbody tr th td ul ol li blockquote strong em hr br";
        for tag in html(&document, &()).split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
            let name = tag.trim_start_matches('/').split(' ').next().unwrap();
            let is_heading = name.len() == 2 && name.starts_with('h');
            prop_assert!(is_heading || elements.split(' ').any(|known| known == name), "{tag}");
            let names: String = tag.split('"').step_by(2).collect();
            prop_assert!(![" on", "src", "style"].iter().any(|bad| names.contains(bad)), "{tag}");
            prop_assert!(!names.contains("href") || tag.contains("href=\"https:"), "{tag}");
        }
    }

    #[test]
    fn streaming_ends_in_the_same_document(document in documents(), step in 1..9usize) {
        prop_assert_eq!(streamed(&document, step).0.replace('\n', ""), html(&document, &()).replace('\n', ""));
    }
}

#[test]
fn html_shows_as_text_and_a_remote_image_as_a_link() {
    let link = "<a target=\"_blank\" rel=\"noopener noreferrer\" href=\"https://example.com/a.png\">[image: cat]</a>";
    assert_eq!(
        html("a <b> ![cat](https://example.com/a.png)", &()),
        format!("<p dir=\"auto\">a &lt;b&gt; {link}</p>\n")
    );
}

#[test]
fn a_long_document_is_chunked_only_between_its_blocks() {
    let shown = html(&"> quote\n> - item\n\ntext\n\n".repeat(3000), &());
    let chunks: Vec<_> = shown.split(crate::model::markdown::CHUNK).skip(1).collect();
    assert_eq!(chunks.len(), 5);
    assert!(
        chunks.iter().all(|it| it.ends_with("</div>") && it.matches("<block").count() == it.matches("</block").count())
    );
}

#[test]
fn a_long_code_block_streams_in_bounded_pieces_and_stays_code() {
    let (shown, largest) = streamed(&format!("```rust\n{}```\n\nAfter\n", "# not a heading\n".repeat(5000)), 700);
    assert!(largest < 10_000, "{largest}");
    assert_eq!((shown.matches("# not a heading").count(), shown.contains("<h1")), (5000, false));
    assert!(shown.ends_with("<p dir=\"auto\">After</p>\n"));
}

#[test]
fn a_bare_address_is_a_link_up_to_the_punctuation_after_it() {
    let link = |address| format!("href=\"{address}\">{address}</a>");
    assert!(html("See https://a.org/x_y_z.", &()).contains(&(link("https://a.org/x_y_z") + ".")));
    assert!(html("见 https://a.org/x，然后", &()).contains(&(link("https://a.org/x") + "，然后")));
    assert_eq!(html("[https://a.org](https://b.org) `https://c.org`", &()).matches("<a ").count(), 1);
}

#[test]
fn bold_text_may_end_in_chinese_punctuation() {
    assert!(html("**注意：**这是**“引文”**吗", &()).contains("<strong>注意：</strong>这是<strong>“引文”</strong>吗"));
    assert!(html("`。**。`", &()).contains("<code>。**。</code>"));
}

#[test]
fn footnotes_alerts_and_breaks_in_cells_are_understood() {
    let shown = html("a[^1]\n\n[^1]: b\n\n> [!WARNING]\n> c\n\n| d<br>e |\n|-|\n", &());
    for part in ["a<sup>[1]</sup>", "<span>[1]</span><p>b", "<strong>Warning</strong><p>c", "d<br>e"] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
}
