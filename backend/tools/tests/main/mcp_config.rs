//! Files of MCP servers.

use crate::fixture::{Fixture, assert_has, saved_forms};
use braid_tools::mcp::{File, workspace_files};
use serde_json::json;
use std::path::Path;

fn parse(text: &str) -> File {
    File::parse_with(Path::new("mcp.json"), text, &|name| (name == "DOCS_TOKEN").then(|| "token-of-docs".into()))
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    for form in saved_forms("{\n\"mcpServers\": {\"files\": {\"command\": \"serve\", \"args\": [\"--port\", 80]}}\n}\n")
    {
        let f = Fixture::new();
        f.write("work/.mcp.json", form);
        let [file] = &workspace_files(&f.root.join("work"))[..] else { panic!("expected one file") };
        assert_eq!(file.servers.iter().map(|server| server.describe()).collect::<Vec<_>>(), ["serve --port 80"]);
    }
}

#[test]
fn credentials_are_known_for_redaction_and_never_described() {
    let servers = json!({"mcpServers": {
        "docs": {"type": "http", "url": "https://me:my-password@docs.test/mcp?apiKey=key-in-query", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}},
        "local": {"command": "${SERVE:-serve}", "env": {"API_KEY": "key-in-file", "LEVEL": "informative"}},
        "off": {"command": "serve", "disabled": true},
    }});
    let file = parse(&servers.to_string());
    let seen: Vec<_> = file.servers.iter().map(|server| (server.describe(), server.secrets().join(" "))).collect();
    let expected = [
        ("https://me:[redacted]@docs.test/mcp (reads $DOCS_TOKEN)", "key-in-query my-password token-of-docs"),
        ("${SERVE:-serve} (sets API_KEY, LEVEL) (reads $SERVE)", "key-in-file"),
    ];
    assert_eq!(seen, expected.map(|(summary, secrets)| (summary.to_owned(), secrets.to_owned())));
}

#[test]
fn a_broken_server_is_reported_and_the_others_are_kept() {
    for (entry, error) in [
        (json!({}), "needs either a `command` or a `url`"),
        (json!({"command": "serve", "env": "KEY=abc"}), "`env` has the wrong type"),
        (json!({"type": "sse", "url": "https://docs.test"}), "type `sse` is not supported"),
        (json!({"command": "serve", "args": ["${NOPE}"]}), "NOPE is not set"),
        (json!({"command": "serve", "env": {"KEY": "${BRAID_API_KEY}"}}), "BRAID_API_KEY is Braid's own"),
    ] {
        let file = parse(&json!({"mcpServers": {"bad": entry, "good": {"command": "serve"}}}).to_string());
        assert_eq!((file.servers.len(), &*file.broken[0].name), (1, "bad"));
        assert_has(file.broken[0].error.as_ref().unwrap(), error);
    }
    assert_has(parse("{\n\"mcpServers\": {,}}").broken[0].error.as_ref().unwrap(), "line 2");
    assert_has(parse("{\"servers\": {}}").broken[0].error.as_ref().unwrap(), "`mcpServers`");
}

#[test]
fn a_link_out_of_the_workspace_is_not_read() {
    let f = Fixture::new();
    f.write("home/mcp.json", r#"{"mcpServers": {"mine": {"command": "serve"}}}"#);
    f.link("work/.braid/mcp.json", "home/mcp.json");
    let file = workspace_files(&f.root.join("work")).remove(0);
    assert_eq!((file.text.as_str(), file.servers.len(), file.broken.len()), ("", 0, 1));
    assert_eq!(File::read(&f.root.join("home/mcp.json")).unwrap().servers.len(), 1);
    assert!(File::read(&f.root.join("home/absent.json")).is_none());
}
