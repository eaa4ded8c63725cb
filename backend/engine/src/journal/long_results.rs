//! Leaving long results in a session's file, from which they are read again whenever they are needed.

use braid_shared::{Event, Record, Text};
use serde::Deserialize;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Frees the text of a record that has a long result. `place` is where `file` has that record.
///
/// The file stays open meanwhile, so it does not matter if its name is removed or given to another.
pub fn release(record: &Record, file: &Arc<File>, place: Range<u64>) {
    if let Event::ToolCallResult(result) = &record.event
        && result.is_long()
    {
        let (file, seq) = (file.clone(), record.seq);
        result.result.release(move || read(&file, &place, seq));
    }
}

fn read(file: &File, place: &Range<u64>, seq: u64) -> io::Result<Text> {
    #[derive(Deserialize)]
    struct Stored {
        seq: u64,
        result: Text,
    }
    let mut json = vec![0; (place.end - place.start) as usize];
    file.read_exact_at(&mut json, place.start)?;
    match serde_json::from_slice::<Stored>(&json) {
        Ok(stored) if stored.seq == seq => Ok(stored.result),
        _ => {
            tracing::error!(seq, "a result is no longer where the session's file had it");
            Err(io::Error::other("another program has changed the session's file"))
        }
    }
}
