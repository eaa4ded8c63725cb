//! A copy of the files as they were before any command, for the few that a command then changes.
//!
//! It is one file without a name, so it is never synced, and is gone once the session is unloaded or the process dies.

use crate::store::private_folder;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Baseline {
    file: Option<BufWriter<File>>,
    length: u64,
}

/// Where one file's content is.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: u64,
    length: usize,
}

impl Baseline {
    /// The size from which files must be left out for the rest to fit. The largest go first.
    pub fn size_limit(&self, mut sizes: Vec<u64>) -> u64 {
        sizes.sort_unstable();
        let mut total = self.length;
        let too_much = sizes.into_iter().find(|size| {
            total += size;
            total > MAX_BYTES
        });
        too_much.unwrap_or(u64::MAX)
    }

    pub fn add(&mut self, folder: &Path, bytes: &[u8]) -> io::Result<Span> {
        let span = Span { start: self.length, length: bytes.len() };
        if self.length + bytes.len() as u64 > MAX_BYTES {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                private_folder(folder)?;
                self.file.insert(BufWriter::with_capacity(256 << 10, tempfile::tempfile_in(folder)?))
            }
        };
        // After a failed write nobody knows where the next would land, so there is none.
        file.write_all(bytes).inspect_err(|_| self.length = MAX_BYTES + 1)?;
        self.length += bytes.len() as u64;
        Ok(span)
    }

    pub fn get(&mut self, span: Span) -> io::Result<Vec<u8>> {
        let file = self.file.as_mut().ok_or(io::ErrorKind::NotFound)?;
        file.flush()?;
        let mut bytes = vec![0; span.length];
        file.get_ref().read_exact_at(&mut bytes, span.start)?;
        Ok(bytes)
    }
}
