//! Working out what a call would do and what it may see, and ruling on that.

use super::Worker;
use super::approval::{Permission, Rules};
use super::hooks::Heard;
use super::lookup::real_call;
use super::policy::{self, Action};
use braid_shared::state::Call;
use braid_shared::{Delta, DeltaKind, Grant};
use braid_tools::{Context, Intent, Target, Tool, ToolError};
use braid_workspace::{Actor, Workspace};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A ruling on one call, and what it was made from.
pub struct Ruling {
    pub permission: Permission,
    pub call: Call,
    pub intent: Intent,
    pub rules: Rules,
    /// What the call has if it runs.
    pub cx: Context,
}

impl Worker<'_> {
    /// Rules on a call as it is now, and as its hooks have left it.
    pub(super) async fn rule(&self, tool: &dyn Tool, actor: &Actor, heard: &Heard) -> Result<Ruling, ToolError> {
        loop {
            let (mut call, mut rules) = (self.call(actor.call), Rules::of_session(self.handle, &self.config.grants));
            if let Some(parameters) = &heard.parameters {
                call.request.parameters = parameters.clone().into();
            }
            let mut cx = self.context(actor, &rules);
            let intent = self.intent(tool, &call, &cx).await?;
            let Target { script, reads, declared_read_only } = tool.target(call.parameters());
            let outside = reads.and_then(|path| self.maybe_hidden(path, &intent));
            let (name, must_ask) = (real_call(&call).0, heard.ask.is_some());
            let action =
                Action { script: script.as_deref(), must_ask, declared_read_only, ..Action::new(name, &intent) };
            if outside.is_some() || self.depends_on_grants(action, &rules) {
                rules.add_project(self.handle).await;
            }

            let mut opened: Vec<PathBuf> = rules.grants.iter().filter_map(granted_folder).collect();
            let folder = match outside {
                // Whatever is wrong with the path, the tool will say.
                Some(path) => self.showing(&opened).environment().folder_to_open(&path).await.unwrap_or_default(),
                None => None,
            };
            let Some(permission) = self.permission(&call, Action { folder: folder.as_deref(), ..action }, &rules)
            else {
                continue;
            };
            if let Permission::Allowed = permission {
                opened.extend(folder);
                if let Intent::Write { path, protected: true } = &intent {
                    cx.actor.approved = Some(path.clone());
                }
            }
            let cx = Context { workspace: self.showing(&opened), grants: rules.grants.clone(), ..cx };
            return Ok(Ruling { permission, call, intent, rules, cx });
        }
    }

    /// What a call would do. The path of a write is resolved, and one that leads nowhere fails when it runs.
    pub(super) async fn intent(&self, tool: &dyn Tool, call: &Call, cx: &Context) -> Result<Intent, ToolError> {
        Ok(match tool.intent(call.parameters(), cx)? {
            Intent::Write { path, protected } => match self.workspace.locate(&path).await {
                Ok(located) => Intent::Write { path: located.path, protected: protected || located.protected },
                Err(_) => Intent::Write { path, protected },
            },
            intent => intent,
        })
    }

    pub(super) fn context(&self, actor: &Actor, rules: &Rules) -> Context {
        let (handle, call) = (self.handle.clone(), actor.call);
        let output = move |text: &str| {
            handle.stream(&Delta { tool_call_id: Some(call), ..Delta::new(DeltaKind::Output, handle.id, text) });
        };
        Context {
            workspace: self.workspace.clone(),
            actor: actor.clone(),
            mode: rules.mode,
            cancel: self.handle.cancel.clone(),
            output: Arc::new(output),
            max_result_bytes: self.handle.result_limit(),
            grants: rules.grants.clone(),
            ask: self.answerer(call),
            processes: Some(self.handle.processes()),
        }
    }

    /// Everyday reads and writes of the workspace do not, and so need not wait for the project's grants.
    pub(super) fn depends_on_grants(&self, action: Action<'_>, rules: &Rules) -> bool {
        !matches!(action.intent, Intent::Read { .. } | Intent::Write { .. })
            || policy::needs(rules.mode, action, &self.config.interrupt_on).is_ok_and(|needs| !needs.is_empty())
    }

    /// A path that a call reads, if it is worth finding out whether that is hidden.
    fn maybe_hidden(&self, path: PathBuf, intent: &Intent) -> Option<PathBuf> {
        match intent {
            Intent::Command { unsandboxed: true, .. } => None,
            _ if path.is_absolute() || path.starts_with("~") => Some(path),
            Intent::Command { .. } => Some(self.workspace.root().join(path)),
            _ if path.starts_with("..") => Some(path),
            _ => None,
        }
    }

    fn showing(&self, opened: &[PathBuf]) -> Workspace {
        if opened.is_empty() { self.workspace.clone() } else { self.workspace.showing(opened.to_vec()) }
    }
}

fn granted_folder(grant: &Grant) -> Option<PathBuf> {
    if let Grant::Folder(path) = grant { Some(Path::new(&**path).into()) } else { None }
}
