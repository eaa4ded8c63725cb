//! Markdown: never markup, and the same whether it streams or not.

use super::seeded;
use crate::model::markdown::{Assets, Needs, Stream, html};
use braid_shared::Text;
use braid_shared::api::{Drawing, Notation};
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

const MATHS_PIECES: [&str; 8] = ["$", "$$", "\\(", "\\)", "\\[ ", "\\]", "&#xFDD1;0", "[a](<$\"><i>$>)"];

fn documents(further: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    prop::collection::vec(prop::sample::select([&PIECES[..], further].concat()), 0..24)
        .prop_map(|pieces| pieces.concat())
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
    fn no_document_yields_a_foreign_element_attribute_or_address(document in documents(&MATHS_PIECES)) {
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
    fn streaming_ends_in_the_same_document(document in documents(&[]), step in 1..9usize) {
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

#[test]
fn an_address_keeps_its_chinese_and_leaves_the_sentence_around_it() {
    for (text, address) in [
        ("见https://zh.wikipedia.org/wiki/北京。", "https://zh.wikipedia.org/wiki/北京"),
        ("（https://zh.wikipedia.org/wiki/C语言）", "https://zh.wikipedia.org/wiki/C语言"),
        ("https://a.org/s?q=北京2008年&p=1，好", "https://a.org/s?q=北京2008年&amp;p=1"),
        ("打开https://a.org/docs然后阅读", "https://a.org/docs"),
        ("访问 https://a.org查看", "https://a.org"),
        ("See https://fr.wikipedia.org/wiki/Été.", "https://fr.wikipedia.org/wiki/Été"),
    ] {
        assert!(html(text, &()).contains(&format!("href=\"{address}\">{address}</a>")), "{}", html(text, &()));
    }
}

#[test]
fn any_emphasis_may_touch_punctuation_in_chinese() {
    for (text, shown) in [
        ("*斜体。*后文", "<em>斜体。</em>后文"),
        ("前***（都有）***后", "前<em><strong>（都有）</strong></em>后"),
        ("~~删去。~~后文", "<del>删去。</del>后文"),
        ("增长**50%**以上", "增长<strong>50%</strong>以上"),
        ("用**`a`**即可", "用<strong><code>a</code></strong>即可"),
        (r"甲\*乙\*丙", "甲*乙*丙"),
    ] {
        assert_eq!(html(text, &()), format!("<p dir=\"auto\">{shown}</p>\n"));
    }
}

fn formulas(text: &str) -> Vec<String> {
    let show =
        |it: &Drawing| format!("{}{}", if it.notation == Notation::DisplayMath { "display " } else { "" }, it.source);
    Needs::of(text).formulas.iter().map(show).collect()
}

#[test]
fn formulas_are_found_as_models_write_them() {
    assert_eq!(
        formulas(r"$a*b*c$, \(x_1\), $$y$$, \[z^2\] 和$\alpha$是 $ n $"),
        ["a*b*c", "x_1", "display y", "display z^2", r"\alpha", "n"]
    );
    assert_eq!(formulas("\\[\na\n=\n    b \\\\[2pt]\n- c\n\\]"), ["display a\n=\n    b \\\\[2pt]\n- c"]);
    assert_eq!(formulas("> $$\n> a\n> $$\n\n```math\nb\n```"), ["display a", "display b\n"]);
    assert_eq!(formulas("| $|x|$ |\n|-|\n\nIt costs $5, so $p$ is the $n$th."), ["|x|", "p", "n"]);
}

#[test]
fn a_long_text_of_unclosed_delimiters_has_no_formula() {
    assert_eq!(formulas(&r"$5 \( \[ ".repeat(30_000)), [""; 0]);
}

#[test]
fn prices_variables_code_and_escaped_brackets_stay_text() {
    for text in [
        "$5 and $6",
        "$5-$10, or 5$ and 6$",
        "价格是$5，折后为4$",
        "| Price ($) | Cost ($) |",
        "$HOME/$USER and ${A}${B}",
        "`$a$` and\n\n```\n$$b$$\n```",
        r"\$a\$ and \[1\]",
        "https://a.org/?$a$",
        "$$a\n\nb$$",
    ] {
        assert_eq!(formulas(text), [""; 0], "{text}");
    }
}

/// A workspace with two files, and a server that draws whatever it is sent as itself.
struct Everything;

impl Assets for Everything {
    fn file(&self, link: &str) -> Option<Text> {
        ["api/app.js", "报告.md", "Makefile", "app/(auth)/page.tsx", "app/[[...slug]].tsx"]
            .contains(&link)
            .then(|| link.into())
    }

    fn drawing(&self, drawing: &Drawing) -> Option<Text> {
        Some(drawing.source.clone())
    }
}

#[test]
fn a_formula_shows_its_source_unless_it_has_been_drawn_as_inert_markup() {
    let shown = |text, assets| html(text, assets).replace("<p dir=\"auto\">", "").replace("</p>\n", "");
    assert_eq!(shown(r"\(a<b*c*\)", &()), r#"<span class="literal">\(a&lt;b*c*\)</span>"#);
    assert_eq!(shown("$<math></math>$", &Everything), "<math></math>");
    assert_eq!(shown("$<img>$", &Everything), r#"<span class="literal">$&lt;img&gt;$</span>"#);
    assert_eq!(shown("[a]($<math></math>$)", &Everything), r#"<a title="$&lt;math&gt;&lt;/math&gt;$">a</a>"#);
}

#[test]
fn a_path_may_have_brackets_or_no_extension() {
    let linked = |text| {
        let shown = html(text, &Everything);
        shown.split("data-file=\"").skip(1).filter_map(|it| it.split('"').next()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(linked("Run `Makefile`, not a Makefile."), "Makefile");
    assert_eq!(linked("见app/(auth)/page.tsx和 (app/[[...slug]].tsx)."), "app/(auth)/page.tsx app/[[...slug]].tsx");
    assert_eq!(linked("(api/app.js) and/(api/app.js). [api/app.js]"), "api/app.js api/app.js api/app.js");
}

#[test]
fn only_the_paths_of_real_files_become_links() {
    let shown = html(
        "In api/app.js:15. `api/app.js:3-4`, [it](api/app.js#L7), 见api/app.js和 报告.md；not x/api/app.js, `b.js` or [c](c.js).",
        &Everything,
    );
    let buttons: Vec<&str> = shown.split("data-file=").skip(1).filter_map(|it| it.split("</button>").next()).collect();
    assert_eq!(
        buttons,
        [
            r#""api/app.js" data-lines="15-15">api/app.js:15"#,
            r#""api/app.js" data-lines="3-4"><code>api/app.js:3-4</code>"#,
            r#""api/app.js" data-lines="7-7">it"#,
            r#""api/app.js">api/app.js"#,
            r#""报告.md">报告.md"#,
        ]
    );
    assert_eq!(Needs::of("Version 1.2 took 3/4 of a day: 10:30."), Needs::default());
}
