//! A real `sshd` on loopback, which lets in only this test's key.

use super::{commit_all, one_task, places, results_there, until_printed};
use crate::fixture::{Fixture, USER_CONFIG, all_text, eventually, has_sandbox, of_type};
use crate::server::{SERVE, Server, id};
use braid_testkit::{Script, bash, call, say, task, write};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::{Child, Command};

/// Starts the server, and makes it the machine `far` of every sub-agent. `braid` is on its PATH if `has_braid`.
async fn sshd(fixture: &Fixture, has_braid: bool, more_config: &str) -> Child {
    let ssh = fixture.path("ssh");
    fixture.write("ssh/known_hosts", "");
    for key in ["host", "user"] {
        let made = Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(ssh.join(key)).status();
        assert!(made.await.unwrap().success());
    }
    // Only a server that runs as root needs this.
    std::fs::create_dir_all("/run/sshd").ok();
    let (port, ssh) = (TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(), ssh.display());
    let programs = Path::new(env!("CARGO_BIN_EXE_braid")).parent().filter(|_| has_braid).unwrap_or("/bin".as_ref());
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {ssh}/host\nAuthorizedKeysFile {ssh}/user.pub\nStrictModes no\nPidFile none\n\
         PasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv \"PATH={path}\" HOME={ssh} XDG_CACHE_HOME={ssh}/cache\n"
    );
    fixture.write("ssh/sshd_config", settings);
    fixture.write("ssh/known_hosts", format!("[127.0.0.1]:{port} {}", fixture.read("ssh/host.pub")));
    let client = format!(
        "Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {ssh}/user\nUserKnownHostsFile {ssh}/known_hosts\n"
    );
    fixture.write("ssh/config", client);
    let machine = format!("[machines.far]\nkind = 'ssh'\nhost = 'box'\nssh_args = ['-F', '{ssh}/config']\n");
    fixture.write(USER_CONFIG, format!("sub_agent_machine = 'far'\n{machine}{more_config}"));
    let mut server = Command::new("/usr/sbin/sshd");
    server.args(["-D", "-e", "-f", &format!("{ssh}/sshd_config")]).stderr(Stdio::null()).kill_on_drop(true);
    let server = server.spawn().unwrap();
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    server
}

fn runs_there(fixture: &Fixture) -> usize {
    std::fs::read_dir(fixture.path("ssh/cache/braid/worker/runs")).unwrap().count()
}

#[tokio::test]
async fn work_done_over_ssh_merges_back_and_can_be_undone() {
    let steps = [
        bash("pwd; ls -A; echo more >> a.txt; git commit -qam Second; echo x > ../../beside"),
        write("b.txt", "b\n"),
        say("Changed."),
    ];
    let fixture = Fixture::new(one_task(steps));
    fixture.write("work/a.txt", "a\n");
    fixture.write("work/.env", "API_KEY=sk-live-4f9a8b7c6d5e\n");
    commit_all(&fixture);
    let _sshd = sshd(&fixture, true, "").await;
    let server = fixture.serve(&[]).await;
    let session = server.say("Delegate").await;
    let records = server.finished(&session).await;

    let listed = &results_there(&fixture)[0];
    assert!(listed.contains("/ssh/cache/braid/worker/runs/") && !listed.contains(".env"), "{listed}");
    assert_eq!((fixture.read("work/a.txt"), fixture.read("work/b.txt")), ("a\nmore\n".into(), "b\n".into()));
    assert!(fixture.results()[0].contains("braid/"), "its commit is not named: {:?}", fixture.results());
    assert_eq!(places(&records), ["box"]);
    // In the sandbox there, the last write went nowhere.
    assert_eq!(runs_there(&fixture), if has_sandbox() { 0 } else { 1 });
    assert!(!all_text(&fixture.path("ssh/cache/braid/worker/content")).contains("sk-live"));

    server.post(&format!("{session}/undo"), json!({ "sub_agent_task_id": "c1" })).await;
    assert_eq!((fixture.read("work/a.txt"), fixture.path("work/b.txt").exists()), ("a\n".into(), false));
}

#[tokio::test]
async fn a_batch_and_checked_attempts_run_there_and_a_type_can_stay_here() {
    let batch = json!({ "description": "Each", "prompt": "Make {item}", "items": ["x", "y"] });
    let attempts = json!({ "description": "Try", "prompt": "Try", "attempts": 2, "check": "test -n \"$SSH_CONNECTION\" -a -e good" });
    let near = json!({ "description": "Near", "prompt": "Stay", "subagent_type": "near" });
    let script = Script::new()
        .agent("Delegate", [call("batch", batch), call("task", attempts), call("task", near), say("Done.")])
        .agent("Make x", [bash("echo x > x"), say("x")])
        .agent("Make y", [bash("echo y > y"), say("y")])
        .agent("attempt 1 of 2", [bash("touch bad"), say("One.")])
        .agent("attempt 2 of 2", [bash("touch good"), say("Two.")])
        .agent("Stay", [bash("pwd > where"), say("Here.")]);
    let fixture = Fixture::new(script);
    let _sshd = sshd(&fixture, true, "[agents.near]\ndescription = 'Near'\nmachine = 'local'").await;
    let ran = fixture.run(&["run", "Delegate"]).await;
    ran.output();
    let records = fixture.journal(ran.session());
    assert_eq!(places(&records).len(), 4);
    assert!(ran.stderr.contains("on far: box"), "{}", ran.stderr);
    assert_eq!(fixture.read("work/x") + &fixture.read("work/y"), "x\ny\n");
    let mut checks: Vec<_> =
        of_type(&records, "tool_call_result").filter_map(|it| it["attempt"]["check"]["exit_code"].as_i64()).collect();
    checks.sort();
    assert_eq!(checks, [0, 1]);
    assert_eq!(fixture.read("work/where").trim(), fixture.path("work").to_str().unwrap());
}

#[tokio::test]
async fn after_braid_is_killed_the_worker_ends_and_the_sub_agent_goes_on_in_another() {
    let steps = [bash("echo kept > kept"), bash("echo half > half; echo begun; sleep 600"), bash("ls"), say("Done.")];
    let fixture = Fixture::new(one_task(steps));
    let _sshd = sshd(&fixture, true, "").await;
    let server = fixture.serve(&[]).await;
    let session = server.say("Delegate").await;
    until_printed(&mut server.events(&session).await, "begun").await;
    server.end(Signal::KILL).await;
    // A worker removes its folder only once its commands have ended.
    eventually(|| runs_there(&fixture) == 0).await;

    let server = fixture.serve(&[]).await;
    server.post(&format!("{session}/resume"), json!({})).await;
    eventually(|| fixture.read("work/kept") == "kept\n").await;
    let results = results_there(&fixture);
    assert!(results[1].contains("unknown") && results[2].trim() == "kept", "{results:?}");
    assert!(fixture.model.requests_of("Go there").pop().unwrap().contains("fresh copy"));
    server.end(Signal::TERM).await;
    assert_eq!(places(&fixture.journal(id(&session))).len(), 2);
}

#[tokio::test]
async fn a_report_stands_if_the_worker_is_lost_while_it_is_written() {
    // The worker is the nearest `braid` above an unsandboxed command.
    let find = "p=$PPID; until grep -qa -e --folder.$HOME /proc/$p/cmdline; do p=$(cut -d' ' -f4 /proc/$p/stat); done";
    let fixture = Fixture::new(one_task([bash(&format!("{find}; echo $p")), say("My report.").gate("report")]));
    let _sshd = sshd(&fixture, true, "").await;
    let server = Server::start(fixture.braid(&SERVE).env("BRAID_MODE", "full")).await;
    let session = server.say("Delegate").await;
    fixture.model.reached("report").await;
    let worker = Pid::from_raw(results_there(&fixture)[0].trim().parse().unwrap()).unwrap();
    kill_process(worker, Signal::KILL).unwrap();
    // Nothing tells when the server has seen the stream end.
    tokio::time::sleep(Duration::from_millis(500)).await;
    fixture.model.release("report");
    assert_eq!(places(&server.finished(&session).await).len(), 1);
    assert!(fixture.results()[0].starts_with("My report."), "{:?}", fixture.results());
}

#[tokio::test]
async fn a_machine_without_braid_is_sent_it_once_or_says_what_it_needs() {
    let fixture = Fixture::new(Script::new().forever("", say("Hello.")));
    fixture.write("unfit", "#!/bin/sh\necho 'libc is too old' >&2; exit 1");
    let _sshd = sshd(&fixture, false, &format!("binary = {:?}", fixture.path("unfit"))).await;
    let doctor = fixture.run(&["doctor"]).await.stdout;
    assert!(doctor.contains("does not run there (libc is too old). Put one that is built for Linux"), "{doctor}");

    let config = fixture.read(USER_CONFIG);
    fixture.write(USER_CONFIG, config.rsplit_once("binary").unwrap().0);
    assert!(fixture.run(&["doctor"]).await.output().contains("ok    machine  far: a worker ran on box"));
    // This time the unfit one is not asked for.
    fixture.write(USER_CONFIG, config);
    fixture.run(&["doctor"]).await.output();
}

#[tokio::test]
async fn a_machine_that_cannot_be_reached_pauses_the_sub_agent_until_it_can() {
    let script = Script::new().agent("Delegate", [task("There", "Go there"), say("Done.")]);
    let fixture = Fixture::new(script.agent("Go there", [write("a", "1"), say("Done.")]));
    let _sshd = sshd(&fixture, true, "").await;
    let known = fixture.read("ssh/known_hosts");
    fixture.write("ssh/known_hosts", "");
    let server = fixture.serve(&[]).await;
    let session = server.say("Delegate").await;
    let records = server.finished(&session).await;
    let paused = of_type(&records, "agent_paused").next().unwrap().to_string();
    assert!(
        paused.contains("The machine far cannot be used") && paused.contains("Host key verification failed"),
        "{paused}"
    );

    fixture.write("ssh/known_hosts", known);
    server.post(&format!("{session}/resume"), json!({})).await;
    eventually(|| fixture.read("work/a") == "1").await;
}
