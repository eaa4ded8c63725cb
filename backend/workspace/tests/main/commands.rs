//! How commands run and end, in the sandbox and outside it.

use crate::fixture::*;
use braid_workspace::{Command, Error, Note, Termination};
use parking_lot::Mutex;
use std::{fs, process::Stdio, sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

/// Starts descendants that are hard to find, each of which holds the pipe `alive` open and would then write a file.
const STUBBORN: &str = r#"exec 9<>alive
    (sleep 60; touch late) &
    ( (trap '' TERM HUP; sleep 60; touch late) & )
    if command -v setsid >/dev/null; then (setsid sh -c 'sleep 60; touch late' >/dev/null 2>&1 &); fi
    touch started; sleep 60 | (cat; touch late); touch late"#;

fn stubborn() -> Fixture {
    let f = Fixture::new(&[]);
    f.user("mkfifo alive");
    f
}

/// A pipe cannot be opened for writing, without waiting, once nobody has it open.
fn any_alive(f: &Fixture) -> bool {
    use rustix::fs::{Mode, OFlags};
    rustix::fs::open(f.path("alive"), OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).is_ok()
}

#[tokio::test]
async fn output_status_and_signals_are_as_in_a_terminal() {
    for sandbox in sandboxes() {
        let f = Fixture::new(&[]);
        for (script, output, status) in [
            ("echo a; echo b >&2; echo c; exit 3", "a\nb\nc\n", 3),
            ("yes | head -1", "y\n", 0),
            ("echo late > >(sleep 0.01; cat); wait $!", "late\n", 0),
            ("kill -INT $$; echo survived", "", 130),
            ("kill 0", "", 143),
            ("kill -9 0", "", 137),
            ("printf 'a\\377b'", "a\u{fffd}b", 0),
        ] {
            let finished = f.run(1, command(script, sandbox)).await;
            assert_eq!((&*finished.output, finished.ending), (output, Termination::Exited(status)), "{script}");
        }
        assert_eq!(f.run(1, command("pwd", sandbox)).await.output.trim(), f.workspace.root().to_str().unwrap());
        let long = f.workspace.run(&actor(1), command(&"x".repeat(200_000), sandbox), &CancellationToken::new()).await;
        assert!(matches!(long, Err(Error::CommandTooLong(_))));
    }
}

#[tokio::test]
async fn nothing_waits_for_input_a_terminal_or_a_pager() {
    for sandbox in sandboxes() {
        let script = "read a || echo no input; { read a </dev/tty; } 2>/dev/null || echo no terminal; seq 2 | $PAGER";
        assert_eq!(Fixture::new(&[]).run(1, command(script, sandbox)).await.output, "no input\nno terminal\n1\n2\n");
    }
}

#[tokio::test]
async fn text_and_secrets_that_arrive_byte_by_byte_come_out_whole() {
    let (f, live) = (Fixture::new(&[]), Arc::new(Mutex::new(String::new())));
    let script = format!("你🎉 {SECRET} sk-te")
        .bytes()
        .map(|byte| format!("printf '\\{byte:o}'; sleep 0.002;"))
        .collect::<String>();
    let sink = live.clone();
    let finished =
        f.run(1, Command { live: Arc::new(move |text| sink.lock().push_str(text)), ..command(&script, None) }).await;
    assert_eq!([&finished.output, &*live.lock()], ["你🎉 [redacted] sk-te"; 2]);
}

#[tokio::test]
async fn huge_output_gives_head_tail_and_a_path() {
    let f = Fixture::new(&[]);
    let output = f
        .sh(
            1,
            &format!("x() {{ head -c 12000000 /dev/zero | tr '\\0' x; }}; printf 始; x; printf {SECRET}; x; printf 终"),
        )
        .await;
    assert!(output.len() <= 10_000 && output.starts_with("始xxx") && output.ends_with("xxx终"));
    let path = output.split("All 24000016 bytes are in ").nth(1).unwrap().split(']').next().unwrap();
    assert!(fs::read_to_string(path).unwrap() == format!("始{0}[redacted]{0}终", "x".repeat(12_000_000)));
    assert!(f.read(1, path).await.unwrap().starts_with("1\t始xxx"));
}

#[tokio::test]
async fn background_processes_are_ended_and_reported() {
    for sandbox in sandboxes() {
        let f = stubborn();
        let finished = f.run(1, command("exec 9<>alive; sleep 600 & echo word", sandbox)).await;
        assert_eq!((&*finished.output, finished.ending), ("word\n", Termination::Exited(0)));
        assert!(matches!(finished.notes[..], [Note::Ended(_)]), "{finished:?}");
        assert!(!any_alive(&f));
        assert_eq!(f.run(1, command("sleep 0 & wait", sandbox)).await.notes, []);
    }
}

#[tokio::test]
async fn stopping_or_dropping_a_command_ends_every_descendant() {
    for sandbox in sandboxes() {
        let (f, cancel, actor) = (stubborn(), CancellationToken::new(), actor(1));
        let stop = async {
            until(|| f.path("started").exists()).await;
            assert!(any_alive(&f));
            cancel.cancel();
        };
        let (finished, ()) = tokio::join!(f.workspace.run(&actor, command(STUBBORN, sandbox), &cancel), stop);
        assert_eq!(finished.unwrap().ending, Termination::Cancelled);
        assert!(!any_alive(&f));
        assert_eq!(f.story(), ["1 started: none -> "]);

        let f = stubborn();
        tokio::select! {
            _ = f.run(1, command(STUBBORN, sandbox)) => unreachable!(),
            () = until(|| f.path("started").exists()) => {}
        }
        until(|| !any_alive(&f) && !f.log.lock().is_empty()).await;
        assert!(!f.path("late").exists());
    }
}

#[tokio::test]
async fn a_timeout_ends_every_descendant() {
    for sandbox in sandboxes() {
        let f = stubborn();
        let finished = f.run(1, Command { timeout: Duration::from_millis(200), ..command(STUBBORN, sandbox) }).await;
        assert_eq!(finished.ending, Termination::TimedOut);
        assert!(!any_alive(&f) && !f.path("late").exists());
    }
}

#[tokio::test]
async fn no_command_outlives_a_killed_process() {
    if let Some(temp) = child_folder() {
        let workspace = Fixture::in_folder(&temp).workspace;
        let sandbox = SANDBOX.filter(|_| temp.join("sandboxed").exists());
        workspace.run(&actor(1), command(STUBBORN, sandbox), &CancellationToken::new()).await.unwrap();
        return;
    }
    for sandbox in sandboxes() {
        let f = stubborn();
        sandbox.inspect(|_| f.put("../sandboxed", ""));
        let mut child = rerun(f.temp.path()).stdout(Stdio::null()).spawn().unwrap();
        until(|| f.path("started").exists()).await;
        child.kill().unwrap();
        child.wait().unwrap();
        until(|| !any_alive(&f)).await;
        assert!(!f.path("late").exists());
    }
}

#[tokio::test]
async fn the_environment_holds_no_key() {
    let secret = "OPENAI_API_KEY GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD npm_config__authToken BRAID_ANYTHING";
    if child_folder().is_none() {
        let others = [("INNOCENT", SECRET), ("DATABASE_URL", "postgres://me:leak@db/x"), ("GIT_AUTHOR_NAME", "kept")];
        return assert_passes(rerun("".as_ref()).envs(secret.split(' ').map(|name| (name, "leak"))).envs(others));
    }
    for sandbox in sandboxes() {
        let script =
            "{ env; cat /proc/$PPID/environ | tr '\\0' '\\n'; } 2>&1 | grep -E 'leak|INNOCENT|=kept' | sort -u";
        assert_eq!(Fixture::new(&[]).run(1, command(script, sandbox)).await.output, "GIT_AUTHOR_NAME=kept\n");
    }
}

#[tokio::test]
async fn a_suspension_longer_than_the_timeout_does_not_end_a_command() {
    let f = Fixture::new(&[]);
    let script = "touch started; until [ -e go ]; do sleep 0.01; done; echo done";
    let suspend = async {
        until(|| f.path("started").exists()).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(3600)).await;
        tokio::time::resume();
        f.put("go", "");
    };
    let run = f.run(1, Command { timeout: Duration::from_secs(60), ..command(script, None) });
    let (finished, ()) = tokio::join!(run, suspend);
    assert_eq!((&*finished.output, finished.ending), ("done\n", Termination::Exited(0)));
}
