//! A session as one file to share, with every credential taken out.

use crate::{app::App, viewer::viewer};
use base64::{Engine, prelude::BASE64_STANDARD};
use braid_engine::{Configure, Error};
use braid_shared::api::{Diff, blob_path, blob_text_path, diff_path};
use braid_shared::{Attachment, Event, FileChange, FileVersion, Hash, Record, SessionId, State};
use braid_workspace::{Blobs, Environment, Local, LocalOptions, env_secrets, is_env_file, redact};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::{path::Path, sync::Arc};

/// The most bytes of one file that is compared, or put into an HTML export.
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;
/// The most bytes of files and diffs in one HTML export. The viewer says which were left out.
const MAX_RESOURCE_BYTES: usize = 128 * 1024 * 1024;
/// The most of those that go to files which were made in bulk, such as installed packages.
const MAX_BULK_BYTES: usize = 4 * 1024 * 1024;
const SPOOL_BUFFER_BYTES: usize = 256 * 1024;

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

/// Exports a session, even one that another process has open. It can be large, so it comes as a file without a name.
pub async fn export(app: &App, id: &SessionId, format: Format) -> Result<File, Error> {
    let (records, blobs, id) = (app.agent.records(id).await?, app.agent.blobs(id), id.clone());
    let state = State::from_records(&records);
    let secrets = secrets_of(app, &records, &state, &blobs).await?;
    let write = move |out: &mut BufWriter<File>| match format {
        Format::Markdown => write_markdown(out, &state, &secrets),
        Format::Atif => write_atif(out, &id, &records, &secrets),
        Format::Html => write_html(out, &records, resources(&records, &state, &blobs, &secrets), &secrets),
    };
    let written = tokio::task::spawn_blocking(|| spool(write)).await?;
    written.map_err(|error| Error::Storage(format!("Cannot export: {error}")))
}

/// A temporary file with what `write` writes, to be read from its start.
fn spool(write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<File> {
    let mut out = BufWriter::with_capacity(SPOOL_BUFFER_BYTES, tempfile::tempfile()?);
    write(&mut out)?;
    let mut file = out.into_inner()?;
    file.rewind().map(|()| file)
}

fn write_markdown(out: &mut impl Write, state: &State, secrets: &[String]) -> io::Result<()> {
    let mut written = Ok(());
    braid_export::markdown(state, &mut |block| {
        if written.is_ok() {
            written = out.write_all(redact(block, secrets).as_bytes());
        }
    });
    written
}

/// No string of JSON goes on in the next line, so neither does a secret.
fn write_atif(out: &mut impl Write, id: &SessionId, records: &[Arc<Record>], secrets: &[String]) -> io::Result<()> {
    let json = spool(|out| braid_export::write_atif(out, id, records))?;
    let mut lines = BufReader::with_capacity(SPOOL_BUFFER_BYTES, json).lines();
    lines.try_for_each(|line| writeln!(out, "{}", braid_export::inert_json(&redact(&line?, secrets))))
}

/// The keys that Braid knows, and the secret values of every `.env` that the session has had to do with, as each
/// format spells them.
pub async fn secrets_of(
    app: &App,
    records: &[Arc<Record>],
    state: &State,
    blobs: &Blobs,
) -> Result<Vec<String>, Error> {
    // Reading a config is how its keys become known. The session's workspace may be gone by now.
    app.host.config(Some(&state.settings.workspace)).or_else(|_| app.host.config(None))?;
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
    secrets.extend(app.host.guard().secrets);
    let in_json =
        |secret: &String| Some(serde_json::to_string(secret).ok()?.strip_prefix('"')?.strip_suffix('"')?.to_owned());
    let in_markdown = secrets.iter().map(|secret| braid_export::markdown_text(secret));
    let all: BTreeSet<String> =
        secrets.iter().filter_map(in_json).chain(in_markdown).chain(secrets.iter().cloned()).collect();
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

fn write_html(
    out: &mut impl Write,
    records: &[Arc<Record>],
    resources: BTreeMap<String, String>,
    secrets: &[String],
) -> io::Result<()> {
    let viewer = viewer().ok_or_else(|| io::Error::other("this binary's page is missing"))?;
    let (start, end) = viewer.split_at(viewer.rfind("</body>").unwrap_or(viewer.len()));
    write!(out, r#"{start}<script type="application/json" id="braid-export">{{"records":["#)?;
    for (index, record) in records.iter().enumerate() {
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}{}", script_json(&redact(&serde_json::to_string(record)?, secrets))?)?;
    }
    write!(out, r#"],"resources":{}}}</script>{end}"#, script_json(&resources)?)
}

/// JSON in which nothing can end a `script` element.
fn script_json(value: &impl serde::Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// Whatever the viewer would ask the server for, in base64 and by path, as far as there is room.
fn resources(records: &[Arc<Record>], state: &State, blobs: &Blobs, secrets: &[String]) -> BTreeMap<String, String> {
    let mut resources = Resources { by_path: BTreeMap::new(), room: MAX_RESOURCE_BYTES, blobs, secrets };
    let changes = braid_export::changes_by_worth(state);
    changes.deliverables.iter().for_each(|change| resources.add_change(change));
    attachments(records).for_each(|file| resources.add_content(&file.hash, file.size));
    changes.deliverables.iter().for_each(|change| resources.add_version(&change.before));
    resources.room = resources.room.min(MAX_BULK_BYTES);
    changes.bulk.iter().for_each(|change| resources.add_change(change));
    changes.bulk.iter().for_each(|change| resources.add_version(&change.before));
    resources.by_path
}

struct Resources<'a> {
    by_path: BTreeMap<String, String>,
    /// How many more bytes they may have.
    room: usize,
    blobs: &'a Blobs,
    secrets: &'a [String],
}

impl Resources<'_> {
    /// Adds what a change left, and its diff.
    fn add_change(&mut self, change: &FileChange) {
        self.add_version(&change.after);
        let larger_side = [&change.before, &change.after].into_iter().flatten().map(|version| version.size).max();
        let content = |blobs: &Blobs| Ok(serde_json::to_vec(&diff(blobs, hash(&change.before), hash(&change.after))?)?);
        if let Some(path) = diff_path(change) {
            self.add(path, larger_side.unwrap_or(0), content);
        }
    }

    fn add_version(&mut self, version: &Option<FileVersion>) {
        if let Some(FileVersion { hash: Some(hash), size, .. }) = version {
            self.add_content(hash, *size);
        }
    }

    fn add_content(&mut self, hash: &Hash, size: u64) {
        let mut decoded = None;
        self.add(blob_path(hash), size, |blobs| {
            let content = read(blobs, hash)?;
            // The viewer reads UTF-8 by itself.
            decoded =
                braid_workspace::decode_text(&content).filter(|text| text.as_bytes() != content).map(String::from);
            Ok(content)
        });
        if let Some(text) = decoded {
            self.add(blob_text_path(hash), size, |_| Ok(text.into_bytes()));
        }
    }

    /// What is made from a file of `size` bytes is not even read without room for that many.
    fn add(&mut self, path: String, size: u64, content: impl FnOnce(&Blobs) -> io::Result<Vec<u8>>) {
        if size <= self.room as u64
            && !self.by_path.contains_key(&path)
            && let Ok(bytes) = content(self.blobs)
            && let Some(left) = self.room.checked_sub(bytes.len())
        {
            self.room = left;
            self.by_path.insert(path, BASE64_STANDARD.encode(crate::redact::bytes(bytes, self.secrets)));
        }
    }
}

fn hash(version: &Option<FileVersion>) -> Option<&Hash> {
    version.as_ref()?.hash.as_ref()
}
