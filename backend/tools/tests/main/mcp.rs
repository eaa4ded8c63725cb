//! The pool, against the protocol's reference server and against servers that misbehave.

use crate::fixture::{Fixture, assert_has, named};
use braid_tools::mcp::{Connected, Deadlines, File, Pool};
use braid_tools::{Intent, ToolError};
use serde_json::{Value, json};
use std::{path::Path, process::Stdio, time::Duration};
use tokio::io::{AsyncBufReadExt, BufReader};

const EVERYTHING: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../e2e/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
);

/// The reference server would listen on every interface. This keeps it to loopback, and prints a free port.
const ON_LOOPBACK: &str = "data:text/javascript,import net from 'node:net'; const { listen } = net.Server.prototype;\
    net.Server.prototype.listen = function () { return listen.call(this, 0, '127.0.0.1', () => console.log(this.address().port)) }";

/// A server whose one tool gives its process id, or exits, or never answers.
const SMALL: &str = r#"
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
    *tools/list*) result='{"tools":[{"name":"do.it","inputSchema":{}}]}';;
    *tools/call*crash*) exit 1;;
    *tools/call*hang*) continue;;
    *tools/call*) result='{"content":[{"type":"text","text":"'$$'"}]}';;
    *) continue;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done"#;

fn shell(script: &str) -> Value {
    json!({"command": "sh", "args": ["-c", script]})
}

async fn connect(pool: &Pool, f: &Fixture, servers: Value) -> Connected {
    let file = File::parse(Path::new("mcp.json"), &json!({"mcpServers": servers}).to_string());
    // Cargo sets this variable, so its value can stand in for a key in Braid's environment.
    pool.connect(&file.servers, f.cx.workspace.root(), &[env!("CARGO_PKG_DESCRIPTION").into()]).await
}

fn errors(connected: &Connected) -> Vec<&str> {
    connected.found.iter().map(|found| found.error.as_deref().unwrap_or_default()).collect()
}

async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..1500 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never happened: {what}");
}

fn is_gone(process: &str) -> bool {
    let status = std::process::Command::new("ps").args(["-o", "stat=", "-p", process.trim()]).output().unwrap();
    status.stdout.trim_ascii().first().is_none_or(|state| *state == b'Z')
}

fn patient() -> Pool {
    Pool::new(Deadlines { wait: Duration::from_secs(120), ..Deadlines::default() })
}

async fn use_everything(f: &Fixture, server: Value) -> Connected {
    let connected = connect(&patient(), f, json!({"all": server})).await;
    assert_eq!(errors(&connected), [""]);
    let tool = |name| named(&connected.tools, &format!("mcp__all__{name}"));
    assert_eq!(tool("echo").intent(&json!({}), &f.cx), Ok(Intent::Mcp { server: "all".into() }));
    assert_eq!(tool("echo").parameters()["required"], json!(["message"]));
    assert_eq!(f.told(tool("echo"), json!({"message": "你好"})).await, "Echo: 你好");
    assert!(f.call(tool("get-sum"), json!({"a": "one"})).await.unwrap().is_error);
    let picture = f.call(tool("get-tiny-image"), json!({})).await.unwrap();
    assert_has(&picture.text, "[Image 1]");
    assert!(f.cx.workspace.blobs().get(&picture.images[0].hash).unwrap().starts_with(b"\x89PNG"));
    connected
}

#[tokio::test]
#[ignore = "needs `npm ci` in e2e/"]
async fn the_reference_server_works_over_stdio_and_sees_no_key() {
    let f = Fixture::new();
    let server =
        json!({"command": "node", "args": [EVERYTHING], "env": {"COLOUR": "green", "ITS_TOKEN": "its-own-token"}});
    let connected = use_everything(&f, server).await;
    let told = f.told(named(&connected.tools, "mcp__all__get-env"), json!({})).await;
    let environment: Value = serde_json::from_str(&told).unwrap();
    let seen =
        ["COLOUR", "ITS_TOKEN", "CARGO_PKG_NAME", "CARGO_PKG_DESCRIPTION"].map(|name| environment[name].as_str());
    assert_eq!(seen, [Some("green"), Some("[redacted]"), Some("braid-tools"), None]);
}

#[tokio::test]
#[ignore = "needs `npm ci` in e2e/"]
async fn the_reference_server_works_over_http() {
    let mut command = tokio::process::Command::new("node");
    command.args(["--import", ON_LOOPBACK, EVERYTHING, "streamableHttp"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let port: u16 = loop {
        if let Ok(port) = lines.next_line().await.unwrap().unwrap().parse() {
            break port;
        }
    };
    use_everything(&Fixture::new(), json!({"url": format!("http://127.0.0.1:{port}/mcp")})).await;
}

#[tokio::test]
async fn servers_that_fail_to_start_say_why_and_harm_no_other() {
    let f = Fixture::new();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp?key=key-in-query", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let servers = json!({
        "absent": {"command": "./no-such-program"},
        "closed": {"url": url},
        "exits": shell("echo 'Set DB_URL first' >&2"),
        "good": shell(SMALL),
    });
    let connected = connect(&patient(), &f, servers).await;
    let [absent, closed, exits, ""] = errors(&connected)[..] else { panic!("{:?}", connected.found) };
    assert_has(absent, "`./no-such-program` could not be run");
    assert_has(closed, "It could not be reached");
    assert_has(exits, "It wrote: Set DB_URL first");
    let tool = named(&connected.tools, "mcp__good__do_it");
    assert_eq!(tool.parameters(), json!({"type": "object", "properties": {}}));
}

#[tokio::test]
async fn a_slow_server_is_not_waited_for_and_joins_a_later_run() {
    let f = Fixture::new();
    let pool = Pool::new(Deadlines { wait: Duration::from_millis(10), ..Deadlines::default() });
    let servers = json!({"slow": shell(&format!("until [ -e go ]; do sleep 0.02; done; {SMALL}"))});
    assert_has(errors(&connect(&pool, &f, servers.clone()).await)[0], "still starting");
    f.write("work/go", "");
    let joined = async {
        while connect(&pool, &f, servers.clone()).await.tools.is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), joined).await.unwrap();
}

#[tokio::test]
async fn a_server_is_shared_survives_a_hung_call_and_restarts_after_a_crash() {
    let (f, servers) = (Fixture::new(), json!({"s": {"command": "sh", "args": ["-c", SMALL], "timeout": 2000}}));
    let pool = patient();
    let (first, second) = (connect(&pool, &f, servers.clone()).await, connect(&pool, &f, servers).await);
    let told = |what: &str| f.told(&*first.tools[0], json!({"do": what}));
    let process = told("name").await;
    assert_has(&told("hang").await, "did not answer within 2s");
    assert_eq!(f.told(&*second.tools[0], json!({})).await, process);

    assert_has(&told("crash").await, "The MCP server s failed.");
    let restarted = told("name").await;
    assert!(restarted.parse::<u32>().is_ok() && restarted != process, "{restarted}");

    let stop = async { f.cx.cancel.cancel() };
    let (stopped, ()) = tokio::join!(biased; f.call(&*first.tools[0], json!({"do": "hang"})), stop);
    assert_eq!(stopped, Err(ToolError::Cancelled));
}

#[tokio::test]
async fn a_server_ends_with_everything_that_it_started_even_if_it_ignores_signals() {
    let (f, pool) = (Fixture::new(), patient());
    let stubborn = format!("trap '' TERM; sleep 600 & echo $! > child; {SMALL}; sleep 600");
    let connected = connect(&pool, &f, json!({"s": shell(&stubborn)})).await;
    let server = f.told(&*connected.tools[0], json!({})).await;
    let child = std::fs::read_to_string(f.root.join("work/child")).unwrap();
    assert!(!is_gone(&server) && !is_gone(&child));
    drop((pool, connected));
    eventually("the server ends", || is_gone(&server) && is_gone(&child)).await;
}

#[tokio::test]
async fn a_server_gets_sigterm_first_and_variables_of_any_name() {
    let (f, pool) = (Fixture::new(), patient());
    let polite = format!("trap 'echo > asked; exit' TERM; {SMALL}; while :; do sleep 0.01; done");
    let odd = json!({"command": "awk", "args": [r#"BEGIN { print ENVIRON["a.b-c"] > "odd" }"#], "env": {"a.b-c": "1"}});
    let connected = connect(&pool, &f, json!({"odd": odd, "polite": shell(&polite)})).await;
    assert_eq!(std::fs::read_to_string(f.root.join("work/odd")).unwrap(), "1\n");
    drop((pool, connected));
    eventually("the server is asked to end", || f.root.join("work/asked").exists()).await;
}

#[tokio::test]
async fn only_a_tool_with_the_hint_is_declared_read_only() {
    let (pool, f) = (Pool::default(), Fixture::new());
    let hinted = SMALL.replace(r#""inputSchema":{}"#, r#""inputSchema":{},"annotations":{"readOnlyHint":true}"#);
    let tools = connect(&pool, &f, json!({"hinted": shell(&hinted), "plain": shell(SMALL)})).await.tools;
    let declared = |name| named(&tools, name).target(&json!({})).declared_read_only;
    assert_eq!(["mcp__hinted__do_it", "mcp__plain__do_it"].map(declared), [true, false]);
}
