//! What exports and `run --json` hold of a real session.

use crate::fixture::Fixture;
use base64::{Engine, prelude::BASE64_STANDARD};
use braid_testkit::{Script, bash, say};
use serde_json::Value;

#[tokio::test]
async fn html_has_the_deliverables_and_little_of_what_was_installed() {
    let script = "for folder in .venv/lib deps/lib; do mkdir -p $folder; done; touch .venv/pyvenv.cfg
        for n in $(seq 150); do for folder in .venv/lib deps/lib; do head -c 99999 /dev/urandom > $folder/$n; done; done
        mkdir -p deps/lib/z out; yes 'The chart' | head -c 200000 > deps/lib/z/chart.svg; echo 'The report' > out/report.md";
    let fixture = Fixture::new(Script::new().agent("Begin", [bash(script), say("See `deps/lib/z/chart.svg`.")]));
    let ran = fixture.run(&["run", "Begin"]).await;
    let html = fixture.run(&["export", ran.session()]).await;
    let data = html.output().rsplit_once("braid-export\">").unwrap().1.split('<').next().unwrap();
    let data: Value = serde_json::from_str(data).unwrap();
    let resources = data["resources"].as_object().unwrap().values();
    let contents: Vec<_> = resources.map(|it| BASE64_STANDARD.decode(it.as_str().unwrap()).unwrap()).collect();
    for deliverable in ["work/out/report.md", "work/deps/lib/z/chart.svg"] {
        assert!(contents.contains(&fixture.read(deliverable).into_bytes()), "{deliverable}");
    }
    assert!(contents.iter().map(Vec::len).sum::<usize>() < 5 << 20);
}

#[tokio::test]
async fn json_has_no_raw_control_character_and_means_the_same() {
    let text = "\u{1b}[2J \u{9b}2J \u{7f} \u{202e}txt.exe";
    let fixture = Fixture::new(Script::new().agent("Begin", [say(text)]));
    let ran = fixture.run(&["run", "--json", "Begin"]).await;
    let atif = fixture.run(&["export", ran.session(), "--format", "atif"]).await;
    for json in [ran.output(), atif.output()] {
        assert!(json.is_ascii() && !json.contains(['\u{1b}', '\u{7f}']), "{json:?}");
    }
    let records: Vec<Value> = ran.output().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(records.iter().any(|record| record["text"] == text));
    assert_eq!(serde_json::from_str::<Value>(atif.output()).unwrap()["steps"][1]["message"], text);
}

#[tokio::test]
async fn markdown_masks_a_secret_that_it_has_escaped() {
    let fixture = Fixture::new(Script::new().agent("Begin", [bash("true sk_live_0123456789abcdef"), say("Done.")]));
    let ran = fixture.run(&["run", "Begin"]).await;
    fixture.write("work/.env", "API_KEY=sk_live_0123456789abcdef\n");
    let markdown = fixture.run(&["export", ran.session(), "--format", "markdown"]).await;
    assert!(markdown.output().contains("*command*: true [redacted]\n"), "{markdown:?}");
}
