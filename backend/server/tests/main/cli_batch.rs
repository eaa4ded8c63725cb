//! `braid batch`, and a batch inside `braid run`.

use crate::cli::on_terminal;
use crate::fixture::{Fixture, Ran, ended, finish_with_input, signal};
use braid_testkit::{Script, Seen, call, json, say, write};
use rustix::process::Signal;

const SCHEMA: &str = r#"{"properties": {"double": {"type": "number"}}, "required": ["double"]}"#;
const DOUBLING: [&str; 8] = ["batch", "Double {n} now", "--items-file", "n.csv", "--schema", SCHEMA, "-o", "out.csv"];

fn number(seen: &Seen) -> usize {
    seen.first_text().split(' ').nth(1).unwrap().parse().unwrap()
}

fn double(seen: &Seen) -> braid_testkit::Step {
    say(json!({"double": number(seen) * 2}).to_string())
}

/// A workspace with the numbers below `count` in `n.csv`.
fn with_numbers(count: usize, script: Script) -> Fixture {
    let fixture = Fixture::new(script);
    fixture.write("work/n.csv", (0..count).fold("n\n".to_owned(), |csv, n| format!("{csv}{n}\n")));
    fixture
}

fn doubled(count: usize) -> String {
    (0..count).fold("n,double,error\n".to_owned(), |csv, n| format!("{csv}{n},{},\n", n * 2))
}

async fn resume(fixture: &Fixture, first: &Ran, flags: &[&str]) -> Ran {
    fixture.run(&[&["batch", "--session", first.session()], flags].concat()).await
}

#[tokio::test]
async fn a_batch_writes_its_rows_with_one_prefix_and_no_main_agent() {
    let fixture = with_numbers(60, Script::new().answer(double));
    let ran = fixture.run(&DOUBLING).await;
    assert_eq!(ran.output(), format!("{}\n", fixture.path("work/out.csv").display()));
    assert_eq!(fixture.read("work/out.csv"), doubled(60));
    assert!(ran.stderr.lines().count() < 20 && ran.stderr.ends_with("Results: 60 of 60\n"), "{}", ran.stderr);
    let requests = fixture.model.requests();
    assert_eq!(requests.len(), 60);
    assert!(!requests[0].tools.contains(&"ask_user".into()));
    let prefix = |seen: &Seen| (seen.system.clone(), seen.body["tools"].to_string());
    assert!(requests.iter().all(|seen| prefix(seen) == prefix(&requests[0])));
}

#[tokio::test]
async fn items_come_after_the_prompt_or_on_stdin() {
    let fixture = Fixture::new(Script::new().answer(|seen| say(format!("Got {}", number(seen)))));
    fixture.run(&["batch", "Take {item} now", "1", "2", "-o", "a.csv"]).await.output();
    assert_eq!(fixture.read("work/a.csv"), "item,result,error\n1,Got 1,\n2,Got 2,\n");
    let mut piped = fixture.braid(&["batch", "Take {n} now", "-o", "b.jsonl"]);
    finish_with_input(&mut piped, "\u{feff}{\"n\": 3}\r\n\r\n".as_bytes()).await.output();
    assert_eq!(fixture.read("work/b.jsonl"), "{\"n\":3,\"result\":\"Got 3\",\"error\":null}\n");
}

#[tokio::test]
async fn what_cannot_be_right_is_refused_and_leaves_no_session() {
    let fixture = with_numbers(1, Script::new());
    for (arguments, message) in [
        (&["batch"][..], "Give a prompt"),
        (&["batch", "Do {item}"], "it has no items"),
        (&["batch", "Do {m}", "--items-file", "n.csv"], "The columns are: n."),
        (&["batch", "Do {item}", "a", "--schema", r#"{"type": "float"}"#], "result_schema is not valid"),
        (&["batch", "Do {item}", "a", "--schema", "absent.json"], "Cannot read absent.json"),
        (&["batch", "Do {item}", "a", "-o", "n.csv"], "its content would be lost"),
    ] {
        fixture.run(arguments).await.assert_fails_with(message);
    }
    assert_eq!(fixture.run(&["batch", "Do {item}", "--session", "s"]).await.code, Some(2));
    assert_eq!(fixture.run(&["sessions", "--json"]).await.output(), "[]\n");
    assert_eq!(fixture.model.requests().len(), 0);
}

#[tokio::test]
async fn failed_items_have_a_status_of_their_own_and_only_they_are_retried() {
    let unsure = |seen: &Seen| if number(seen) == 1 { say(r#"{"double": "two"}"#) } else { double(seen) };
    let fixture = with_numbers(3, Script::new().answer(unsure));
    let first = fixture.run(&DOUBLING).await;
    assert_eq!(first.code, Some(3), "{}", first.stderr);
    assert!(first.stderr.contains(r#"double is not a number: "two""#), "{}", first.stderr);
    fixture.model.set_script(Script::new().answer(double));
    let before = fixture.model.requests().len();
    assert_eq!(resume(&fixture, &first, &[]).await.code, Some(3));
    resume(&fixture, &first, &["--retry"]).await.output();
    assert_eq!(fixture.model.requests()[before..].iter().map(number).collect::<Vec<_>>(), [1]);
    assert_eq!(fixture.read("work/out.csv"), doubled(3));
}

#[tokio::test]
async fn after_a_signal_or_a_kill_no_finished_item_is_paid_for_again() {
    for (sent, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let held = |seen: &Seen| if number(seen) == 4 { double(seen).gate("fifth") } else { double(seen) };
        let fixture = with_numbers(7, Script::new().answer(held));
        let child = fixture.braid(&DOUBLING).args(["--max-parallel", "1"]).spawn().unwrap();
        fixture.model.reached("fifth").await;
        signal(&child, sent);
        let first = ended(child).await;
        assert_eq!(first.code, code);
        fixture.model.release("fifth");
        resume(&fixture, &first, &["--max-parallel", "1"]).await.output();
        assert_eq!(fixture.model.requests().iter().map(number).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 4, 5, 6]);
        assert_eq!(fixture.read("work/out.csv"), doubled(7));
    }
}

#[tokio::test]
async fn a_terminal_is_asked_before_a_large_batch_and_a_program_stops_at_its_budget() {
    let fixture = with_numbers(1100, Script::new().answer(double));
    let (declined, shown) = on_terminal(&fixture, &DOUBLING, &[("y = go on", "n")]).await;
    assert!(shown.contains("The first results:"), "{shown}");
    assert_eq!(declined.code, Some(1));
    assert!(fixture.model.requests().len() < 20);

    let fixture = with_numbers(1100, Script::new().answer(double));
    let paused = fixture.run(&[&DOUBLING[..], &["--budget-tokens", "50000"]].concat()).await;
    paused.assert_fails_with("Continue with: braid batch --session");
    assert_eq!(paused.stderr.matches("will pause at its budget after about").count(), 1, "{}", paused.stderr);
    assert!((20..100).contains(&fixture.model.requests().len()));
}

#[tokio::test]
async fn a_rate_limit_fails_no_item() {
    let fixture = with_numbers(100, Script::new().answer(|seen| double(seen).paced(4, 1)).max_concurrent(2));
    fixture.run(&[&DOUBLING[..], &["--max-parallel", "32"]].concat()).await.output();
    assert_eq!(fixture.read("work/out.csv"), doubled(100));
}

#[tokio::test]
async fn an_item_asks_on_a_terminal_even_with_yes() {
    let fixture = Fixture::new(Script::new().agent("", [write("a.txt", "A"), say("Written.")]));
    let arguments = ["batch", "Write {item}", "a.txt", "--mode", "ask", "--yes"];
    fixture.run(&arguments).await.output();
    assert!(!fixture.path("work/a.txt").exists());
    on_terminal(&fixture, &arguments, &[("y = approve once", "y")]).await.0.output();
    assert_eq!(fixture.read("work/a.txt"), "A");
}

#[tokio::test]
async fn run_tells_of_a_batch_in_a_few_lines() {
    let batch = call("batch", json!({"description": "Double", "prompt": "Double {n} now", "items_file": "n.csv"}));
    let fail_every_third = |seen: &Seen| {
        let is_item = seen.first_text().starts_with("Double");
        is_item.then(|| if number(seen) % 3 == 2 { double(seen).fail(400, 9) } else { double(seen) })
    };
    let fixture = with_numbers(200, Script::new().agent("Begin", [batch, say("Done.")]).answer(fail_every_third));
    let ran = fixture.run(&["run", "Begin"]).await;
    assert_eq!(ran.output(), "Done.\n");
    assert_eq!(ran.stderr.matches("] failed: ").count(), 10, "{}", ran.stderr);
    assert!(ran.stderr.lines().count() < 30, "{}", ran.stderr);
}
