//! Formulas, diagrams, pages and sheets, as the page is given them.

use crate::samples::{page, pdf, xlsx};
use braid_shared::api::{DocumentPart, Drawing, Notation, Unreadable};
use braid_tools::{PreviewError, document_part, draw};

async fn drawn(notation: Notation, sources: &[&str]) -> Vec<Option<String>> {
    let drawings: Vec<Drawing> = sources.iter().map(|source| Drawing { notation, source: (*source).into() }).collect();
    draw(&drawings).await.into_iter().map(|markup| Some(markup?.to_string())).collect()
}

#[tokio::test]
async fn a_formula_that_fails_takes_no_other_with_it() {
    let nested = "{".repeat(30_000);
    let markup = drawn(Notation::InlineMath, &[r"\nosuch", r"\operatorname{<img>}", &nested, "a<b"]).await;
    assert_eq!(markup, [None, None, None, Some("<math><mi>a</mi><mo>&lt;</mo><mi>b</mi></math>".into())]);
}

#[tokio::test]
async fn what_models_often_write_is_understood() {
    let cases = [
        (r"\boxed{x}", r#"<mrow class="boxed"><mi>x</mi></mrow>"#),
        (r"\textcolor{red}{x}", r##"<mrow mathcolor="#FF0000"><mi>x</mi></mrow>"##),
        (r"x \tag{3}", "<mtext>(3)</mtext>"),
        (r"\mbox{速度}", "<mtext>速度</mtext>"),
        (r"\text{a_b\_c}_d", "<msub><mtext>a_b_c</mtext><mi>d</mi></msub>"),
        (r"a \\[2pt] b", "</mtr><mtr><mtd><mi>b</mi>"),
        (r"\sum_{\substack{a\\b}}", "</mtr><mtr>"),
        (
            r"\begin{equation}a\label{first}\end{equation}",
            r#"<mi>a</mi></mtd><mtd data-style="width: 50%"></mtd></mtr>"#,
        ),
    ];
    let markup = drawn(Notation::DisplayMath, &cases.map(|(source, _)| source)).await;
    for ((source, part), markup) in cases.iter().zip(markup) {
        assert!(markup.as_ref().is_some_and(|markup| markup.contains(part)), "{source}: {markup:?}");
    }
}

#[tokio::test]
async fn a_diagram_is_an_svg_unless_it_is_no_diagram() {
    let markup = drawn(Notation::Mermaid, &["flowchart LR\n A[开始] --> B[\"R & D\"]", "Just words"]).await;
    let svg = markup[0].as_ref().unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("开始") && svg.contains("R &amp; D"), "{svg}");
    assert_eq!(markup[1], None);
}

#[tokio::test]
async fn a_sequence_diagram_need_not_declare_every_participant() {
    let cases = [
        ("participant A\nparticipant B\nA->>+B: hello\nB-->>-A: bye", true),
        ("actor U\nU->>B: hello", true),
        ("participant A\nloop a->b\nA->>A: hello\nend", true),
        ("participant A\nloop never closed\nA->>B: hello", false),
    ];
    for (body, is_valid) in cases {
        let markup = drawn(Notation::Mermaid, &[&format!("sequenceDiagram\n{body}")]).await;
        assert_eq!(markup[0].as_ref().map(|svg| svg.contains("hello")), is_valid.then_some(true), "{body}");
    }
}

#[tokio::test]
async fn each_page_of_a_pdf_is_drawn() {
    let file = pdf(&[page(&[]), page(&["Words"])]);
    let has_glyphs = async |index| match document_part(&file[..], index).await.unwrap() {
        DocumentPart::Page { pages: 2, svg } => svg.contains("<use"),
        other => panic!("{other:?}"),
    };
    assert_eq!([has_glyphs(0).await, has_glyphs(1).await], [false, true]);
    assert!(matches!(document_part(&file[..], 2).await, Err(PreviewError::NoSuchPart { .. })));
    assert_eq!(document_part(&b"%PDF-1.4 no"[..], 0).await.unwrap(), DocumentPart::Unreadable(Unreadable::Damaged));
}

#[tokio::test]
async fn a_sheet_keeps_its_places_and_says_when_it_is_cut() {
    let sparse = r#"<row r="2"><c r="A2" t="s"><v>0</v></c><c r="C2" t="str"><v>a, "b"</v></c></row>
        <row r="900000"><c r="B900000" s="1"><v>45000</v></c></row>"#;
    let long: String = (1..=10_001).map(|row| format!(r#"<row r="{row}"><c r="A{row}"><v>1</v></c></row>"#)).collect();
    let file = xlsx(&[("Sparse", sparse), ("Long", &long)]);
    let csv = "#,A,B,C\n2,\"茶\",,\"a, \"\"b\"\"\"\n900000,,\"2023-03-15\",\n".into();
    let sheets = vec!["Sparse".into(), "Long".into()];
    assert_eq!(
        document_part(&file[..], 0).await.unwrap(),
        DocumentPart::Sheet { sheets, hidden: Vec::new(), csv, is_cut: false }
    );
    let long = document_part(&file[..], 1).await.unwrap();
    assert!(matches!(long, DocumentPart::Sheet { csv, is_cut: true, .. } if csv.ends_with("\n10000,\"1\"\n")));
}
