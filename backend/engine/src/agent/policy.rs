//! Whether a call may run, must ask, or is refused. These are all the rules, and they are the same for every agent.

use braid_shared::Mode;
use braid_tools::Intent;

/// One thing that the user must allow.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    /// What allowing it for the session is remembered as.
    pub grant: String,
    pub reason: String,
}

/// What the user must allow before the call runs, the gravest first, or why nobody can allow it.
pub fn needs(mode: Mode, tool: &str, intent: &Intent, interrupt_on: &[String]) -> Result<Vec<Need>, &'static str> {
    let need = |grant: String, reason: String| Some(Need { grant, reason });
    let beyond_the_sandbox = match intent {
        _ if mode == Mode::Full => return Ok(Vec::new()),
        Intent::Write { .. } | Intent::Custom | Intent::Command { unsandboxed: true, .. } if mode == Mode::ReadOnly => {
            return Err("Refused: this session is read-only, for every agent. Say what you would change instead.");
        }
        Intent::Write { path, protected: true } => {
            need(format!("file:{}", path.display()), "Asks to change a file that controls what can run".into())
        }
        Intent::Command { unsandboxed: true, .. } => {
            need("unsandboxed".into(), "Asks to run outside the sandbox".into())
        }
        Intent::Command { network: true, .. } => need("network".into(), "Asks to use the network".into()),
        Intent::Fetch { host } => need(format!("host:{host}"), format!("Asks to fetch from {host}")),
        Intent::Mcp { server } => need(format!("mcp:{server}"), format!("Asks to use the MCP server {server}")),
        Intent::Read { .. } | Intent::Write { .. } | Intent::Command { .. } | Intent::Custom => None,
    };
    let has_effect = matches!(intent, Intent::Write { .. } | Intent::Command { .. } | Intent::Custom);
    let watched = (mode == Mode::Ask && has_effect) || interrupt_on.iter().any(|name| name.eq_ignore_ascii_case(tool));
    let reason = match intent {
        Intent::Write { .. } => "Asks to change a file".into(),
        Intent::Command { .. } => "Asks to run a command".into(),
        _ => format!("Asks to use {tool}"),
    };
    Ok(beyond_the_sandbox.into_iter().chain(need(format!("tool:{tool}"), reason).filter(|_| watched)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_rules_on_each_kind_of_call() {
        let write = |protected| Intent::Write { path: ".mcp.json".into(), protected };
        let command = |network, unsandboxed| Intent::Command { network, unsandboxed };
        // The columns are sandbox, ask, read-only and full.
        let table = [
            (Intent::Read { path: None }, ["", "", "", ""]),
            (write(false), ["", "tool:t", "refused", ""]),
            (write(true), ["file:.mcp.json", "file:.mcp.json tool:t", "refused", ""]),
            (command(false, false), ["", "tool:t", "", ""]),
            (command(true, false), ["network", "network tool:t", "network", ""]),
            (command(true, true), ["unsandboxed", "unsandboxed tool:t", "refused", ""]),
            (Intent::Fetch { host: "a.example".into() }, ["host:a.example", "host:a.example", "host:a.example", ""]),
            (Intent::Mcp { server: "s".into() }, ["mcp:s", "mcp:s", "mcp:s", ""]),
            (Intent::Custom, ["", "tool:t", "refused", ""]),
        ];
        for (intent, expected) in table {
            let grants = |needs: Vec<Need>| needs.into_iter().map(|need| need.grant).collect::<Vec<_>>().join(" ");
            let ruled = Mode::ALL.map(|mode| needs(mode, "t", &intent, &[]).map_or("refused".into(), grants));
            assert_eq!(ruled, expected, "{intent:?}");
        }
    }
}
