//! The demo's scratch workspaces, each of which lasts while some session uses it.

use crate::app::App;
use braid_engine::Error;
use braid_shared::{Event, SessionId, Text};
use std::path::Path;

const PREFIX: &str = "sales-";

/// Makes a workspace in `parent`, with the demo's data in it.
pub fn create(parent: &Path) -> std::io::Result<Text> {
    std::fs::create_dir_all(parent)?;
    let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
    braid_demo::prepare_workspace(folder.path())?;
    Ok(folder.keep().display().to_string().into())
}

/// A session's workspace, if its file can be read. The session is not opened.
pub async fn workspace_of(app: &App, id: &SessionId) -> Option<Text> {
    app.agent.records(id).await.ok()?.iter().rev().find_map(|record| match &record.event {
        Event::SessionStarted(started) => Some(started.settings.workspace.clone()),
        Event::SettingsChanged(settings) => Some(settings.workspace.clone()),
        _ => None,
    })
}

/// Deletes a workspace if [`create`] made it and no session, such as a fork, still uses it.
pub async fn release(app: &App, workspace: &str) -> Result<(), Error> {
    let folder = Path::new(workspace).to_owned();
    let is_ours = folder.parent() == Some(&app.host.paths.demos())
        && folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    if !is_ours {
        return Ok(());
    }
    for session in app.agent.sessions("", usize::MAX).await? {
        if workspace_of(app, &session.id).await.is_some_and(|used| Path::new(&*used).starts_with(&folder)) {
            return Ok(());
        }
    }
    if let Err(error) = tokio::task::spawn_blocking(move || std::fs::remove_dir_all(folder)).await? {
        tracing::warn!(workspace, %error, "a demo's workspace could not be deleted");
    }
    Ok(())
}
