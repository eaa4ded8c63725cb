//! What agents are told of their surroundings and of the project, and that none of it changes a request's start.

use crate::fixture::*;
use braid_engine::models::ModelConfig;
use braid_engine::shared::api::Rewind;
use braid_engine::shared::{Mode, Settings};
use braid_engine::tools::discover;
use braid_testkit::{Script, Seen, say, task, write};

fn discovered(mut fixture: Fixture) -> Fixture {
    fixture.config.project = discover(&fixture.path(""), None, &[]).project.into();
    fixture
}

fn notices(seen: &Seen) -> Vec<&str> {
    seen.messages.iter().flat_map(|message| message.text.split("[Braid] ").skip(1)).collect()
}

fn git(fixture: &Fixture, arguments: &str) {
    let mut command = std::process::Command::new("git");
    command.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]).args(arguments.split(' '));
    assert!(command.current_dir(fixture.path("")).output().unwrap().status.success());
}

#[tokio::test]
async fn the_prompt_has_date_system_git_and_mode_and_keeps_them_while_a_notice_tells_of_changes() {
    let main = [write("new.txt", "n").and(task("A", "Work")), say("One."), say("Two."), say("Three.")];
    let fixture = Fixture::new(Script::new().agent("Go", main).agent("Work", [say("Ok.")]));
    git(&fixture, "init -b topic");
    git(&fixture, "commit --allow-empty -m Beginning");
    fixture.put("draft.txt", "");
    let mut fixture = discovered(fixture);
    let search = braid_tools::SearchOptions::SearXng { url: "http://search.invalid".parse().unwrap() };
    fixture.config.tools.push(braid_tools::search_tool(search));
    fixture.config.offer_questions = true;
    let (agent, before) = (fixture.agent(), jiff::ZonedDateTime::now().date());
    let session = agent.run("Go").await.unwrap();
    fixture.answer(&session).await;
    let system = fixture.model.requests()[0].system.clone();
    assert!([before, jiff::ZonedDateTime::now().date()].iter().any(|date| system.contains(&date.to_string())));
    assert_has(&system, &[std::env::consts::OS, "The mode is sandbox", "## topic"]);
    if braid_workspace::sandbox_problem().is_none() {
        assert_has(&system, &["Beginning", "?? draft.txt"]);
    }
    let sub_agent = fixture.model.requests_of("Work").remove(0);
    assert_has(&sub_agent.system, &["Today is", "The mode is sandbox"]);
    let size = sub_agent.system.len() + sub_agent.body["tools"].to_string().len();
    assert!(size <= 4_300, "{size}");

    session.update_settings(|settings| Settings { mode: Mode::ReadOnly, ..settings }).await.unwrap();
    agent.shutdown().await;
    let session = fixture.agent().session(session.id()).await.unwrap();
    for _ in 0..2 {
        session.send("More").await.unwrap();
        fixture.answer(&session).await;
        let seen = fixture.model.requests().pop().unwrap();
        assert_eq!(seen.system, system);
        assert_eq!(
            notices(&seen),
            [format!("The user has changed the mode. It is now {}.", Mode::ReadOnly.explanation())]
        );
    }
}

#[tokio::test]
async fn a_session_that_goes_on_another_day_is_told_the_date() {
    let fixture = Fixture::new(Script::new().agent("Go", [say("One."), say("Two.")]));
    let agent = fixture.agent();
    let session = agent.run("Go").await.unwrap();
    fixture.answer(&session).await;
    let date = session.read(|state| state.main.surroundings.clone().unwrap().date.to_string());
    agent.shutdown().await;
    let journal = std::fs::read_to_string(fixture.journal(session.id())).unwrap();
    std::fs::write(fixture.journal(session.id()), journal.replace(&date, "Friday, 1999-12-31")).unwrap();

    let session = fixture.agent().session(session.id()).await.unwrap();
    session.send("More").await.unwrap();
    fixture.answer(&session).await;
    let seen = fixture.model.requests().pop().unwrap();
    assert_has(&seen.system, &["1999-12-31"]);
    assert!(matches!(notices(&seen)[..], [notice] if notice.starts_with("Today is now")));
}

#[tokio::test]
async fn nested_instructions_come_once_with_their_files_and_again_after_a_rewind() {
    let steps =
        [say("One."), read("top.txt"), read("api/a.txt").and(read("api/b.txt")), write("api/c.txt", ""), say("Two.")];
    let fixture = Fixture::new(Script::new().agent("Go", steps));
    for (path, text) in [("api/AGENTS.md", "Use tabs."), ("top.txt", "t"), ("api/a.txt", "a"), ("api/b.txt", "b")] {
        fixture.put(path, text);
    }
    let fixture = discovered(fixture);
    let session = fixture.run("Go").await;
    fixture.answer(&session).await;
    for _ in 0..2 {
        let earlier = fixture.model.requests().len();
        session.send("More").await.unwrap();
        fixture.answer(&session).await;
        let told = |seen: &Seen| {
            notices(seen).iter().filter(|it| it.contains("api/AGENTS.md") && it.ends_with("Use tabs.")).count()
        };
        assert_eq!(fixture.model.requests()[earlier..].iter().map(told).collect::<Vec<_>>(), [0, 0, 1, 1]);
        session.rewind(Rewind { files: true, ..Rewind::new(latest_message(&session)) }).await.unwrap();
    }
}

#[tokio::test]
async fn instructions_hold_no_secret_of_a_dotenv_and_leave_room_in_a_small_window() {
    let model = ModelConfig { context_window: Some(8_000), ..ModelConfig::new("openai-compatible/main") };
    let fixture = Fixture::with_model(Script::new().agent("Go", [say("Done.")]), model);
    fixture.put(".env", "API_KEY=sk-0123456789abcdef");
    fixture.put("AGENTS.md", &"A long rule. ".repeat(5_000));
    fixture.put("CLAUDE.md", "See @compose.yml");
    fixture.put("compose.yml", "key: sk-0123456789abcdef");
    let fixture = discovered(fixture);
    fixture.answer(&fixture.run("Go").await).await;
    let system = fixture.model.requests().remove(0).system;
    assert_has(&system, &["key: [redacted]", "A long rule.", "Read it in AGENTS.md"]);
    assert!(system.len() < 10_000);
}
