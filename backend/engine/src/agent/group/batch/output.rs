//! A batch's rows, and the file that they go to.
//!
//! Each write is a recorded change of the whole file, whose versions are all kept. So writes get rarer as it grows.

use super::plan::default_name;
use super::{member, own_call, read, refused};
use crate::agent::Exit;
use crate::blocking::blocking;
use crate::handle::Handle;
use braid_shared::event::BatchMoved;
use braid_shared::group::Group;
use braid_shared::{CallId, Event, Outcome, State, Text, text};
use braid_tools::batch::{Format, Row, encode_rows};
use braid_workspace::environment::FileState;
use braid_workspace::{Actor, Change, Error, Workspace};
use std::path::Path;
use std::time::Duration;
use tokio::time::Instant;

/// The least time between two writes.
pub const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// The file is written when it would grow by one part in this many, so its versions add up to a multiple of the last.
const GROWTH_PARTS: usize = 8;

/// It is also written as often as keeps its versions below this rate, which for a small file is with every row.
const BYTES_PER_SECOND: u64 = 4_000;

const MAX_NUMBERED_NAMES: usize = 10_000;
const ERROR_BYTES: usize = 1_000;

/// What becomes of the items that have no ending.
#[derive(Clone, Copy, PartialEq)]
pub enum Unfinished {
    LeftOut,
    /// Each has a row that says so, as the batch has ended.
    Marked,
}

/// How an item's sub-agent ended, if it has: with its result, or why it has none.
pub fn ending(state: &State, member: Option<CallId>) -> Option<Result<Text, Text>> {
    let result = state.call(member?)?.result.as_ref()?;
    Some(match (result.ending(), &result.reason) {
        (Outcome::Completed, _) => Ok(result.result.text()),
        (Outcome::Failed, Some(reason)) => Err(text::headline(&reason.to_string(), ERROR_BYTES).into()),
        // Only a merge fails a sub-agent that has answered.
        (Outcome::Failed, None) => Err("Its worktree could not be merged.".into()),
        (Outcome::Cancelled | Outcome::Paused, _) => Err("Stopped before it finished.".into()),
    })
}

pub fn rows<'a>(state: &'a State, group: &'a Group, unfinished: Unfinished) -> impl Iterator<Item = Row> + 'a {
    let items = group.batch.iter().flat_map(|batch| &batch.items);
    let marked = (unfinished == Unfinished::Marked).then(|| Err(Text::from("Not run: the batch ended first.")));
    items.zip(&group.members).filter_map(move |(item, member)| {
        Some(Row { item: item.clone(), result: ending(state, *member).or_else(|| marked.clone())? })
    })
}

/// The rows of the handle's batch, as a whole file.
pub async fn encoded_rows(handle: &Handle, format: Format, unfinished: Unfinished) -> crate::error::Result<Vec<u8>> {
    let columns = member::schema(handle).map(|schema| schema.columns());
    let rows: Vec<Row> = read(handle, |state, group| rows(state, group, unfinished).collect());
    blocking(move || Ok(encode_rows(format, columns.as_deref(), &rows))).await
}

/// The output file of a batch at work, and what was last written to it.
pub struct Output<'a> {
    handle: &'a Handle,
    ended_members: usize,
    bytes: u64,
    written_at: Instant,
}

impl<'a> Output<'a> {
    /// Writes the rows so far. For a new batch that takes the name, and shows that the file can be written.
    pub async fn open(handle: &'a Handle) -> Result<Self, Exit> {
        let mut output = Self { handle, ended_members: 0, bytes: 0, written_at: Instant::now() };
        let is_new = read(handle, |_, group| group.ended_members == 0 && group.live.is_empty());
        match output.write().await {
            Err(why) if is_new => Err(refused(handle.redact(&why).to_string())),
            _ => Ok(output),
        }
    }

    pub async fn write_if_due(&mut self) {
        let new_rows = read(self.handle, |_, group| group.ended_members) - self.ended_members;
        let has_grown = new_rows * GROWTH_PARTS >= self.ended_members;
        let waited = self.written_at.elapsed();
        if waited >= WRITE_INTERVAL && (has_grown || waited.as_secs() * BYTES_PER_SECOND >= self.bytes) {
            self.write_if_stale().await;
        }
    }

    /// A failure does not stop the batch. Its rows are in the log, and its last write has a place to fall back on.
    pub async fn write_if_stale(&mut self) {
        if read(self.handle, |_, group| group.ended_members) != self.ended_members
            && let Err(why) = self.write().await
        {
            tracing::warn!(why = ?self.handle.redact(&why), "a batch's rows were not written");
        }
    }

    async fn write(&mut self) -> Result<(), String> {
        self.ended_members = read(self.handle, |_, group| group.ended_members);
        let written = write_to_workspace(self.handle, Unfinished::LeftOut).await;
        self.written_at = Instant::now();
        self.bytes = written?.unwrap_or_default();
        Ok(())
    }
}

/// Writes every row. If the workspace cannot have them, they are kept with the session, where agents can read them.
/// The error is why the output file does not have them.
pub async fn write_last(handle: &Handle) -> Result<(), String> {
    let written = write_to_workspace(handle, Unfinished::Marked).await;
    if let Ok(Some(_)) = written {
        return Ok(());
    }
    // It was refused at its first write, and has nothing to keep.
    if written.is_err() && read(handle, |_, group| group.ended_members == 0) {
        return Ok(());
    }
    let (path, description) = (output_file(handle), handle.read(|_, batch| batch.description.clone()));
    let name = Path::new(&*path).file_name().map_or(default_name(&description), |name| name.to_string_lossy().into());
    let keep = async {
        let rows = encoded_rows(handle, format_of(&name), Unfinished::Marked).await?;
        handle.publish(name, rows).await
    };
    let kept = keep.await.map_err(|error| error.to_string())?;
    handle.record(Event::BatchMoved(BatchMoved { output_file: kept.to_string_lossy().as_ref().into() }));
    written.map(drop)
}

fn output_file(handle: &Handle) -> Text {
    read(handle, |_, group| group.batch.as_ref().map(|batch| batch.output_file.clone()).unwrap_or_default())
}

fn format_of(path: &str) -> Format {
    Format::of(path).unwrap_or(Format::Csv)
}

/// Gives the size of the file, or nothing if the rows are not to be in the workspace.
/// A file that someone else has changed is left to them, and the rows go to a new one beside it.
async fn write_to_workspace(handle: &Handle, unfinished: Unfinished) -> Result<Option<u64>, String> {
    let path = output_file(handle);
    // An absolute path is among the files of this session, or of the one that it was forked from.
    if path.is_empty() || Path::new(&*path).is_absolute() {
        return Ok(None);
    }
    let workspace = handle.workspace(false).await.map_err(|error| error.to_string())?;
    let rows = encoded_rows(handle, format_of(&path), unfinished).await.map_err(|error| error.to_string())?;
    let rows = String::from_utf8_lossy(&rows).into_owned();
    let size = rows.len() as u64;

    let _writing = handle.writing().await;
    let (mode, actor) = handle
        .read(|state, batch| (state.settings.mode, Actor::new(batch.id, batch.mention(), own_call(state, batch).id())));
    if mode.only_reads() {
        return Err(format!("The mode is now {}.", mode.name()));
    }
    // The file must not have a row that a crash could take out of the log.
    handle.durable().await.map_err(|error| error.to_string())?;
    let mut written = workspace.change(&actor, &path, Change::Write(rows.clone())).await;
    if let Err(Error::Stale { .. } | Error::NotRead { .. } | Error::Document(_)) = written {
        let output_file = unused_name(&workspace, &path).await?;
        handle.record(Event::BatchMoved(BatchMoved { output_file: output_file.clone() }));
        handle.durable().await.map_err(|error| error.to_string())?;
        written = workspace.change(&actor, &output_file, Change::Write(rows)).await;
    }
    actor.finish().await;
    written.map(|_| Some(size)).map_err(|error| error.to_string())
}

/// `wanted` if nothing is there, or else the first such name with a number: `rows-2.csv`.
pub async fn unused_name(workspace: &Workspace, wanted: &str) -> Result<Text, String> {
    let (stem, extension) = wanted.rsplit_once('.').unwrap_or((wanted, "csv"));
    let numbered = (2..MAX_NUMBERED_NAMES).map(|number| format!("{stem}-{number}.{extension}").into());
    for name in std::iter::once(Text::from(wanted)).chain(numbered) {
        let found = workspace.environment().inspect(vec![name.clone()], Vec::new()).await;
        if let None | Some(FileState::Absent) = found.map_err(|error| error.to_string())?.files.get(&name) {
            return Ok(name);
        }
    }
    Err(format!("Every name like {wanted} is taken. Choose another output file."))
}
