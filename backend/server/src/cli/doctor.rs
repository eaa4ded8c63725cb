//! `braid doctor` and `braid trust`: what the config amounts to, and whether it works.

use super::terminal::say;
use crate::app::{App, try_model};
use crate::config::{Config, Flags, Saved};
use crate::host::{Host, NO_MODEL};
use anyhow::Result;
use braid_engine::LOCAL_MACHINE;
use braid_shared::api::DEMO_MODEL;
use braid_shared::event::Wait;
use braid_workspace::remote::{Machine, try_machine};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::{io, process::ExitCode, time::Duration};

/// Enough for a first pull of a modest image.
const MACHINE_TIMEOUT: Duration = Duration::from_secs(60);

/// The findings so far.
#[derive(Default)]
struct Report {
    failed: bool,
}

impl Report {
    fn line(&mut self, topic: &str, finding: Result<String, String>) -> io::Result<()> {
        self.failed |= finding.is_err();
        let (mark, text) = finding.map_or_else(|problem| ("FAIL", problem), |fine| ("ok", fine));
        print(mark, topic, &text)
    }
}

fn print(mark: &str, topic: &str, text: &str) -> io::Result<()> {
    let start = format!("{mark:5} {topic:8} ");
    let indented = text.trim_end().replace('\n', &format!("\n{}", " ".repeat(start.len())));
    say(&(start + &indented))
}

/// Prints one line for each check. Only what is set up and does not work is a failure.
pub async fn run(flags: Flags) -> Result<ExitCode> {
    let (app, mut report) = (App::new(flags, false)?, Report::default());
    let paths = &app.host.paths;
    let writable =
        tempfile::tempfile_in(paths.sessions()).map_err(|error| format!("{}: {error}", paths.data.display()));
    report.line("data", writable.map(|_| paths.data.display().to_string()))?;
    match app.host.config(None) {
        Ok(config) => check(&app, &config, &mut report).await?,
        Err(error) => report.line("config", Err(error.0))?,
    }
    Ok(if report.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn check(app: &App, config: &Config, report: &mut Report) -> Result<()> {
    let file = &app.host.paths.config_file;
    report.line("config", Ok(format!("{}{}", file.display(), if file.exists() { "" } else { " (absent)" })))?;
    for request in &config.untrusted {
        print("note", "trust", &format!("Withheld until `braid trust`: {request}"))?;
    }
    let for_sub_agents = config.file.sub_agent_model.as_ref().map(|name| name.as_str());
    let fallback = config.fallback_model().map(|name| name.as_str());
    if config.default_model().is_none() {
        print("note", "model", NO_MODEL)?;
    }
    let models: BTreeSet<&str> = config.default_model().into_iter().chain(for_sub_agents).chain(fallback).collect();
    for name in models.into_iter().filter(|name| *name != DEMO_MODEL) {
        let tried = async { anyhow::Ok(try_model(config.model_config(name)?).await?) }.await;
        report.line("model", tried.map(|()| format!("{name} answers")).map_err(|error| format!("{name}: {error}")))?;
    }
    if config.file.web.search.is_some() {
        match config.search(config.default_model().unwrap_or_default()) {
            Ok(Some(_)) => report.line("search", Ok("web_search is offered".into()))?,
            Ok(None) => print("note", "search", "web_search is not offered")?,
            Err(error) => report.line("search", Err(error.0))?,
        }
    }
    let setup = app.setup(None, Duration::MAX).await?;
    match &setup.sandbox_problem {
        None => report.line("sandbox", Ok("Commands run in bubblewrap".into()))?,
        Some(problem) => print("note", "sandbox", &format!("Every command will ask first. {problem}"))?,
    }
    match braid_workspace::watcher_problem() {
        None => report.line("history", Ok("Every write of a command is watched".into()))?,
        Some(problem) => print("note", "history", &format!("What commands change is only guessed. {problem}"))?,
    }
    let file = &config.file;
    let wanted = file.agents.values().filter_map(|agent| agent.machine.as_ref()).chain(&file.sub_agent_machine);
    let names: BTreeSet<&String> = file.machines.keys().chain(wanted.filter(|name| *name != LOCAL_MACHINE)).collect();
    for name in names {
        check_machine(name, app.host.machines.get(name, &file.machines), report).await?;
    }
    let hooks = config.hooks();
    if setup.sandbox_problem.is_some() && !hooks.list.is_empty() && !hooks.unsandboxed {
        print("note", "hook", "Without a sandbox, hooks run only in full mode, or with `sandbox.hooks = false`.")?;
    }
    for (topic, all) in [
        ("prompt", &setup.instructions),
        ("agent", &setup.agents),
        ("skill", &setup.skills),
        ("command", &setup.commands),
        ("hook", &setup.hooks),
        ("mcp", &setup.mcp_servers),
        ("settings", &setup.unused),
    ] {
        for found in all {
            let name = format!("{} ({})", found.name, found.source);
            let notes: Vec<&str> = found.notes.iter().map(|note| &**note).collect();
            match &found.error {
                Some(error) => report.line(topic, Err(format!("{name}: {error}")))?,
                None if notes.is_empty() => report.line(topic, Ok(name))?,
                None => print("note", topic, &format!("{name}: {}", notes.join(" ")))?,
            }
        }
    }
    Ok(())
}

/// Starts a worker there, and ends it.
async fn check_machine(name: &str, machine: Result<Arc<dyn Machine>, String>, report: &mut Report) -> io::Result<()> {
    let held_up = Mutex::new("It did not answer.".to_owned());
    let on_wait = |wait: Wait, detail: &str| *held_up.lock() = format!("{wait}. {detail}");
    let tried = async {
        let machine = machine?;
        let trial = tokio::time::timeout(MACHINE_TIMEOUT, try_machine(&*machine, &on_wait)).await;
        machine.finish_removals().await;
        trial.map_err(|_| held_up.lock().clone())?.map_err(|error| error.to_string())
    };
    let trial = match tried.await {
        Ok(trial) => trial,
        Err(problem) => return report.line("machine", Err(format!("{name}: {problem}"))),
    };
    report.line("machine", Ok(format!("{name}: a worker ran on {}", trial.place)))?;
    let notes = [
        trial
            .has_open_network
            .then(|| "No NetworkPolicy is seen to close its network, so commands will ask first.".into()),
        trial.sandbox_problem.map(|problem| format!("Every command will ask first. {problem}")),
        trial.watcher_problem.map(|problem| format!("Each command's changes are found by a scan. {problem}")),
        (!trial.has_git).then(|| "It has no git, so sub-agents get no repository.".into()),
    ];
    notes.into_iter().flatten().try_for_each(|note: String| print("note", "machine", &format!("{name}: {note}")))
}

#[derive(clap::Args)]
pub struct Trust {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(self, flags: Flags) -> Result<()> {
        let host = Host::new(flags, false)?;
        let workspace = &host.paths.workspace;
        if self.revoke {
            Saved::update(&host.paths.private(), |saved| drop(saved.trusted.remove(workspace)))?;
            return Ok(say(&format!("{} is not trusted.", workspace.display()))?);
        }
        let config = host.config(None)?;
        config.trust(&host.paths)?;
        say(&format!("{} is trusted until its config changes.", workspace.display()))?;
        Ok(config.untrusted.iter().try_for_each(|request| say(&format!("Now allowed: {request}")))?)
    }
}
