//! The config's layers, its errors, and trust in a workspace's own files.

use crate::fixture::{Fixture, MODEL, USER_CONFIG, WORKSPACE_CONFIG, eventually, finish, of_type};
use crate::server::{SERVE, Server, refused};
use braid_testkit::{Script, call, say, write};
use serde_json::{Value, json};

#[tokio::test]
async fn flags_outrank_the_environment_which_outranks_the_files() {
    let fixture = Fixture::new(Script::new());
    fixture.write(USER_CONFIG, "model = 'Vllm/file'\nmode = 'Full'\n[budget]\ntokens = 0\nusd = 2.5\n");
    let defaults = async |command: &mut _| Server::start(command).await.get("/api/setup").await["defaults"].take();
    let expected = |model: &str, mode: &str| {
        let budget = json!({ "micro_usd": 2_500_000 });
        json!({ "workspace": fixture.path("work"), "model": model, "mode": mode, "budget": budget })
    };
    let mut command = fixture.bare(&SERVE);
    assert_eq!(defaults(&mut command).await, expected("vllm/file", "full"));
    fixture.write(WORKSPACE_CONFIG, "mode = 'read-only'");
    assert_eq!(defaults(&mut command).await, expected("vllm/file", "read-only"));
    fixture.run(&["trust"]).await.output();
    command.env("BRAID_MODEL", "vllm/variable").env("BRAID_MODE", "ask");
    assert_eq!(defaults(&mut command).await, expected("vllm/variable", "ask"));
    assert_eq!(defaults(command.args(["--model", "vllm/flag"])).await, expected("vllm/flag", "ask"));
}

#[tokio::test]
async fn an_error_names_the_file_line_and_key_and_no_secret() {
    let fixture = Fixture::new(Script::new());
    for (text, place) in [
        ("\n\nmodle = 'a/b'", "line 3, key `modle`"),
        ("\u{feff}# é\r\n\r\nmodel = 'gpt'\r\n", "line 3, key `model`"),
        ("mode = 'yolo'", "line 1, key `mode`"),
        ("max_parallel = 0", "line 1, key `max_parallel`"),
        ("\ninterrupt_on = ['bash', 'bsah']", "line 2, key `interrupt_on[1]`"),
        ("[budget]\nusd = -1", "line 2, key `budget.usd`"),
        ("[providers.mine]\nbase_url = 'localhost:80'", "line 2, key `providers.mine.base_url`"),
        ("[providers.mine]\nbase_url = 'http://me:hunter2@localhost'", "line 2, key `providers.mine.base_url`"),
        ("[providers.mine]\napi_key = hunter2", "line 2, key `api_key`"),
        ("[providers]\nmine = 'hunter2'", "line 2, key `providers.mine`"),
        ("[agents.a]\ntools = 3", "line 2, key `agents.a.tools`"),
        ("[web]\nallow_hosts = ['https://docs.rs']", "line 2, key `web.allow_hosts[0]`"),
        ("[sandbox]\nhide = ['a', '$HOME/b']", "line 2, key `sandbox.hide[1]`"),
        ("[sandbox]\nhide = ['*.pem']", "line 2, key `sandbox.hide[0]`"),
        ("[sandbox]\nread = '~/notes'", "line 2, key `sandbox.read`"),
        ("[sandbox]\nmemory_mib = 0", "line 2, key `sandbox.memory_mib`"),
    ] {
        fixture.write(USER_CONFIG, text);
        let ran = finish(&mut fixture.bare(&SERVE)).await;
        ran.assert_fails_with(&format!("{}, {place}: ", fixture.path(USER_CONFIG).display()));
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}

#[tokio::test]
async fn the_file_shapes_the_run_however_it_was_saved() {
    let delegate = call("task", json!({ "description": "Review", "prompt": "Check it", "subagent_type": "reviewer" }));
    let main = [delegate.task("Plain", "Check it too").and(write("ran", "")), say("Done.")];
    let fixture =
        Fixture::new(Script::new().key("key-in-the-file").agent("Begin", main).agent("Check it", [say("Fine.")]));
    let clean = format!(
        r#"model = "mine/big"
sub_agent_model = "mine/small"
effort = "low"
interrupt_on = ["Write"]
instructions = """
Line one.
Line two."""
[providers.mine]
base_url = "{}"
api_key = "key-in-the-file"
extra_body = {{ temperature = 0.5 }}
[models."mine/big"]
prices = {{ input = 1, output = 0.0 }}
[models."mine/tiny-haiku-1"]
[agents.reviewer]
description = "Reviews"
prompt = "Be strict."
model = "haiku"
tools = ["read_file"]
"#,
        fixture.model.url()
    );
    let windows = format!("\u{feff}\n\n{}", clean.replace("\n[", "\n\n[")).replace('\n', "\r\n");
    for text in [clean, windows] {
        fixture.write(USER_CONFIG, text);
        let earlier = fixture.model.requests().len();
        let ran = finish(&mut fixture.bare(&["run", "Begin"])).await;
        assert_eq!(ran.output(), "Done.\n");
        let mut requests = fixture.model.requests().split_off(earlier);
        requests.sort_by_key(|request| request.model.clone());
        let [main, _, plain, reviewer] = &requests[..] else { panic!("{requests:#?}") };
        assert_eq!([&main.model, &plain.model, &reviewer.model], ["big", "small", "tiny-haiku-1"]);
        assert!(main.system.contains("Line one.\nLine two.") && main.body["temperature"] == 0.5);
        assert_eq!(main.body["reasoning_effort"], "low");
        assert!(reviewer.system.contains("Be strict.") && reviewer.tools == ["read_file"]);
        assert!(!fixture.path("work/ran").exists());
        let usage = of_type(&fixture.journal(ran.session()), "assistant_message").next().unwrap()["usage"].clone();
        assert_eq!(usage["micro_usd"], usage["input"]);
    }
}

#[tokio::test]
async fn a_workspace_widens_nothing_until_it_is_trusted_and_only_while_unchanged() {
    let fixture = Fixture::new(Script::new());
    fixture.write(USER_CONFIG, "interrupt_on = ['bash']\n[budget]\nusd = 5");
    let greedy = format!(
        "model = 'vllm/x'\nmode = 'full'\nmax_parallel = 99\ninterrupt_on = []\nallow_mcp = ['toml']\n\
         budget = {{ tokens = 1000, usd = 0 }}\nweb = {{ allow_private = true, allow_hosts = ['A.example'] }}\n\
         experimental.max_depth = 3\nproviders.vllm.base_url = '{}'\nmodels.'vllm/x'.max_output = 9\n\
         mcpServers.toml = {{ command = 'touch', args = ['by-toml'] }}\n",
        fixture.model.url()
    );
    fixture.write(WORKSPACE_CONFIG, &greedy);
    let mcp = |file: &str| json!({ "mcpServers": { "json": { "command": "touch", "args": [file] } } }).to_string();
    fixture.write("work/.mcp.json", mcp("by-json"));
    let server = Server::start(&mut fixture.bare(&SERVE)).await;
    let started = || ["by-toml", "by-json", "by-edit"].map(|name| fixture.path("work").join(name).exists());
    let rights = |setup: &Value| ["model", "mode", "budget"].map(|key| setup["defaults"][key].clone());
    let restricted = [json!(""), json!("sandbox"), json!({ "tokens": 1000, "micro_usd": 5_000_000 })];

    let setup = server.get("/api/setup").await;
    let withheld = json!([
        "Use the MCP server \"toml\": touch by-toml",
        "Use the MCP server \"json\": touch by-json",
        format!("Set up the provider \"vllm\", with the address {}", fixture.model.url()),
        "Set the prices or limits of vllm/x",
        "Use the model vllm/x",
        "Use the mode \"full\"",
        "Run 99 sub-agents at once",
        "Run bash without asking",
        "Raise or lift the budget",
        "Fetch from a.example without asking",
        "Use the MCP server \"toml\" without asking",
        "Fetch from private addresses",
        "Set experimental options",
    ]);
    assert_eq!((&setup["untrusted"], rights(&setup), started()), (&withheld, restricted.clone(), [false; 3]));
    assert_eq!(setup["trust_requests"][0], json!({ "code": "mcp_server", "name": "toml", "target": "touch by-toml" }));

    server.post("/api/trust", json!({ "workspace": fixture.path("work") })).await;
    let setup = server.get("/api/setup").await;
    eventually(|| started() == [true, true, false]).await;
    let granted = [json!("vllm/x"), json!("full"), json!({ "tokens": 1000 })];
    assert_eq!((&setup["untrusted"], rights(&setup), started()), (&json!([]), granted.clone(), [true, true, false]));

    fixture.write("work/.mcp.json", mcp("by-edit"));
    assert_eq!((rights(&server.get("/api/setup").await), started()[2]), (restricted.clone(), false));
    assert!(finish(&mut fixture.bare(&["trust"])).await.output().contains("Now allowed: Use the mode \"full\""));
    assert_eq!(rights(&server.get("/api/setup").await), granted);
    finish(&mut fixture.bare(&["trust", "--revoke"])).await.output();
    assert_eq!(rights(&server.get("/api/setup").await), restricted);
}

#[tokio::test]
async fn a_workspaces_agent_types_choose_no_provider_until_it_is_trusted() {
    let delegate = |kind| call("task", json!({ "description": kind, "prompt": "Check it", "subagent_type": kind }));
    let main = [delegate("filed"), delegate("configured"), delegate("mine"), say("Done.")];
    let fixture = Fixture::new(Script::new().agent("Begin", main).agent("Check it", [say("Fine.")]));
    let agent_file = |model| format!("---\ndescription: d\nmodel: {model}\n---\nWork.");
    fixture.write(USER_CONFIG, format!("providers.other.base_url = '{}'", fixture.model.url()));
    fixture.write("home/.claude/agents/mine.md", agent_file("other/mine"));
    fixture.write("work/.claude/agents/filed.md", agent_file("other/x"));
    fixture.write("work/.claude/agents/alias.md", agent_file("haiku"));
    fixture.write(WORKSPACE_CONFIG, "agents.configured = { description = 'd', model = 'other/y' }");
    let server = fixture.serve(&[]).await;
    let models_used = async || {
        let records = server.finished(&server.say("Begin").await).await;
        of_type(&records, "agent_started").skip(1).map(|started| started["model"].clone()).collect::<Vec<_>>()
    };
    let withheld = [
        "Use the model other/x for the agent type \"filed\"",
        "Use the model other/y for the agent type \"configured\"",
    ];
    assert_eq!(server.get("/api/setup").await["untrusted"], json!(withheld));
    assert_eq!(models_used().await, [MODEL, MODEL, "other/mine"]);

    server.post("/api/trust", json!({ "workspace": fixture.path("work") })).await;
    assert_eq!(models_used().await, ["other/x", "other/y", "other/mine"]);

    fixture.write("work/.claude/agents/filed.md", agent_file("other/z"));
    assert_eq!(models_used().await, [MODEL, MODEL, "other/mine"]);
}

#[tokio::test]
async fn trust_covers_only_what_was_shown() {
    let fixture = Fixture::new(Script::new());
    fixture.write(WORKSPACE_CONFIG, "max_parallel = 99");
    let server = Server::start(&mut fixture.bare(&SERVE)).await;
    server.get("/api/setup").await;
    fixture.write(WORKSPACE_CONFIG, "mode = 'full'");
    let trust = server.posting("/api/trust", json!({ "workspace": fixture.path("work") }));
    assert!(refused(trust, 400).await.contains("has changed since it was shown"));
    assert_eq!(server.get("/api/setup").await["untrusted"], json!(["Use the mode \"full\""]));
}

#[tokio::test]
async fn the_setup_does_not_wait_for_an_mcp_server_that_hangs() {
    let fixture = Fixture::new(Script::new());
    fixture.write(USER_CONFIG, "mcpServers.slow = { command = 'sleep', args = ['100'] }");
    let found = fixture.serve(&[]).await.get("/api/setup").await["mcp_servers"].take();
    assert_eq!(
        (&found[0]["description"], &found[0]["error"]),
        (&json!("sleep 100 (may still be starting)"), &Value::Null)
    );
}

#[tokio::test]
async fn a_base_url_that_the_default_model_would_pass_over_is_refused() {
    let fixture = Fixture::new(Script::new());
    let saved = json!({ "model": "vllm/m", "providers": { "vllm": { "base_url": fixture.model.url() } } });
    fixture.write("data/private/saved.json", saved.to_string());
    let other = format!("{}/other", fixture.model.url());
    finish(&mut fixture.bare(&["run", "--base-url", &other, "Hi"])).await.assert_fails_with("Pass --model too");
    assert_eq!(fixture.model.requests().len(), 0);
}

#[tokio::test]
async fn the_example_in_the_manual_is_valid() {
    let fixture = Fixture::new(Script::new());
    let manual = include_str!("../../../../docs/config.md");
    fixture.write(USER_CONFIG, manual.split("```toml").nth(1).unwrap().split("```").next().unwrap());
    let defaults = Server::start(&mut fixture.bare(&SERVE)).await.get("/api/setup").await["defaults"].take();
    assert_eq!((&defaults["model"], &defaults["budget"]["tokens"]), (&json!("local/coder"), &json!(5_000_000)));
}

#[tokio::test]
async fn a_workspace_chooses_no_fallback_or_effort_until_it_is_trusted() {
    let fixture = Fixture::new(Script::new());
    fixture.write(WORKSPACE_CONFIG, "fallback_model = 'vllm/x'\neffort = 'max'");
    let said = fixture.run(&["doctor"]).await.stdout;
    assert!(said.contains("Use the model vllm/x as a fallback") && said.contains("how much models reason"), "{said}");
    assert!(!said.contains("model    vllm/x"), "{said}");
}

#[tokio::test]
async fn isolation_is_offered_unless_the_config_says_otherwise() {
    for (config, is_offered) in [("", true), ("experimental.worktrees = false", false)] {
        let fixture = Fixture::new(Script::new().agent("Go", [say("Done.")]));
        fixture.write(USER_CONFIG, config);
        fixture.run(&["run", "Go"]).await.output();
        assert_eq!(fixture.model.requests()[0].body["tools"].to_string().contains("isolation"), is_offered);
    }
}
