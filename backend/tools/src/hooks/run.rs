//! Runs hooks as commands of the workspace, so that the sandbox holds them and history sees what they change.

use super::input::{Occasion, arguments_from};
use super::obstacle::sandbox_obstacle;
use super::verdict::{Answer, Verdict};
use super::{Condition, Hook, HookEvent, Hooks};
use crate::AskUser;
use crate::script::quote;
use braid_shared::{Mode, text};
use braid_workspace::{Actor, Asker, Command, Sandbox, Termination, Workspace};
use serde_json::Value;
use std::collections::HashSet;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

/// How much is kept of a hook's output, and of its errors.
const MAX_STREAM_BYTES: usize = 1 << 20;

/// Stands between the output, the errors and the exit status, which a command gives back as one text.
const SEPARATOR: &str = "\u{1e}braid\u{1e}";

const UNSANDBOX: &str = "Setting `sandbox.hooks = false` in Braid's config runs hooks with all of the user's rights, \
    in every mode but read-only.";

/// Where hooks run, and for whom.
pub struct Site<'a> {
    /// The folder that the agent works in.
    pub workspace: &'a Workspace,
    /// The agent, and the call that the hooks' changes to files are recorded under.
    pub actor: &'a Actor,
    /// The agent's type, if it is a sub-agent.
    pub agent_type: Option<&'a str>,
    /// The session's id.
    pub session: &'a str,
    /// The session's mode.
    pub mode: Mode,
    /// Ends the hooks.
    pub cancel: &'a CancellationToken,
    /// Gives what answers the questions of the hook with this command.
    pub answerer: &'a (dyn Fn(&str) -> AskUser + Sync),
}

impl Hooks {
    /// Runs the hooks that match, one at a time, since two of them may well change one file.
    pub async fn run<'a>(&self, occasion: Occasion<'a>, site: &Site<'a>) -> Verdict {
        let ((event, name), mut verdict) = (occasion.subject(site), Verdict::default());
        if !self.has(event, name) {
            return verdict;
        }
        let (mut input, mut done) = (occasion.input(site).await, HashSet::new());
        let is_sandboxed = site.mode.only_reads() || site.mode != Mode::Full && !self.unsandboxed;
        let sandbox = is_sandboxed.then_some(Sandbox { writable: !site.mode.only_reads(), network: false });
        for hook in self.list.iter().filter(|hook| hook.event == event && hook.matcher.matches(name)) {
            let root = site.workspace.root();
            let holds = |it: &Condition| it.holds(name, &input["tool_input"], |path| hook.relative(path, root));
            let applies = hook.condition.as_ref().is_none_or(holds);
            if !applies || !done.insert((&hook.command, hook.folder(root))) || site.cancel.is_cancelled() {
                continue;
            }
            let label = format!("The hook `{}`", text::headline(&hook.command, 80));
            let problem = if is_sandboxed && site.workspace.environment().sandbox_problem().is_some() {
                Some(format!("Hooks do not run, since they cannot be sandboxed here. {UNSANDBOX}"))
            } else {
                hook.run(&input, sandbox, site, &label, &mut verdict).await.err().map(|why| format!("{label} {why}"))
            };
            if let Some(problem) = problem.filter(|problem| !verdict.warnings.contains(problem)) {
                // A guard that was never heard must not pass for one that agreed.
                verdict.ask = (event == HookEvent::PreToolUse).then(|| problem.clone());
                verdict.warnings.push(problem);
            }
            if let Some(arguments) = &verdict.arguments {
                input["tool_input"] = arguments.clone();
            }
        }
        Verdict { arguments: verdict.arguments.take().map(|input| arguments_from(name, input)), ..verdict }
    }
}

/// Why a hook gave no answer. Each goes on from the hook's name.
#[derive(Debug, thiserror::Error)]
enum Unheard {
    #[error("could not be run: {0}")]
    NotRun(String),
    #[error("timed out after {0:?}. Raise its `timeout`, or make it faster.")]
    TimedOut(Duration),
    #[error("went over a limit of the sandbox. Raise that under `[sandbox]` in Braid's config.")]
    OverLimit,
    #[error(
        "failed, perhaps because of the sandbox ({0}). There it can write at most to /tmp and the workspace's \
         unprotected files, and sees little of the home folder. {UNSANDBOX}"
    )]
    Hindered(String),
}

impl Unheard {
    fn not_run(error: impl ToString) -> Self {
        Self::NotRun(error.to_string())
    }
}

impl Hook {
    async fn run(
        &self,
        input: &Value,
        sandbox: Option<Sandbox>,
        site: &Site<'_>,
        label: &str,
        verdict: &mut Verdict,
    ) -> Result<(), Unheard> {
        let (folder, input) = (site.workspace.blobs().readable(), format!("{input}\n"));
        let file = tokio::task::spawn_blocking(move || input_file(&folder, &input)).await;
        let file = file.map_err(Unheard::not_run)?.map_err(Unheard::not_run)?;
        let answer = (site.answerer)(&self.command);
        let ask: Asker = Arc::new(move |question| {
            let answer = answer(question);
            Box::pin(async move { answer.await.is_ok() })
        });
        let folder = self.folder(site.workspace.root());
        // An agent in a copy of the workspace is not shown the folders above the original.
        let unseen = (!site.workspace.root().starts_with(folder)).then(|| folder.to_owned());
        let workspace = site.workspace.showing(self.readable.iter().cloned().chain(unseen).collect());
        let script = self.script(folder, file.path());
        // Bytes that are not UTF-8 take three times their room.
        let command = Command { ask, ..Command::new(script, sandbox, self.timeout, 7 * MAX_STREAM_BYTES) };
        let finished = workspace.run(site.actor, command, site.cancel).await;
        let finished = finished.map_err(Unheard::not_run)?;

        let mut parts = finished.output.rsplitn(3, SEPARATOR).map(str::trim);
        match (finished.ending, parts.next().and_then(|status| status.parse().ok()), parts.next(), parts.next()) {
            (Termination::Exited(_), Some(status), Some(stderr), Some(stdout)) => {
                let answer = Answer { status, stdout, stderr };
                if self.event == HookEvent::PreToolUse
                    && sandbox.is_some()
                    && answer.is_failure()
                    && let Some(obstacle) = sandbox_obstacle(stderr, &finished.notes)
                {
                    return Err(Unheard::Hindered(obstacle));
                }
                verdict.hear(self.event, label, answer);
                Ok(())
            }
            (Termination::Exited(_), ..) => Err(Unheard::not_run(text::headline(&finished.output, 300))),
            (Termination::TimedOut, ..) => Err(Unheard::TimedOut(self.timeout)),
            (Termination::OverLimit(_), ..) => Err(Unheard::OverLimit),
            (Termination::Cancelled, ..) => Ok(()),
        }
    }

    /// A command has no input, and one pipe for both its output and its errors, so a script makes up for that.
    fn script(&self, folder: &Path, input: &Path) -> String {
        let [folder, input, command, separator] =
            [&folder.to_string_lossy(), &input.to_string_lossy(), &*self.command, SEPARATOR].map(quote);
        let keep = format!("tail -c {MAX_STREAM_BYTES}");
        let run = format!("\"${{BASH:-sh}}\" -c {command} < {input} 3>&-; printf %s%s {separator} $? >&2");
        format!(
            "cd {folder} || exit\nexport CLAUDE_PROJECT_DIR={folder}\nexec 3>&1\n\
             errors=$({{ {{ {run}; }} | {keep} >&3; }} 2>&1 | {keep})\nprintf %s%s {separator} \"$errors\""
        )
    }
}

/// A file that commands can read and not change. It is deleted when it is dropped.
fn input_file(folder: &Path, input: &str) -> io::Result<NamedTempFile> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::Builder::new().prefix("hook-").tempfile_in(folder)?;
    io::Write::write_all(&mut file, input.as_bytes())?;
    Ok(file)
}
