//! Who wrote each line of a file.

use super::diff::{line_ops, lines};
use super::splice::Plain;
use super::{Contents, MAX_TEXT_BYTES, Version};
use crate::store::digest;
use braid_shared::FileChange;
use braid_shared::api::Authorship;
use similar::DiffTag;
use std::collections::HashMap;

/// One recorded change to a file.
pub struct Revision {
    /// The change.
    pub change: FileChange,
    /// Who made it. Its number of lines does not matter.
    pub author: Authorship,
    /// Whether it only carries lines over that were written before, as an undo or a merge does.
    pub carries_over: bool,
}

/// A version's text, with the author of each line.
#[derive(Default)]
struct Traced {
    version: Version,
    text: Vec<u8>,
    authors: Vec<Authorship>,
}

/// The authors of the lines of the last revision's result. There are none if that is not text, or was not kept.
pub fn blame(revisions: &[Revision], contents: &dyn Contents) -> Option<Vec<Authorship>> {
    let mut steps: Vec<(&Version, Authorship, bool)> = Vec::new();
    for Revision { change, author, carries_over } in revisions {
        if *steps.last().map_or(&None, |(version, ..)| version) != change.before {
            steps.push((&change.before, Authorship::default(), true));
        }
        steps.push((&change.after, *author, *carries_over));
    }
    // The last author of each line that was ever added or removed, by the hash of the line.
    let mut past: HashMap<u128, Authorship> = HashMap::new();
    let last_to_need_past = steps.iter().rposition(|(.., carries_over)| *carries_over);
    let mut file = Traced::default();
    for (at, (version, author, carries_over)) in steps.into_iter().enumerate() {
        let past = last_to_need_past.is_some_and(|last| at <= last).then_some(&mut past);
        file = file.changed_to(version, author, carries_over, past, contents);
    }
    text_of(&file.version, contents)?;
    let runs = file.authors.chunk_by(|a, b| a == b);
    Some(runs.map(|run| Authorship { lines: run.len(), ..run[0] }).collect())
}

fn text_of(version: &Version, contents: &dyn Contents) -> Option<Vec<u8>> {
    let hash = version.as_ref().filter(|version| version.size <= MAX_TEXT_BYTES)?.hash.as_ref()?;
    Some(Plain::new(&contents.get(hash).ok()?)?.bytes.into_owned())
}

impl Traced {
    fn changed_to(
        self,
        version: &Version,
        author: Authorship,
        carries_over: bool,
        mut past: Option<&mut HashMap<u128, Authorship>>,
        contents: &dyn Contents,
    ) -> Self {
        let text = text_of(version, contents).unwrap_or_default();
        let (old, new) = (lines(&self.text), lines(&text));
        let key = |line: &[u8]| digest(blake3::hash(line));
        let mut authors = Vec::with_capacity(new.len());
        for op in line_ops(&old, &new) {
            if op.tag() == DiffTag::Equal {
                authors.extend_from_slice(&self.authors[op.old_range()]);
                continue;
            }
            let Some(past) = &mut past else {
                authors.extend(op.new_range().map(|_| author));
                continue;
            };
            past.extend(op.old_range().map(|at| (key(old[at]), self.authors[at])));
            for line in &new[op.new_range()] {
                let earlier = past.entry(key(line)).or_insert(author);
                if !carries_over {
                    *earlier = author;
                }
                authors.push(*earlier);
            }
        }
        Self { version: version.clone(), text, authors }
    }
}
