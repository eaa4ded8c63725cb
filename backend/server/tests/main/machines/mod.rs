//! Sub-agents on other machines, with the real binary at both ends.
#![cfg(target_os = "linux")]

mod cluster;
mod ssh;

use crate::fixture::{Fixture, USER_CONFIG, WORKSPACE_CONFIG, of_type};
use crate::server::Events;
use braid_testkit::{Role, Script, Step, say, task};
use serde_json::Value;

/// A main agent that gives one task, "Go there", to a sub-agent that takes these steps.
fn one_task(steps: impl IntoIterator<Item = Step>) -> Script {
    Script::new().agent("Delegate", [task("There", "Go there"), say("Done.")]).agent("Go there", steps)
}

fn commit_all(fixture: &Fixture) {
    let script = "git init -qb main && git config user.name A && git config user.email a@example.com \
        && git add . && git commit -qm First";
    let mut git = std::process::Command::new("sh");
    assert!(git.args(["-c", script]).current_dir(fixture.path("work")).status().unwrap().success());
}

/// What the sub-agent of [`one_task`] was given for its calls.
fn results_there(fixture: &Fixture) -> Vec<String> {
    let last = fixture.model.requests_of("Go there").pop().unwrap();
    last.messages.iter().filter(|message| message.role == Role::Tool).map(|message| message.text.clone()).collect()
}

/// Where sub-agents came to work, in order.
fn places(records: &[Value]) -> Vec<&str> {
    of_type(records, "placed").filter(|it| it["wait"].is_null()).map(|it| it["detail"].as_str().unwrap()).collect()
}

/// Reads on until a running command has printed `text`.
async fn until_printed(events: &mut Events, text: &str) {
    while !events.next_of("output_delta").await["text"].as_str().unwrap().contains(text) {}
}

#[tokio::test]
async fn a_machine_that_is_unknown_or_not_trusted_runs_nothing() {
    let fixture = Fixture::new(one_task([say("Here.")]));
    fixture.write(USER_CONFIG, "sub_agent_machine = 'far'");
    fixture
        .write(WORKSPACE_CONFIG, "[machines.far]\nkind = 'ssh'\nhost = 'h'\nssh_args = ['-o', 'ProxyCommand=touch x']");
    fixture.run(&["run", "Delegate"]).await.output();
    assert!(fixture.results()[0].contains("The machine far is not configured."), "{:?}", fixture.results());
    let doctor = fixture.run(&["doctor"]).await.stdout;
    assert!(doctor.contains("Send files to the machine far: ssh -o ProxyCommand=touch x h"), "{doctor}");
    assert!(doctor.contains("FAIL  machine  far: The machine far is not configured."), "{doctor}");
    assert!(!fixture.path("work/x").exists());

    fixture.write(USER_CONFIG, "[machines.far]\nkind = 'ssh'\nimage = 'x'");
    fixture.run(&["run", "Delegate"]).await.assert_fails_with("unknown field `image`");
    fixture.write(USER_CONFIG, "[machines.far]\nkind = 'ssh'\nhost = 'h.invalid'\nfolder = '~/braid'");
    assert!(fixture.run(&["doctor"]).await.stdout.contains("`folder` must be an absolute path"));
}
