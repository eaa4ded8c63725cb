//! The demo's scratch workspaces. One is deleted only if that loses nothing but the demo's own work.

use crate::app::App;
use braid_engine::Error;
use braid_shared::api::DEMO_MODEL;
use braid_shared::state::{Call, Entry};
use braid_shared::{Event, FileChange, SessionId, State, Text};
use std::path::{Path, PathBuf};
use std::{fs, io};

const PREFIX: &str = "sales-";

/// Makes a workspace in `parent`, with the demo's data in it. While it waits for the disk, other tasks go on elsewhere.
pub fn create(parent: &Path) -> io::Result<Text> {
    tokio::task::block_in_place(|| {
        fs::create_dir_all(parent)?;
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        braid_demo::prepare_workspace(folder.path())?;
        Ok(folder.keep().display().to_string().into())
    })
}

/// A demo session's workspace, and what the scripted model wrote there.
pub struct Scratch {
    folder: PathBuf,
    written: Vec<FileChange>,
}

impl Scratch {
    /// There is none unless the session is still the demo, in a folder that [`create`] made.
    pub fn of(app: &App, state: &State) -> Option<Self> {
        let folder = PathBuf::from(&*state.settings.workspace);
        let is_ours = folder.parent() == Some(&app.host.paths.demos())
            && folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
        (is_ours && state.settings.model == DEMO_MODEL).then(|| Self { folder, written: written_by_demo(state) })
    }

    /// Deletes the folder, unless a session such as a fork still uses it or it holds someone else's work.
    pub async fn release(self, app: &App) -> Result<(), Error> {
        for session in app.agent.sessions("", usize::MAX).await? {
            if workspace_of(app, &session.id).await.is_some_and(|used| Path::new(&*used).starts_with(&self.folder)) {
                return Ok(());
            }
        }
        if let Err(error) = tokio::task::spawn_blocking(move || self.remove_if_untouched()).await? {
            tracing::warn!(%error, "a demo's workspace could not be deleted");
        }
        Ok(())
    }

    fn remove_if_untouched(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.collect::<io::Result<Vec<_>>>()?;
        for entry in &entries {
            if !self.is_demos_own(entry)? {
                return Ok(());
            }
        }
        // One by one, so that a file which has appeared meanwhile stays.
        for entry in &entries {
            fs::remove_file(entry.path())?;
        }
        fs::remove_dir(&self.folder)
    }

    fn is_demos_own(&self, entry: &fs::DirEntry) -> io::Result<bool> {
        let (name, metadata) = (entry.file_name(), entry.metadata()?);
        if !metadata.is_file() {
            return Ok(false);
        }
        if name == braid_demo::SAMPLE_NAME && metadata.len() == braid_demo::SAMPLE.len() as u64 {
            return Ok(fs::read(entry.path())? == braid_demo::SAMPLE.as_bytes());
        }
        let versions = self.written.iter().filter(|change| name == *change.path).flat_map(|change| &change.after);
        for hash in versions.filter(|version| version.size == metadata.len()).flat_map(|version| &version.hash) {
            if blake3::hash(&fs::read(entry.path())?).to_hex().starts_with(hash.as_str()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn written_by_demo(state: &State) -> Vec<FileChange> {
    let mut written = Vec::new();
    for entry in &state.history {
        let call = entry.files.tool_call_id.and_then(|id| state.call(id));
        let Some(call) = call.filter(|call| is_scripted(state, call)) else { continue };
        // A guess may be a person's file. The demo's commands name every file that they write.
        let command = call.argument("command").unwrap_or_default();
        let certain = entry.files.changes.iter().filter(|change| !entry.guessed || command.contains(&*change.path));
        written.extend(certain.cloned());
    }
    written
}

/// Whether the demo's model made a call, and the user left it as it was.
fn is_scripted(state: &State, call: &Call) -> bool {
    let entry = state.agent(call.agent).and_then(|agent| agent.entries.get(call.entry));
    call.edited.is_none() && matches!(entry, Some(Entry::Reply(reply)) if reply.model == DEMO_MODEL)
}

/// A session's workspace, if its file can be read. The session is not opened.
async fn workspace_of(app: &App, id: &SessionId) -> Option<Text> {
    app.agent.records(id).await.ok()?.iter().rev().find_map(|record| match &record.event {
        Event::SessionStarted(started) => Some(started.settings.workspace.clone()),
        Event::SettingsChanged(settings) => Some(settings.workspace.clone()),
        _ => None,
    })
}
