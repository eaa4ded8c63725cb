//! A session as one file to share, with every credential taken out.

use crate::{app::App, viewer::viewer};
use base64::{Engine, prelude::BASE64_STANDARD};
use braid_engine::{Configure, Error};
use braid_shared::api::{Diff, blob_path, diff_path};
use braid_shared::{Attachment, Event, FileChange, FileVersion, Hash, MAIN, Record, SessionId, State};
use braid_workspace::{Blobs, Environment, Local, LocalOptions, env_secrets, is_env_file, redact};
use std::collections::{BTreeMap, BTreeSet};
use std::{io, path::Path, sync::Arc};

/// The most bytes of one file that is compared, or put into an HTML export.
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;
/// The most bytes of files and diffs in one HTML export. The viewer says which were left out.
const MAX_RESOURCE_BYTES: usize = 128 * 1024 * 1024;

/// The kinds of export.
#[derive(Clone, Copy, Default, clap::ValueEnum, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// The viewer and the session in one file that opens offline
    #[default]
    Html,
    /// A transcript
    Markdown,
    /// The Agent Trajectory Interchange Format
    Atif,
}

impl Format {
    /// Its media type and file extension.
    pub fn file_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Html => ("text/html; charset=utf-8", "html"),
            Self::Markdown => ("text/markdown; charset=utf-8", "md"),
            Self::Atif => ("application/json", "json"),
        }
    }
}

/// Exports a session, even one that another process has open.
pub async fn export(app: &App, id: &SessionId, format: Format) -> Result<String, Error> {
    let (records, blobs, id) = (app.agent.records(id).await?, app.agent.blobs(id), id.clone());
    let state = State::from_records(&records);
    // Reading a config is how its keys become known. The session's workspace may be gone by now.
    app.host.config(Some(&state.settings.workspace)).or_else(|_| app.host.config(None))?;
    let secrets = secrets_of(&records, &state, &blobs, app.host.guard().secrets).await?;
    let build = move || match format {
        Format::Markdown => Ok(redact(&braid_export::markdown(&state), &secrets).into()),
        Format::Atif => {
            let json = serde_json::to_string_pretty(&braid_export::atif(&id, &state))? + "\n";
            Ok(redact(&json, &secrets).into())
        }
        Format::Html => html(&records, resources(&records, &state, &blobs, &secrets), &secrets),
    };
    tokio::task::spawn_blocking(build).await?.map_err(|error| Error::Storage(format!("Cannot export: {error}")))
}

/// `known`, and the secret values of every `.env` that the session has had to do with, as text and as JSON spells them.
async fn secrets_of(
    records: &[Arc<Record>],
    state: &State,
    blobs: &Blobs,
    known: Vec<String>,
) -> Result<Vec<String>, Error> {
    let changes = state.history.iter().flat_map(|set| &set.files.changes);
    let changes = changes.filter(|change| is_env_file(Path::new(&*change.path)));
    let versions = changes.flat_map(|change| [&change.before, &change.after]).filter_map(hash);
    let uploads = attachments(records).filter(|file| is_env_file(Path::new(&*file.name))).map(|file| &file.hash);
    let stored: BTreeSet<Hash> = versions.chain(uploads).cloned().collect();
    let (options, blobs) = (LocalOptions::new(&*state.settings.workspace, blobs.clone()), blobs.clone());
    let read_all = move || {
        let contents = stored.iter().filter_map(|hash| read(&blobs, hash).ok());
        (contents.flat_map(|content| env_secrets(&content)).collect::<Vec<_>>(), Local::open(options))
    };
    let (mut secrets, workspace) = tokio::task::spawn_blocking(read_all).await?;
    if let Ok(workspace) = workspace {
        secrets.extend(workspace.find_secrets().await?.iter().cloned());
    }
    secrets.extend(known);
    let in_json =
        |secret: &String| Some(serde_json::to_string(secret).ok()?.strip_prefix('"')?.strip_suffix('"')?.to_owned());
    let all: BTreeSet<String> = secrets.iter().filter_map(in_json).chain(secrets.iter().cloned()).collect();
    Ok(all.into_iter().collect())
}

fn attachments(records: &[Arc<Record>]) -> impl Iterator<Item = &Attachment> {
    records.iter().flat_map(|record| match &record.event {
        Event::UserMessage(message) => &message.attachments[..],
        Event::ToolCallResult(result) => &result.images,
        _ => &[],
    })
}

/// The difference between two stored files. An absent one counts as empty. This blocks.
pub fn diff(blobs: &Blobs, before: Option<&Hash>, after: Option<&Hash>) -> io::Result<Diff> {
    let side = |hash: Option<&Hash>| hash.map_or(Ok(Vec::new()), |hash| read(blobs, hash));
    Ok(braid_workspace::diff(&side(before)?, &side(after)?))
}

fn read(blobs: &Blobs, hash: &Hash) -> io::Result<Vec<u8>> {
    if blobs.open(hash)?.1 > MAX_FILE_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "Files of over 32 MiB are not compared."));
    }
    blobs.get(hash)
}

fn html(records: &[Arc<Record>], resources: BTreeMap<String, String>, secrets: &[String]) -> io::Result<String> {
    let records = records.iter().map(|record| Ok(redact(&serde_json::to_string(record)?, secrets).into_owned()));
    let data = serde_json::json!({ "records": records.collect::<io::Result<Vec<_>>>()?, "resources": resources });
    let data = data.to_string().replace('<', "\\u003c");
    let viewer = viewer().ok_or_else(|| io::Error::other("this binary's page is missing"))?;
    let (start, end) = viewer.split_at(viewer.rfind("</body>").unwrap_or(viewer.len()));
    Ok(format!(r#"{start}<script type="application/json" id="braid-export">{data}</script>{end}"#))
}

/// Whatever the viewer would ask the server for, in base64 and by path.
fn resources(records: &[Arc<Record>], state: &State, blobs: &Blobs, secrets: &[String]) -> BTreeMap<String, String> {
    let (mut resources, mut room) = (BTreeMap::new(), MAX_RESOURCE_BYTES);
    let mut add = |path: String, content: &dyn Fn() -> io::Result<Vec<u8>>| {
        if !resources.contains_key(&path)
            && let Ok(bytes) = content()
            && let Some(left) = room.checked_sub(bytes.len())
        {
            room = left;
            resources.insert(path, BASE64_STANDARD.encode(crate::redact::bytes(bytes, secrets)));
        }
    };
    let agents = state.sub_agents.iter().map(|task| (*task).into()).chain([MAIN]).filter_map(|id| state.agent(id));
    let totals = agents.flat_map(|agent| state.net_changes(agent.changes.iter().copied()));
    let steps = state.history.iter().flat_map(|set| set.files.changes.iter().cloned());
    let changes: Vec<FileChange> =
        state.net_changes(0..state.history.len()).into_iter().chain(totals).chain(steps).collect();
    for change in &changes {
        let content = || Ok(serde_json::to_vec(&diff(blobs, hash(&change.before), hash(&change.after))?)?);
        diff_path(change).into_iter().for_each(|path| add(path, &content));
    }
    let versions = changes.iter().flat_map(|change| [&change.after, &change.before]).filter_map(hash);
    for hash in attachments(records).map(|attachment| &attachment.hash).chain(versions) {
        add(blob_path(hash), &|| read(blobs, hash));
    }
    resources
}

fn hash(version: &Option<FileVersion>) -> Option<&Hash> {
    version.as_ref()?.hash.as_ref()
}
