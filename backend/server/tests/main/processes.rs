//! Signals, crashes, and several processes on one data folder.

use crate::fixture::{Fixture, ended, of_type, signal, soon};
use crate::server::id;
use braid_testkit::{Script, bash, say, task};
use rustix::process::Signal;
use tokio::io::AsyncReadExt;

fn held_at_a_gate() -> Script {
    Script::new()
        .agent("Begin", [task("Slow", "Take your time"), say("Done.")])
        .agent("Take your", [say("Ok.").gate("slow")])
}

#[tokio::test]
async fn a_second_process_can_read_a_session_but_not_run_it() {
    let fixture = Fixture::new(held_at_a_gate());
    let server = fixture.serve(&[]).await;
    let session = server.say("Begin").await;
    fixture.model.reached("slow").await;
    fixture.run(&["run", "--session", id(&session), "Me too"]).await.assert_fails_with("process");
    assert_eq!(fixture.model.requests().len(), 2);
    assert!(fixture.run(&["sessions"]).await.output().contains("running"));
    assert!(fixture.run(&["export", id(&session), "--format", "markdown"]).await.output().contains("Take your time"));
}

#[tokio::test]
async fn a_server_that_is_told_to_end_leaves_its_run_ready_to_resume() {
    for with in [Signal::TERM, Signal::INT] {
        let fixture = Fixture::new(held_at_a_gate());
        let server = fixture.serve(&[]).await;
        let session = server.say("Begin").await;
        let _open_stream = server.events(&session).await;
        fixture.model.reached("slow").await;
        assert_eq!(server.end(with).await.output(), "");
        assert!(fixture.run(&["sessions"]).await.output().contains("interrupted"));
        fixture.model.release("slow");
        let records = fixture.serve(&["--auto-resume"]).await.finished(&session).await;
        assert_eq!(of_type(&records, "assistant_message").last().unwrap()["text"], "Done.");
        assert_eq!(fixture.model.requests_of("Begin").len(), 2);
    }
}

#[tokio::test]
async fn ctrl_c_interrupts_a_run_and_says_how_to_continue() {
    let fixture = Fixture::new(held_at_a_gate());
    let child = fixture.braid(&["run", "Begin"]).spawn().unwrap();
    fixture.model.reached("slow").await;
    signal(&child, Signal::INT);
    let ran = ended(child).await;
    ran.assert_fails_with(&format!("braid run --session {}", ran.session()));
    assert_eq!(ran.code, Some(130));
    fixture.model.release("slow");
    assert_eq!(fixture.run(&["run", "--session", ran.session()]).await.output(), "Done.\n");
}

#[tokio::test]
async fn no_command_outlives_the_server() {
    let sandbox = braid_workspace::sandbox_problem().is_none().then_some("sandbox");
    for (mode, with) in
        sandbox.into_iter().chain(["full"]).flat_map(|mode| [(mode, Signal::KILL), (mode, Signal::TERM)])
    {
        // The pipe stays open for as long as any process of the command lives.
        let fixture =
            Fixture::new(Script::new().agent("", [bash("exec 3>pipe; (sleep 100 &); printf up >&3; sleep 100")]));
        assert!(std::process::Command::new("mkfifo").arg(fixture.path("work/pipe")).status().unwrap().success());
        let mut pipe = tokio::net::unix::pipe::OpenOptions::new().open_receiver(fixture.path("work/pipe")).unwrap();
        let server = fixture.serve(&["--mode", mode]).await;
        server.say("Begin").await;
        soon(pipe.read_exact(&mut [0; 2])).await.unwrap();
        server.end(with).await;
        assert_eq!(soon(pipe.read_to_end(&mut Vec::new())).await.unwrap(), 0);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_limit_on_open_files_is_raised() {
    let fixture = Fixture::new(Script::new().agent("", [bash("ulimit -n"), say("Done.")]));
    run_through(&fixture, "sh", &["-c", "ulimit -Sn 256; ulimit -Hn 1000; exec \"$@\"", "sh"]).await;
    assert_eq!(fixture.model.requests().pop().unwrap().last_text().trim(), "1000");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn commands_and_mcp_servers_get_default_signals() {
    let fixture = Fixture::new(Script::new().agent("", [bash("cat /proc/self/status > command"), say("Done.")]));
    fixture
        .write(crate::fixture::USER_CONFIG, "[mcpServers.s]\ncommand = 'cp'\nargs = ['/proc/self/status', 'server']");
    run_through(&fixture, "env", &["--ignore-signal=HUP,INT,QUIT,USR1,CHLD", "--block-signal=USR2,ALRM"]).await;
    for name in ["work/command", "work/server"] {
        let status = fixture.read(name);
        // The C library keeps signals 32 and 33 to itself, so only the 31 below them are compared.
        let signals = |field| {
            let bits = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
            u64::from_str_radix(bits.trim(), 16).unwrap() & 0x7fff_ffff
        };
        assert_eq!((signals("SigIgn:"), signals("SigBlk:")), (0, 0), "{name}");
    }
}

/// Runs `braid run Begin` as the last arguments of another program.
#[cfg(target_os = "linux")]
async fn run_through(fixture: &Fixture, program: &str, arguments: &[&str]) {
    let braid = fixture.braid(&[]);
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).arg(braid.as_std().get_program()).args(["run", "Begin"]);
    command.env_clear().envs(braid.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = soon(command.current_dir(fixture.path("work")).output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
}
