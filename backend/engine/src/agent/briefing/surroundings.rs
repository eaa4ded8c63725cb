//! Tells an agent the date, the system, the mode and the state of git.

use super::known;
use crate::agent::Worker;
use crate::handle::Handle;
use braid_shared::event::Surroundings;
use braid_shared::{MAIN, News, Text, text};
use braid_tools::{Project, inspect};
use braid_workspace::Workspace;
use std::env::consts::{ARCH, OS};
use std::sync::Arc;
use std::time::Duration;

/// A repository's config can make git start programs, so this runs only in the sandbox.
const GIT_STATE: &str = "git log -3 --no-show-signature --no-color --format='Commit %h %<(72,trunc)%s' 2>/dev/null
    git --no-optional-locks -c color.status=false status --short --branch 2>/dev/null | cut -c-160 | sed '22,$d;21s/.*/(more)/'";
const GIT_TIMEOUT: Duration = Duration::from_secs(2);
const GIT_BYTES: usize = 8_000;

/// What the agent was told when it first started, or else how things stand now.
pub async fn surroundings(handle: &Handle, project: &Project, workspace: &Workspace) -> Arc<Surroundings> {
    let (told, mode) = handle.read(|state, agent| (agent.surroundings.clone(), state.settings.mode));
    if let Some(told) = told {
        return told;
    }
    let git = if handle.id == MAIN && project.is_repository {
        git_state(handle, project, workspace).await
    } else {
        "".into()
    };
    Arc::new(Surroundings { date: today(), mode, git })
}

async fn git_state(handle: &Handle, project: &Project, workspace: &Workspace) -> Text {
    let finished = inspect(workspace, GIT_STATE.into(), GIT_TIMEOUT, GIT_BYTES, &handle.cancel).await;
    let output = finished.map(|finished| finished.output).unwrap_or_default();
    let mut lines: Vec<&str> = output.lines().map(str::trim_end).collect();
    let branch = project.branch.as_ref().map(|branch| format!("## {}", text::headline(branch, 160)));
    if !lines.iter().any(|line| line.starts_with("## ")) {
        lines.extend(branch.as_deref().into_iter().chain(["(changes not known)"]));
    }
    handle.redact(&lines.join("\n"))
}

fn today() -> Text {
    jiff::ZonedDateTime::now().strftime("%A, %Y-%m-%d").to_string().into()
}

/// The end of the system prompt. The system of another machine is not known yet.
pub fn describe(Surroundings { date, mode, git }: &Surroundings, is_elsewhere: bool) -> String {
    let system = if is_elsewhere { String::new() } else { format!(" The system is {OS} on {ARCH}.") };
    let mut text = format!("Today is {date}.{system} The mode is {}.", mode.explanation());
    if !git.is_empty() {
        text += &format!("\n\nGit's latest commits and status, when this conversation began:\n{git}");
    }
    text
}

impl Worker<'_> {
    /// Tells the agent if the mode or the date is not what it last heard.
    pub(in crate::agent) fn tell_changes(&self) {
        let changes = self.handle.read(|state, agent| {
            let first = agent.surroundings.as_ref()?;
            let mode = known(agent).find_map(|it| if let News::ModeChanged { mode } = it { Some(mode) } else { None });
            let date = known(agent).find_map(|it| if let News::NewDay { date } = it { Some(date) } else { None });
            Some((*mode.unwrap_or(&first.mode), date.unwrap_or(&first.date).clone(), state.settings.mode))
        });
        let Some((told_mode, told_date, mode)) = changes else { return };
        if mode != told_mode {
            self.handle.tell(News::ModeChanged { mode });
        }
        if let Some(date) = Some(today()).filter(|date| *date != told_date) {
            self.handle.tell(News::NewDay { date });
        }
    }
}
