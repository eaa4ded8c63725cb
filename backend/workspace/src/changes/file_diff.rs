//! What some chosen steps did to one file, and nothing that anyone else did: as rows to read, and as a revert.

use super::diff::{line_ops, lines};
use super::file_history::{FileHistory, Maker};
use super::splice::Plain;
use super::weave::{Line, Weave};
use super::{Contents, Version};
use crate::guess_encoding;
use braid_shared::api::{ChangedFile, DiffRow, FileStatus, Opaque, RowKind};
use braid_shared::{FileChange, FileVersion, Text};
use encoding_rs::{Encoding, UTF_8};
use similar::DiffTag;
use std::collections::BTreeSet;
use std::ops::Range;

/// The largest file that is shown by line.
const MAX_BYTES: u64 = 8 << 20;
/// The unchanged lines that are shown on either side of a hunk.
const CONTEXT: usize = 3;

/// The difference between a file without the chosen steps' changes and with them.
pub struct FileDiff {
    history: FileHistory,
    opaque: Option<Opaque>,
    weave: Weave,
    /// The whole file, with the removed lines in their places.
    entries: Vec<Entry>,
    hunks: Vec<Range<usize>>,
    /// The entries to show. Nothing stands for some that are left out.
    rows: Vec<Option<usize>>,
    /// The encoding of the file, and the one in which the weave has its lines.
    encodings: (&'static Encoding, &'static Encoding),
}

struct Entry {
    kind: RowKind,
    /// Its place in the weave.
    line: usize,
    /// The step that is credited with it.
    step: usize,
    number: Option<usize>,
}

/// How to take back some of a [`FileDiff`].
pub struct Reversal {
    /// What to take back, oldest first, in the form that [`Moves::backwards`](super::Moves::backwards) takes.
    pub changes: Vec<FileChange>,
    /// The records that this takes back, in order.
    pub records: Vec<u64>,
}

/// Why some of a [`FileDiff`] cannot be taken back.
#[derive(Debug, thiserror::Error)]
pub enum RevertError {
    /// No hunk has that name.
    #[error("The diff has no such hunk.")]
    NoSuchHunk,
    /// It would undo or garble later work.
    #[error("Someone else has since changed the same lines.")]
    Overwritten,
    /// It would delete later work.
    #[error("It would be deleted, but someone else has since added to it. Revert its hunks instead.")]
    AddedTo,
    /// The store cannot take the result.
    #[error("The result could not be stored: {0}.")]
    Store(#[from] std::io::Error),
}

impl FileDiff {
    /// Compares by line, if every version since the first chosen step is text.
    pub fn new(history: FileHistory, contents: &dyn Contents) -> Self {
        let mut diff = Self {
            history,
            opaque: None,
            weave: Weave::default(),
            entries: Vec::new(),
            hunks: Vec::new(),
            rows: Vec::new(),
            encodings: (UTF_8, UTF_8),
        };
        diff.opaque = diff.weave(contents).err();
        if diff.opaque.is_none() {
            diff.compare();
            diff.choose_rows();
        }
        diff
    }

    fn weave(&mut self, contents: &dyn Contents) -> Result<(), Opaque> {
        let first_compared = self.history.first_chosen().unwrap_or(1) - 1;
        let reverts: Vec<_> = self.history.standing.iter().map(|step| self.history.reverted_by(*step)).collect();
        let ever_reverted: BTreeSet<&usize> = reverts.iter().flatten().collect();
        let is_chosen = |step: usize| self.history.steps[step].is_chosen();
        // Any other line that has gone is on neither side of the diff, and would only slow down each later step.
        let may_show = |line: &Line| {
            line.removed_by.is_none_or(|by| is_chosen(by) != is_chosen(line.added_by) || ever_reverted.contains(&by))
        };
        let mut encoding = None;
        for (place, &step) in self.history.standing.iter().enumerate() {
            let file = read(&self.history.steps[step].version, contents);
            let text = file.as_ref().map_err(|why| *why).and_then(|file| Plain::new(file).ok_or(Opaque::Binary));
            let text = match text {
                Ok(text) => text,
                Err(why) if place >= first_compared => return Err(why),
                Err(_) => Plain { bytes: Vec::new().into(), encoding: UTF_8 },
            };
            if place >= first_compared && !text.bytes.is_empty() {
                if *encoding.get_or_insert(text.encoding) != text.encoding {
                    return Err(Opaque::Binary);
                }
                self.encodings = (text.encoding, guess_encoding(&text.bytes).output_encoding());
            }
            self.weave.follow(step, &text.bytes, &reverts[place]);
            self.weave.lines.retain(may_show);
        }
        Ok(())
    }

    fn is_chosen(&self, step: usize) -> bool {
        self.history.steps[step].is_chosen()
    }

    /// Whether a line would be in the file without the chosen steps.
    fn is_in_before(&self, line: &Line) -> bool {
        !self.is_chosen(line.added_by) && line.removed_by.is_none_or(|step| self.is_chosen(step))
    }

    /// Whether a line is in the file, or is the chosen steps' work that someone else has replaced.
    fn is_in_after(&self, line: &Line) -> bool {
        let Some(step) = line.removed_by else { return true };
        self.is_chosen(line.added_by)
            && !self.is_chosen(step)
            && !matches!(self.history.steps[step].maker, Maker::Revert(_))
    }

    /// The two sides are compared afresh, so that a line which was removed and written again is no change.
    fn compare(&mut self) {
        let all = &self.weave.lines;
        let before: Vec<usize> = (0..all.len()).filter(|at| self.is_in_before(&all[*at])).collect();
        let after: Vec<usize> = (0..all.len()).filter(|at| self.is_in_after(&all[*at])).collect();
        let old: Vec<&[u8]> = before.iter().map(|at| &*all[*at].text).collect();
        // No real line is empty, so one that was replaced is never taken for one that is still there.
        let new: Vec<&[u8]> =
            after.iter().map(|at| if all[*at].removed_by.is_some() { &[][..] } else { &all[*at].text }).collect();

        let (mut entries, mut hunks, mut number) = (Vec::new(), Vec::<Range<usize>>::new(), 0);
        let mut last_chosen = self.history.first_chosen().map_or(0, |place| self.history.standing[place]);
        for op in line_ops(&old, &new) {
            let start = entries.len();
            let is_same = op.tag() == DiffTag::Equal;
            for &line in before[op.old_range()].iter().filter(|_| !is_same) {
                entries.push(Entry {
                    kind: RowKind::Removed,
                    line,
                    step: all[line].removed_by.unwrap_or(0),
                    number: None,
                });
            }
            for &line in &after[op.new_range()] {
                let is_present = all[line].removed_by.is_none();
                number += usize::from(is_present);
                let kind = if is_same { RowKind::Same } else { RowKind::Added };
                entries.push(Entry { kind, line, step: all[line].added_by, number: is_present.then_some(number) });
            }
            if is_same {
                continue;
            }
            // The diff may have picked another line that reads the same as the one that changed.
            last_chosen = entries[start..]
                .iter()
                .map(|entry| entry.step)
                .find(|step| self.is_chosen(*step))
                .unwrap_or(last_chosen);
            for entry in entries[start..].iter_mut().filter(|entry| !self.is_chosen(entry.step)) {
                entry.step = last_chosen;
            }
            match hunks.last_mut() {
                Some(hunk) if hunk.end == start => hunk.end = entries.len(),
                _ => hunks.push(start..entries.len()),
            }
        }
        (self.entries, self.hunks) = (entries, hunks);
    }

    fn choose_rows(&mut self) {
        let mut shown_to = 0;
        for hunk in &self.hunks {
            let (start, end) = (hunk.start.saturating_sub(CONTEXT), self.entries.len().min(hunk.end + CONTEXT));
            // A gap of one line would take as much room as the line.
            if start > shown_to + 1 {
                self.rows.extend((shown_to > 0).then_some(None));
                shown_to = start;
            }
            self.rows.extend((shown_to..end).map(Some));
            shown_to = end;
        }
    }

    fn status(&self) -> FileStatus {
        match (self.history.before_chosen(), self.history.latest()) {
            (None, _) => FileStatus::Created,
            (_, None) if self.history.standing_step(self.history.standing.len() - 1).is_chosen() => FileStatus::Deleted,
            _ => FileStatus::Changed,
        }
    }

    /// The mode that the file would have without the chosen steps.
    fn old_mode(&self) -> Option<u32> {
        let mut mode = self.history.latest().as_ref().map(|version| version.mode);
        for (before, step) in self.history.chosen_changes().rev() {
            let Some(before) = before else { continue };
            let changed_bits = step.version.as_ref().map_or(u32::MAX, |after| before.mode ^ after.mode);
            mode = Some(mode.unwrap_or(before.mode) & !changed_bits | before.mode & changed_bits);
        }
        mode
    }

    /// What there is to say of the file, unless the chosen steps left it as it was.
    pub fn summary(&self) -> Option<ChangedFile> {
        let (history, status) = (&self.history, self.status());
        let count = |kind| self.entries.iter().filter(|entry| entry.kind == kind).count();
        let mode = history.latest().as_ref().map(|version| version.mode);
        let file = ChangedFile {
            path: history.path.clone(),
            revision: history.revision,
            status,
            renamed_from: history.renamed_from.clone(),
            version: history.latest().clone(),
            old_mode: self
                .old_mode()
                .filter(|old| status == FileStatus::Changed && mode.is_some_and(|new| new != *old)),
            opaque: self.opaque,
            guessed: history.chosen_changes().any(|(_, step)| matches!(step.maker, Maker::Agent { guessed: true, .. })),
            added: count(RowKind::Added),
            removed: count(RowKind::Removed),
            rows: self.rows.len(),
        };
        let has_other_content = match self.opaque {
            None => !self.hunks.is_empty(),
            Some(why) => why == Opaque::NotKept || history.before_chosen() != history.latest(),
        };
        let is_moved = status != FileStatus::Changed || file.renamed_from.is_some();
        let has_changed = has_other_content || file.old_mode.is_some() || is_moved;
        (has_changed && !history.came_and_went()).then_some(file)
    }

    /// The last record that changed the file.
    pub fn revision(&self) -> u64 {
        self.history.revision
    }

    /// Some of the rows, as far as there are any.
    pub fn rows(&self, start: usize, count: usize) -> Vec<DiffRow> {
        let ends_in_lf = |at: &usize| self.text(*at).ends_with(b"\n") && !self.text(*at).ends_with(b"\r\n");
        let has_lf = self.rows.iter().flatten().any(ends_in_lf);
        let row = |(place, entry): (usize, &Option<usize>)| match entry {
            Some(at) => self.row(*at, has_lf),
            None => DiffRow { kind: RowKind::Gap, id: format!("gap-{place}").into(), ..DiffRow::default() },
        };
        self.rows.iter().enumerate().skip(start).take(count).map(row).collect()
    }

    fn text(&self, entry: usize) -> &[u8] {
        &self.weave.lines[self.entries[entry].line].text
    }

    fn line_name(&self, entry: usize) -> String {
        let (version, index) = self.weave.lines[self.entries[entry].line].id;
        format!("{version}-{index}")
    }

    /// A hunk is named by its lines and not by its number, since a diff that runs out of time may differ next time.
    fn hunk_name(&self, hunk: &Range<usize>) -> Text {
        format!("{}.{}.{}", self.line_name(hunk.start), self.line_name(hunk.end - 1), hunk.len()).into()
    }

    fn row(&self, at: usize, has_lf: bool) -> DiffRow {
        let Entry { kind, step, number, .. } = self.entries[at];
        let hunk = self.hunks.binary_search_by_key(&at, |hunk| hunk.start).ok();
        let text = self.encodings.1.decode_without_bom_handling(self.text(at)).0;
        let (tool_call_id, guessed) = match self.history.steps[step].maker {
            Maker::Agent { call, guessed, .. } => (Some(call), guessed),
            Maker::Revert(_) | Maker::Outside => (None, false),
        };
        DiffRow {
            kind,
            id: self.line_name(at).into(),
            number,
            text: text.lines().next().unwrap_or_default().into(),
            cut: false,
            crlf: has_lf && text.ends_with("\r\n"),
            unterminated: !text.ends_with('\n'),
            tool_call_id,
            guessed,
            hunk: hunk.map(|hunk| self.hunk_name(&self.hunks[hunk])),
        }
    }

    /// How to take back one hunk, or all that the chosen steps did to the file.
    pub fn reversal(&self, hunk: Option<&str>, contents: &dyn Contents) -> Result<Reversal, RevertError> {
        let history = &self.history;
        if let Some(hunk) = hunk {
            let range = self.hunks.iter().find(|it| self.hunk_name(it) == hunk).ok_or(RevertError::NoSuchHunk)?.clone();
            let records: BTreeSet<u64> =
                self.entries[range.clone()].iter().map(|entry| history.steps[entry.step].seq).collect();
            let mode = history.latest().as_ref().map(|version| version.mode).or(self.old_mode());
            let before = self.version_without(range, mode, contents)?;
            // A new file goes with its last line.
            let before = (before.size > 0 || self.status() != FileStatus::Created).then_some(before);
            let change = FileChange { path: history.path.clone(), before, after: history.latest().clone() };
            return Ok(Reversal { changes: vec![change], records: records.into_iter().collect() });
        }

        let records: BTreeSet<u64> = history.chosen_changes().map(|(_, step)| step.seq).collect();
        let change = |before: &Version, after: &Version| FileChange {
            path: history.path.clone(),
            before: before.clone(),
            after: after.clone(),
        };
        let mut changes = match (self.opaque, self.status()) {
            (Some(_), _) if history.renamed_from.is_none() => {
                history.chosen_changes().map(|(before, step)| change(before, &step.version)).collect()
            }
            (Some(_), _) if history.was_changed_by_others() => return Err(RevertError::Overwritten),
            (Some(_), _) => vec![change(history.before_chosen(), history.latest())],
            (None, status) => {
                let before = self.version_without(0..self.entries.len(), self.old_mode(), contents)?;
                if status == FileStatus::Created && before.size > 0 {
                    return Err(RevertError::AddedTo);
                }
                vec![change(&Some(before).filter(|_| status != FileStatus::Created), history.latest())]
            }
        };
        if let Some(old_path) = &history.renamed_from {
            let before = changes[0].before.take();
            changes.push(FileChange { path: old_path.clone(), before, after: None });
        }
        Ok(Reversal { changes, records: records.into_iter().collect() })
    }

    /// The latest version without the changes among some entries.
    fn version_without(
        &self,
        range: Range<usize>,
        mode: Option<u32>,
        contents: &dyn Contents,
    ) -> Result<FileVersion, RevertError> {
        if self.entries[range.clone()].iter().any(|entry| entry.kind == RowKind::Added && entry.number.is_none()) {
            return Err(RevertError::Overwritten);
        }
        let stays = |at: &usize| match &self.entries[*at] {
            entry if range.contains(at) => entry.kind != RowKind::Added,
            entry => entry.number.is_some(),
        };
        let kept: Vec<&[u8]> = (0..self.entries.len()).filter(stays).map(|at| self.text(at)).collect();
        let text = kept.concat();
        // A line without an ending that comes back above a later one would run into it.
        if lines(&text).len() != kept.len() {
            return Err(RevertError::Overwritten);
        }
        let file = Plain { bytes: Vec::new().into(), encoding: self.encodings.0 }.encode(text);
        Ok(FileVersion {
            hash: Some(contents.keep(&file)?),
            size: file.len() as u64,
            mode: mode.unwrap_or(0o644),
            link: false,
        })
    }
}

/// A version's content. An absent file counts as empty.
fn read(version: &Version, contents: &dyn Contents) -> Result<Vec<u8>, Opaque> {
    match version {
        None => Ok(Vec::new()),
        Some(version) if version.link => Err(Opaque::Link),
        Some(FileVersion { hash: None, .. }) => Err(Opaque::NotKept),
        Some(version) if version.size > MAX_BYTES => Err(Opaque::TooLarge),
        Some(FileVersion { hash: Some(hash), .. }) => contents.get(hash).map_err(|_| Opaque::NotKept),
    }
}
