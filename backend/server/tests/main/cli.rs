//! The commands other than `serve`.

use crate::fixture::{Fixture, Ran, USER_CONFIG, ended, finish, finish_with_input, soon};
use braid_testkit::{Script, Step, say, task, write};
use rustix::pty;
use serde_json::Value;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

fn delegating(label: &str, work: impl IntoIterator<Item = Step>) -> Script {
    Script::new()
        .agent("Begin", [task(label, "Do the work"), say("All done."), say("More done.")])
        .agent("Do the work", work)
}

/// Runs `braid` on a terminal, and types each answer after a line that starts with its cue. Gives the other lines too.
pub async fn on_terminal(fixture: &Fixture, arguments: &[&str], answers: &[(&str, &str)]) -> (Ran, String) {
    let keyboard = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
    let name = pty::ptsname(&keyboard, Vec::new()).unwrap();
    let terminal =
        || File::options().read(true).write(true).open(std::ffi::OsStr::from_bytes(name.as_bytes())).unwrap();
    let child = fixture.braid(arguments).stdin(terminal()).stderr(terminal()).spawn().unwrap();
    let screen = tokio::fs::File::from_std(keyboard.try_clone().unwrap().into());
    let (mut screen, mut keyboard) = (BufReader::new(screen).lines(), tokio::fs::File::from_std(keyboard.into()));
    let mut shown = String::new();
    for (cue, answer) in answers {
        while let Some(line) = soon(screen.next_line()).await.unwrap().filter(|line| !line.starts_with(cue)) {
            shown += &(line + "\n");
        }
        keyboard.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
    }
    (ended(child).await, shown)
}

#[tokio::test]
async fn run_prints_progress_on_stderr_and_only_the_answer_on_stdout() {
    let fixture = Fixture::new(delegating("Wipe \x1b[2J\u{9b}\u{202e}", [write("a.txt", "A"), say("Written.")]));
    let ran = fixture.run(&["run", "Begin"]).await;
    assert_eq!(ran.output(), "All done.\n");
    let label = r"Wipe \u{1b}[2J\u{9b}\u{202e}";
    let progress: Vec<_> = ran.stderr.lines().filter(|line| line.starts_with('[')).collect();
    let of_sub_agent = ["started", "write_file a.txt", "done in 1 step"].map(|text| format!("[c1 {label}] {text}"));
    assert_eq!(progress, [&[format!("[Main] task {label}")], &of_sub_agent[..]].concat());
}

#[tokio::test]
async fn run_reads_stdin_continues_a_session_and_prints_records() {
    let fixture = Fixture::new(delegating("Work", [say("Fine.")]));
    let first = finish_with_input(&mut fixture.braid(&["run", "--json"]), "\u{feff}Begin\r\n".as_bytes()).await;
    let second = fixture.run(&["run", "--json", "--session", first.session(), "And", "more"]).await;
    let lines = first.output().lines().chain(second.output().lines());
    assert_eq!(
        lines.map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>(),
        fixture.journal(first.session())
    );
    let last = fixture.model.requests().pop().unwrap();
    assert_eq!((last.first_text(), last.last_text()), ("Begin", "And more"));
    assert_eq!(fixture.run(&["run", "--session", first.session()]).await.output(), "More done.\n");
    assert_eq!(fixture.model.requests().len(), 4);
}

#[tokio::test]
async fn a_failed_run_exits_non_zero_and_can_be_resumed() {
    let fixture = Fixture::new(Script::new().agent("", [say("Recovered.").fail(400, 1)]));
    let failed = fixture.run(&["run", "Begin"]).await;
    failed.assert_fails_with("Continue with: braid run --session");
    assert_eq!(failed.stdout, "");
    assert_eq!(fixture.run(&["run", "--session", failed.session()]).await.output(), "Recovered.\n");
}

#[tokio::test]
async fn a_run_that_cannot_start_says_why_and_leaves_no_session() {
    let fixture = Fixture::new(Script::new());
    for (arguments, message) in [
        (&["run", "Hi"][..], "No model is configured"),
        (&["run"], "Give a prompt"),
        (&["run", "--model", "gpt", "Hi"], "provider/name"),
        (&["run", "--model", "nobody/x", "Hi"], "no provider \"nobody\""),
        (&["run", "--model", "openai-compatible/x", "Hi"], "--base-url"),
        (&["run", "--workspace", "absent", "Hi"], "as the workspace"),
        (&["run", "--session", "absent"], "no session absent"),
    ] {
        finish(&mut fixture.bare(arguments)).await.assert_fails_with(message);
    }
    finish_with_input(&mut fixture.braid(&["run"]), &[b'x'; 2 << 20]).await.assert_fails_with("at most 1 MiB");
    assert_eq!(fixture.run(&["sessions", "--json"]).await.output(), "[]\n");
}

#[tokio::test]
async fn without_a_terminal_an_approval_is_rejected_and_the_model_is_told() {
    let fixture = Fixture::new(delegating("Work", [write("a.txt", "A"), say("Refused.")]));
    assert_eq!(fixture.run(&["run", "--mode", "ask", "Begin"]).await.output(), "All done.\n");
    let told = fixture.model.requests_of("Do the work").pop().unwrap();
    assert!(told.last_text().contains("approv") && !fixture.path("work/a.txt").exists(), "{}", told.last_text());
}

#[tokio::test]
async fn on_a_terminal_run_asks_for_each_approval() {
    let fixture = Fixture::new(delegating("Work", [write("a.txt", "A"), write("b.txt", "B"), say("Half.")]));
    let answers = ["perhaps", "y", "n Not that one"].map(|answer| ("y = ", answer));
    let (ran, shown) = on_terminal(&fixture, &["run", "--mode", "ask", "Begin"], &answers).await;
    assert_eq!(ran.output(), "All done.\n");
    assert!(shown.contains("\n+A\n") && shown.contains("\n+B\n"), "{shown}");
    assert!(shown.contains("p = for this project: every call of write_file\n"), "{shown}");
    assert_eq!((fixture.read("work/a.txt"), fixture.path("work/b.txt").exists()), ("A".into(), false));
    assert!(fixture.model.requests_of("Do the work").pop().unwrap().last_text().contains("Not that one"));
}

#[tokio::test]
async fn a_session_is_listed_exported_and_imported_read_only() {
    let fixture = Fixture::new(delegating("Work", [say("The sub-agent's report.")]));
    let ran = fixture.run(&["run", "Begin"]).await;
    let listed = fixture.run(&["sessions"]).await;
    let row: Vec<_> = listed.output().split_whitespace().collect();
    assert_eq!([row[0], row[1], row[5]], [ran.session(), "idle", "Begin"]);

    fixture.run(&["export", ran.session(), "-o", "run.JSON"]).await.output();
    let imported = fixture.run(&["import", "run.JSON"]).await;
    let imported = imported.output().trim();
    assert!(
        fixture.run(&["export", imported, "--format", "markdown"]).await.output().contains("The sub-agent's report.")
    );
    fixture.run(&["run", "--session", imported, "More"]).await.assert_fails_with("read-only");
    fixture.write("work/broken.json", "{");
    fixture.run(&["import", "broken.json"]).await.assert_fails_with("Cannot import broken.json");
}

#[tokio::test]
async fn doctor_names_what_does_not_work() {
    let fixture = Fixture::new(Script::new().key("the-right-key"));
    let doctor = async |key| finish(fixture.braid(&["doctor"]).env("BRAID_API_KEY", key)).await;
    assert!(doctor("the-right-key").await.output().contains("ok    model    openai-compatible/scripted answers"));
    fixture.write(USER_CONFIG, "[mcpServers.gone]\ncommand = \"no-such-program\"\n");
    let ran = doctor("a-wrong-key").await;
    let failures: Vec<_> =
        ran.stdout.lines().filter_map(|line| line.strip_prefix("FAIL")?.split_whitespace().next()).collect();
    assert_eq!((ran.code, failures), (Some(1), vec!["model", "mcp"]), "{ran:#?}");
}

#[tokio::test]
async fn version_and_completions_need_no_set_up() {
    let fixture = Fixture::new(Script::new());
    assert_eq!(fixture.run(&["--version"]).await.output(), concat!("braid ", env!("CARGO_PKG_VERSION"), "\n"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(fixture.run(&["completions", shell]).await.output().contains("auto-resume"));
    }
    assert!(!fixture.path("data").exists());
}
