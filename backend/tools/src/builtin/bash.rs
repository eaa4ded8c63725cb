//! `bash`.

use super::{Call, background, command_result, lenient};
use crate::{Context, Intent, Output, Preview, Target, ToolError};
use braid_shared::Mode;
use braid_workspace::{Asker, Command, Sandbox};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_SECONDS: u64 = 120;
pub(super) const MAX_SECONDS: u64 = 3600;
/// Room in the result for the lines that follow the output.
const NOTE_BYTES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Bash {
    command: String,
    /// Seconds; default 120, max 3600
    #[serde(default, deserialize_with = "lenient::number")]
    timeout: Option<u64>,
    /// For servers: return an id at once; no default timeout
    #[serde(default, deserialize_with = "lenient::flag")]
    run_in_background: bool,
    /// Ask to read this hidden folder
    folder: Option<String>,
    /// Ask for all network, if it ignores HTTPS_PROXY
    #[serde(default, deserialize_with = "lenient::flag")]
    network: bool,
    /// Ask to leave the sandbox
    #[serde(default, deserialize_with = "lenient::flag")]
    unsandboxed: bool,
}

impl Bash {
    fn sandbox(&self, cx: &Context) -> Option<Sandbox> {
        let sandboxed =
            !self.unsandboxed && cx.mode != Mode::Full && cx.workspace.environment().sandbox_problem().is_none();
        sandboxed.then_some(Sandbox { writable: !cx.mode.only_reads(), network: self.network })
    }

    fn seconds(&self) -> u64 {
        match self.timeout {
            None | Some(0) if self.run_in_background => u32::MAX.into(),
            None | Some(0) => DEFAULT_SECONDS,
            Some(seconds @ ..=MAX_SECONDS) => seconds,
            // Many models are used to giving milliseconds.
            Some(millis) if millis >= 5000 && millis.is_multiple_of(1000) => (millis / 1000).min(MAX_SECONDS),
            Some(_) => MAX_SECONDS,
        }
    }
}

impl Call for Bash {
    const NAME: &str = braid_shared::BASH;
    const DESCRIPTION: &str = "Run a command in a new shell in the workspace, without input. What it starts ends with \
        it. The sandbox writes only there and in /tmp, hides home, and asks about each host.";

    fn intent(&self, cx: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::Command { network: self.network, unsandboxed: self.sandbox(cx).is_none() })
    }

    fn target(self) -> Target {
        let folder = self.folder.filter(|folder| !folder.trim().is_empty());
        Target { script: Some(self.command), reads: folder.map(Into::into), ..Target::default() }
    }

    async fn preview(self, _: &Context) -> Result<Option<Preview>, ToolError> {
        Ok(Some(Preview::text(self.command)))
    }

    async fn run(self, cx: &Context) -> Result<Output, ToolError> {
        let (sandbox, seconds) = (self.sandbox(cx), self.seconds());
        let command = Command::new(self.command, sandbox, Duration::from_secs(seconds), room_for_output(cx));
        if self.run_in_background {
            return background::start(command, cx).await;
        }
        let refusals = Arc::new(Mutex::new(Vec::new()));
        let kept = refusals.clone();
        let ask = asker(cx, move |refusal| kept.lock().push(refusal));
        let command = Command { live: cx.output.clone(), ask, ..command };
        let mut output = command_result(cx.workspace.run(&cx.actor, command, &cx.cancel).await?, sandbox, seconds)?;
        for refusal in refusals.lock().iter() {
            add_line(&mut output.text, refusal);
        }
        Ok(output)
    }
}

/// How many bytes of a command's output fit in a result.
pub(super) fn room_for_output(cx: &Context) -> usize {
    cx.max_result_bytes.saturating_sub(NOTE_BYTES).max(cx.max_result_bytes / 2)
}

/// Puts a command's questions to the user. `on_refusal` gets a line for the model about each no.
pub(super) fn asker(cx: &Context, on_refusal: impl Fn(String) + Send + Sync + 'static) -> Asker {
    let (ask, on_refusal) = (cx.ask.clone(), Arc::new(on_refusal));
    Arc::new(move |question| {
        let (answer, on_refusal) = (ask(question), on_refusal.clone());
        Box::pin(async move { answer.await.map_err(|why| on_refusal(format!("[{why}]"))).is_ok() })
    })
}

pub(super) fn add_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}
