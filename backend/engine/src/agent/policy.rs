//! Whether a call may run, must ask, or is refused. These are all the rules, and they are the same for every agent.

use super::command_kind::command_kinds;
use crate::grants::is_covered;
use braid_shared::{Ask, Grant, Mode, Text};
use braid_tools::Intent;
use braid_workspace::Question;
use std::fmt;
use std::path::Path;

const READ_ONLY: &str = "Refused: this session is read-only, for every agent. Say what you would change instead.";
const PLANNING: &str = "Refused: in plan mode every agent only reads, until the user has approved a plan. The main \
    agent gives one to propose_plan.";

/// What a call would do.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    pub tool: &'a str,
    pub intent: &'a Intent,
    /// The shell text of a command.
    pub script: Option<&'a str>,
    /// The hidden folder that it reads.
    pub folder: Option<&'a Path>,
    /// Whether a hook wants the user asked, whatever the mode.
    pub must_ask: bool,
    /// Whether its MCP server says that it changes nothing.
    pub declared_read_only: bool,
}

impl<'a> Action<'a> {
    pub fn new(tool: &'a str, intent: &'a Intent) -> Self {
        Self { tool, intent, script: None, folder: None, must_ask: false, declared_read_only: false }
    }
}

/// One thing that the user must allow.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    pub ask: Ask,
    /// What allowing it for the session or the project is remembered as.
    pub grant: Grant,
}

/// What the user must allow before the call runs, the gravest first, or why nobody can allow it.
pub fn needs(mode: Mode, action: Action<'_>, interrupt_on: &[String]) -> Result<Vec<Need>, &'static str> {
    let Action { tool, intent, script, folder, must_ask, declared_read_only } = action;
    let one = |ask, grant| vec![Need { ask, grant }];
    // A tool that does not say what it runs can only be allowed as a whole.
    let by_kind = |ask, grant: fn(Text) -> Grant, whole| match script {
        Some(script) => command_kinds(script).into_iter().map(|kind| Need { ask, grant: grant(kind) }).collect(),
        None => one(ask, whole),
    };
    let mut needs = match intent {
        _ if mode == Mode::Full && !must_ask => return Ok(Vec::new()),
        _ if mode == Mode::Full => Vec::new(),
        Intent::Write { .. } | Intent::Custom | Intent::Command { unsandboxed: true, .. } if mode.only_reads() => {
            return Err(refusal_of_change(mode));
        }
        Intent::Mcp { .. } if mode == Mode::Plan && !declared_read_only => return Err(PLANNING),
        Intent::Write { path, protected: true } => one(Ask::ProtectedFile, Grant::File(to_text(path))),
        Intent::Command { unsandboxed: true, .. } => {
            by_kind(Ask::LeaveSandbox, Grant::UnsandboxedCommand, Grant::Unsandboxed)
        }
        Intent::Command { network: true, .. } => one(Ask::Network, Grant::Network),
        Intent::Fetch { host } => one(Ask::Fetch, Grant::Host(host.as_str().into())),
        Intent::Mcp { server } => one(Ask::Mcp, Grant::Mcp(server.as_str().into())),
        Intent::Read { .. } | Intent::Write { .. } | Intent::Command { .. } | Intent::Custom => Vec::new(),
    };
    needs.extend(folder.map(|folder| Need { ask: Ask::OpenFolder, grant: Grant::Folder(to_text(folder)) }));

    let has_effect = matches!(intent, Intent::Write { .. } | Intent::Command { .. } | Intent::Custom);
    if must_ask || (mode == Mode::Ask && has_effect) || interrupt_on.iter().any(|name| name.eq_ignore_ascii_case(tool))
    {
        let the_tool = Grant::Tool(tool.into());
        needs.extend(match intent {
            Intent::Write { .. } => one(Ask::Write, the_tool),
            Intent::Command { .. } => by_kind(Ask::Command, Grant::Command, the_tool),
            _ => one(Ask::Tool, the_tool),
        });
    }
    Ok(needs)
}

/// What the user must allow before a running command goes on, if anything, or why nobody can allow it.
pub fn need_of(mode: Mode, question: &Question) -> Result<Option<Need>, &'static str> {
    match question {
        _ if mode == Mode::Full => Ok(None),
        Question::Write { .. } if mode.only_reads() => Err(refusal_of_change(mode)),
        Question::Write { path, .. } => Ok(Some(Need { ask: Ask::ProtectedFile, grant: Grant::File(path.clone()) })),
        Question::OpenNetwork(name) => Ok(Some(Need { ask: Ask::Network, grant: Grant::OpenNetwork(name.clone()) })),
        Question::Host(host) => Ok(Some(Need { ask: Ask::Connect, grant: Grant::Host(host.clone()) })),
    }
}

/// The needs that neither `grants` nor a graver need would cover.
pub fn missing(needs: Vec<Need>, grants: &[Grant]) -> Vec<Need> {
    let mut missing: Vec<Need> = Vec::new();
    for need in needs {
        if !is_covered(&need.grant, grants.iter().chain(missing.iter().map(|graver| &graver.grant))) {
            missing.push(need);
        }
    }
    missing
}

fn refusal_of_change(mode: Mode) -> &'static str {
    if mode == Mode::Plan { PLANNING } else { READ_ONLY }
}

fn to_text(path: &Path) -> Text {
    path.display().to_string().into()
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.ask, &self.grant) {
            (Ask::Batch, _) => f.write_str("Asks to go on with a large batch"),
            (Ask::Write, _) => f.write_str("Asks to change a file"),
            (Ask::Command, _) | (_, Grant::Command(_)) => f.write_str("Asks to run a command"),
            (Ask::Connect, Grant::Host(host)) => write!(f, "Asks to connect to {host}"),
            (_, Grant::File(_)) => f.write_str("Asks to change a file that controls what can run"),
            (_, Grant::Folder(path)) => write!(f, "Asks to read {path}"),
            (_, Grant::Unsandboxed | Grant::UnsandboxedCommand(_)) => f.write_str("Asks to run outside the sandbox"),
            (_, Grant::OpenNetwork(machine)) => write!(f, "Asks to run on {machine}, where the network is open"),
            (_, Grant::Network) => f.write_str("Asks to use the network"),
            (_, Grant::Host(host)) => write!(f, "Asks to fetch from {host}"),
            (_, Grant::Mcp(server)) => write!(f, "Asks to use the MCP server {server}"),
            (_, Grant::Tool(tool)) => write!(f, "Asks to use {tool}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is asked for in the modes sandbox, ask, read-only and full.
    fn asked(action: Action<'_>, grants: &[Grant]) -> [String; 4] {
        let listed = |needs| missing(needs, grants).iter().map(|it| it.grant.to_string()).collect::<Vec<_>>().join(" ");
        [Mode::Sandbox, Mode::Ask, Mode::ReadOnly, Mode::Full]
            .map(|mode| needs(mode, action, &[]).map_or("refused".into(), listed))
    }

    #[test]
    fn each_mode_rules_on_each_kind_of_call() {
        let write = |protected| Intent::Write { path: ".mcp.json".into(), protected };
        let command = |network, unsandboxed| Intent::Command { network, unsandboxed };
        let table = [
            (Intent::Read { path: None }, ["", "", "", ""]),
            (write(false), ["", "tool:t", "refused", ""]),
            (write(true), ["file:.mcp.json", "file:.mcp.json tool:t", "refused", ""]),
            (command(false, false), ["", "command:ls", "", ""]),
            (command(true, false), ["network", "network command:ls", "network", ""]),
            (command(true, true), ["unsandboxed:ls", "unsandboxed:ls", "refused", ""]),
            (Intent::Fetch { host: "a.example".into() }, ["host:a.example", "host:a.example", "host:a.example", ""]),
            (Intent::Mcp { server: "s".into() }, ["mcp:s", "mcp:s", "mcp:s", ""]),
            (Intent::Custom, ["", "tool:t", "refused", ""]),
        ];
        for (intent, expected) in &table {
            assert_eq!(asked(Action { script: Some("ls"), ..Action::new("t", intent) }, &[]), *expected);
        }
    }

    #[test]
    fn plan_mode_lets_only_what_reads_through() {
        let is_refused = |action| needs(Mode::Plan, action, &[]).is_err();
        let command = |unsandboxed| Intent::Command { network: false, unsandboxed };
        let (mcp, write) = (Intent::Mcp { server: "s".into() }, Intent::Write { path: "a".into(), protected: false });
        let intents = [write, command(true), Intent::Custom, mcp.clone(), command(false), Intent::Read { path: None }];
        let refused = intents.each_ref().map(|intent| is_refused(Action::new("t", intent)));
        assert_eq!(refused, [true, true, true, true, false, false]);
        let reading = Action { declared_read_only: true, ..Action::new("t", &mcp) };
        assert_eq!(needs(Mode::Plan, reading, &[]), Ok(vec![Need { ask: Ask::Mcp, grant: Grant::Mcp("s".into()) }]));
    }

    #[test]
    fn a_hidden_folder_asks_in_every_mode_but_full() {
        let (intent, folder) = (&Intent::Read { path: None }, Some(Path::new("/a/bc")));
        let action = Action { folder, ..Action::new("ls", intent) };
        assert_eq!(
            asked(action, &[Grant::Folder("/a/b".into())]),
            ["folder:/a/bc", "folder:/a/bc", "folder:/a/bc", ""]
        );
        assert_eq!(asked(action, &[Grant::Folder("/a".into())]), ["", "", "", ""]);
    }

    #[test]
    fn the_broad_grants_of_format_version_1_mean_what_they_did() {
        let intent = &Intent::Command { network: false, unsandboxed: true };
        let action = Action { script: Some("rm a"), ..Action::new("bash", intent) };
        let [anywhere, bash] = ["unsandboxed", "tool:bash"].map(|grant| grant.parse::<Grant>().unwrap());
        assert_eq!(asked(action, std::slice::from_ref(&anywhere)), ["", "command:rm", "refused", ""]);
        assert_eq!(asked(action, std::slice::from_ref(&bash)), ["unsandboxed:rm", "unsandboxed:rm", "refused", ""]);
        assert_eq!(asked(action, &[anywhere, bash]), ["", "", "refused", ""]);
    }
}
