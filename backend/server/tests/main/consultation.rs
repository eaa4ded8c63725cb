//! Questions and plans on a terminal, and the mode that a plan leads to.

use crate::cli::on_terminal;
use crate::fixture::{Fixture, USER_CONFIG, WORKSPACE_CONFIG};
use crate::server::accepted;
use braid_testkit::{Script, call, say, write};
use serde_json::json;

fn planning() -> Script {
    let question = call("ask_user", json!({ "question": "Which colour?", "options": ["Red", "Blue"] }));
    let plan = |text| call("propose_plan", json!({ "plan": text }));
    Script::new().agent("Go", [question, plan("Paint it."), plan("Sand it first."), write("a", "x"), say("Done.")])
}

#[tokio::test]
async fn on_a_terminal_run_asks_the_question_and_has_the_plan_approved() {
    let fixture = Fixture::new(planning());
    let (answer, verdict) = ("Type your answer", "y = approve and go on in sandbox mode");
    let answers = [(answer, "2"), (verdict, "a"), (verdict, "n Sand it"), (verdict, "y")];
    let (ran, shown) = on_terminal(&fixture, &["run", "--mode", "plan", "Go"], &answers).await;
    assert_eq!((ran.output(), &*fixture.read("work/a")), ("Done.\n", "x"));
    assert!(shown.contains("[Main] Asks a question:\nWhich colour?\n\n1 = Red\n2 = Blue\n"), "{shown}");
    let told: Vec<_> = fixture.model.requests()[1..3].iter().map(|seen| seen.last_text().to_owned()).collect();
    assert_eq!(told, ["The user answered: Blue", "The user did not approve the plan. Keep planning. Sand it"]);
}

#[tokio::test]
async fn without_a_terminal_run_waits_for_neither_and_changes_nothing() {
    let fixture = Fixture::new(planning());
    assert_eq!(fixture.run(&["run", "--mode", "plan", "Go"]).await.output(), "Done.\n");
    assert!(fixture.model.requests()[1].last_text().starts_with("Nobody is there to answer"));
    assert!(!fixture.path("work/a").exists());
}

#[tokio::test]
async fn a_plan_leads_to_no_more_than_the_config_allows_without_it() {
    let cases = [
        ("mode = 'ask'", "", "plan", "ask"),
        ("", "mode = 'ask'", "plan", "ask"),
        ("", "mode = 'full'", "plan", "sandbox"),
        ("mode = 'read-only'", "mode = 'plan'", "", "read-only"),
    ];
    for (users, workspaces, flag, expected) in cases {
        let fixture = Fixture::new(Script::new().agent("", [call("propose_plan", json!({ "plan": "P" })), say("Ok.")]));
        fixture.write(USER_CONFIG, users);
        fixture.write(WORKSPACE_CONFIG, workspaces);
        let mut command = fixture.braid(&crate::server::SERVE);
        command.env_remove("BRAID_MODE").args((!flag.is_empty()).then(|| format!("--mode={flag}")));
        let server = crate::server::Server::start(&mut command).await;
        let session = server.say("Go").await;
        let mut events = server.events(&session).await;
        let plan = events.next_of("approval_requested").await;
        accepted(server.deciding(&session, &plan, json!({ "decision": "approve" }))).await;
        assert_eq!(events.next_of("settings_changed").await["mode"], expected, "{users} {workspaces}");
    }
}
