//! Where keys go, and where they never do.

use crate::fixture::{Fixture, USER_CONFIG, WORKSPACE_CONFIG, all_text, finish, of_type};
use crate::server::{SERVE, Server, accepted, refused, send};
use base64::{Engine, prelude::BASE64_STANDARD};
use braid_testkit::{Script, ScriptedModel, bash, call, say};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;

const KEY: &str = "sk-test-0123456789";

/// A provider that only answers to [`KEY`], so that an answer shows that the key reached it.
fn keyed() -> Script {
    Script::new().key(KEY).agent("", [say("Welcome.")])
}

#[tokio::test]
async fn a_key_from_the_page_works_at_once_and_after_a_restart() {
    let fixture = Fixture::new(keyed());
    let server = Server::start(&mut fixture.bare(&SERVE)).await;
    assert_eq!(server.get("/api/setup").await["defaults"]["model"], "");
    let waiting = server.session(json!({})).await;
    let choice =
        |key: &str| json!({ "provider": "vllm", "base_url": fixture.model.url(), "api_key": key, "model": "m" });
    assert!(refused(server.posting("/api/provider/test", choice("wrong")), 422).await.contains("key"));
    assert!(server.post("/api/provider/models", choice(KEY)).await[0].is_string());
    server.post("/api/provider/test", choice(KEY)).await;
    accepted(server.request(Method::PUT, "/api/provider").json(&choice(&format!(" {KEY}\n")))).await;
    server.post(&format!("{waiting}/messages"), json!({ "text": "Hi" })).await;
    assert_eq!(server.finished(&waiting).await.last().unwrap()["outcome"], "completed");

    let setup = server.get("/api/setup").await;
    let with_key: Vec<_> = setup["providers"].as_array().unwrap().iter().filter(|it| it["has_key"] == true).collect();
    assert_eq!(
        (with_key.len(), &with_key[0]["id"], &setup["defaults"]["model"]),
        (1, &json!("vllm"), &json!("vllm/m"))
    );
    assert!(!setup.to_string().contains(KEY));
    let mode = |name| fixture.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("data/private"), mode("data/private/saved.json")], [0o700, 0o600]);
    assert_eq!(finish(&mut fixture.bare(&["run", "Hi"])).await.output(), "Welcome.\n");
}

#[tokio::test]
async fn no_key_follows_a_change_of_provider_or_address() {
    let elsewhere = ScriptedModel::start(keyed());
    for source in ["BRAID_API_KEY", "VLLM_API_KEY", "api_key_env", "api_key", "headers", "page"] {
        let fixture = Fixture::new(keyed());
        let setting = match source {
            "api_key_env" => "api_key_env = 'MINE'".into(),
            "api_key" => format!("api_key = '{KEY}'"),
            "headers" => format!("headers.Authorization = 'Bearer {KEY}'"),
            _ => String::new(),
        };
        fixture.write(
            USER_CONFIG,
            format!("model = 'vllm/m'\n[providers.vllm]\nbase_url = '{}/'\n{setting}", fixture.model.url()),
        );
        let with_key = |arguments: &[&str]| {
            let mut command = fixture.bare(arguments);
            command.env(source, KEY).env("MINE", KEY);
            command
        };
        let server = Server::start(&mut with_key(&SERVE)).await;
        let save = async |choice: Value| accepted(server.request(Method::PUT, "/api/provider").json(&choice)).await;
        if source == "page" {
            save(json!({ "provider": "vllm", "model": "m", "api_key": KEY })).await;
        }
        let choice = |provider: &str, url: String| json!({ "provider": provider, "base_url": url, "model": "m" });
        server.post("/api/provider/test", choice("vllm", fixture.model.url())).await;
        for other in [choice("vllm", elsewhere.url()), choice("ollama", fixture.model.url())] {
            refused(server.posting("/api/provider/test", other), 422).await;
        }

        fixture.write(WORKSPACE_CONFIG, format!("providers.vllm.base_url = '{}'", elsewhere.url()));
        assert_eq!(finish(&mut with_key(&["run", "Hi"])).await.output(), "Welcome.\n", "{source}");
        finish(&mut with_key(&["trust"])).await.output();
        finish(&mut with_key(&["run", "Hi"])).await.assert_fails_with("key");

        fixture.write(WORKSPACE_CONFIG, "");
        save(choice("vllm", elsewhere.url())).await;
        assert_eq!(server.finished(&server.say("Hi").await).await.last().unwrap()["outcome"], "failed", "{source}");
    }
}

#[tokio::test]
async fn no_key_or_token_reaches_an_answer_journal_log_or_export() {
    let edit = call("edit_file", json!({ "file_path": "env.txt", "old_string": "old", "new_string": "new" }));
    let look = bash("env; cat env.txt ../data/private/* ../home/.config/braid/*");
    let steps = [look, call("read_file", json!({ "file_path": "env.txt" })), edit, say("Done.")];
    let fixture = Fixture::new(Script::new().key(KEY).agent("", steps));
    let (in_file, unused) = ("sk-file-0123456789", "sk-unused-0123456789");
    fixture.write(USER_CONFIG, format!("providers.kimi.api_key = '{in_file}'"));
    let mut command = fixture.braid(&SERVE);
    command.args(["--mode", "full", "--log-format", "json"]).env("BRAID_LOG", "braid=trace");
    let server = Server::start(command.env("BRAID_API_KEY", KEY).env("MISTRAL_API_KEY", unused)).await;
    let secrets = [KEY, in_file, unused, &server.token.clone()].map(String::from);
    fixture.write("work/env.txt", format!("{}\nold\n", secrets.join(" ")));
    let session = server.say(&format!("My key is {KEY}")).await;
    let records = server.finished(&session).await;
    assert_eq!(records.last().unwrap()["outcome"], "completed");

    let change = &of_type(&records, "files_changed").last().unwrap()["changes"][0];
    let diff = braid_shared::api::diff_path(&serde_json::from_value(change.clone()).unwrap()).unwrap();
    let context = format!("context?seq={}", of_type(&records, "assistant_message").last().unwrap()["seq"]);
    let mut seen = vec![("records".to_owned(), json!(records).to_string())];
    let blob = format!("blobs/{}", change["after"]["hash"].as_str().unwrap());
    let below = [
        &diff,
        &blob,
        &context,
        "file?path=env.txt",
        "export?format=markdown",
        "export?format=atif",
        "export?format=html",
    ];
    for path in
        ["/api/setup".into(), "/api/sessions".into()].into_iter().chain(below.map(|path| format!("{session}/{path}")))
    {
        let text = send(server.getting(&path)).await.error_for_status().unwrap().text().await.unwrap();
        seen.push((path, text));
    }
    let data = seen.last().unwrap().1.rsplit_once("braid-export\">").unwrap().1.split('<').next().unwrap();
    let data: Value = serde_json::from_str(data).unwrap();
    assert_eq!(data["resources"].as_object().unwrap().len(), 3);
    for (path, content) in data["resources"].as_object().unwrap() {
        let content = BASE64_STANDARD.decode(content.as_str().unwrap()).unwrap();
        seen.push((format!("exported {path}"), String::from_utf8(content).unwrap()));
    }
    let log = server.end(Signal::TERM).await.stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["path"] == "/api/setup" && line["status"] == 200), "{log}");
    seen.push(("log".into(), log));
    // File history keeps a workspace's files exactly, for undo.
    let folder = fixture.path("data/sessions").join(crate::server::id(&session));
    std::fs::remove_dir_all(folder.join("session.files")).unwrap();
    seen.push(("journal".into(), all_text(&folder)));
    for (place, text) in seen {
        assert_eq!(secrets.iter().find(|secret| text.contains(*secret)), None, "in {place}");
    }
}

#[tokio::test]
async fn agents_cannot_see_saved_keys_or_config_even_inside_their_workspace() {
    let read = |path: &str| call("read_file", json!({ "file_path": path }));
    let look =
        read("data/private/saved.json").and(read(USER_CONFIG)).and(bash("cat data/private/* home/.config/braid/*"));
    let fixture = Fixture::new(Script::new().agent("", [look, say("Done.")]));
    fixture.write(USER_CONFIG, "# marker");
    fixture.write("data/private/saved.json", r#"{ "trusted": { "/marker": "" } }"#);
    fixture.run(&["run", "--workspace", "..", "--mode", "sandbox", "Look"]).await.output();
    let told = fixture.model.requests().pop().unwrap();
    assert!(told.results().len() == 3 && !told.contains("marker"), "{:#?}", told.results());
}

#[tokio::test]
async fn a_data_folder_in_the_workspace_stays_out_of_git() {
    let fixture = Fixture::new(Script::new().agent("", [say("Hello.")]));
    fixture.run(&["run", "--data", "state", "Hi"]).await.output();
    fixture.write("work/state/private/saved.json", "{}");
    fixture.write("work/notes.txt", "");
    let git = |arguments: &[&str]| {
        std::process::Command::new("git").args(arguments).current_dir(fixture.path("work")).output().unwrap().stdout
    };
    git(&["init"]);
    assert_eq!(git(&["ls-files", "--others", "--exclude-standard"]), b"notes.txt\n");
}
