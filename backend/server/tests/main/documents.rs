//! Documents in a whole run.

use crate::fixture::*;
use braid_testkit::{Script, bash, call, say, write};
use serde_json::json;

/// A PDF that is all text, as a model might write one.
pub fn pdf(text: &str) -> String {
    let operators = format!("BT /F 12 Tf ({text}) Tj ET");
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/MediaBox[0 0 9 9]/Contents 4 0 R/Resources<</Font<</F<</Subtype/Type1/BaseFont/Courier>>>>>>>>",
        &format!("<</Length {}>>\nstream\n{operators}\nendstream", operators.len()),
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 5\n0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Root 1 0 R/Size 5>>\nstartxref\n{}\n%%EOF\n", file.len())
}

#[tokio::test]
async fn an_agent_replaces_only_a_document_that_it_wrote_as_text() {
    let read = |path: &str| call("read_file", json!({"file_path": path}));
    let steps = [
        read("theirs.pdf"),
        write("theirs.pdf", "Notes"),
        bash("cp theirs.pdf copy.pdf"),
        write("copy.pdf", "Notes"),
        write("own.pdf", &pdf("First")),
        read("own.pdf"),
        write("own.pdf", &pdf("Second")),
        say("Done."),
    ];
    let f = Fixture::new(Script::new().agent("Go", steps));
    f.write("work/theirs.pdf", pdf("Theirs"));
    f.run(&["run", "Go"]).await.output();
    let requests = f.model.requests();
    assert_eq!(requests[1].results()[0], "[It is a PDF of 1 page.]\n[Page 1]\n1\tTheirs");
    assert!(requests[2].results()[0].contains("writing text over it would destroy it"));
    assert_eq!(
        ["theirs", "copy", "own"].map(|name| f.read(&format!("work/{name}.pdf"))),
        ["Theirs", "Theirs", "Second"].map(pdf)
    );
}
