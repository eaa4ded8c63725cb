//! The bytes of `session.json`: a JSON array with one record on each line.

use braid_shared::{Event, FORMAT_VERSION, Record};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

/// What follows the last record, and all that an append overwrites.
pub const CLOSING: &[u8] = b"\n]\n";

const BOM: &[u8] = b"\xEF\xBB\xBF";
const READ_BYTES: usize = 256 << 10;

/// What adds records to a file.
pub struct Encoded {
    /// From the end of the file's last record on.
    pub bytes: Vec<u8>,
    /// Where the file then has each of the records.
    pub places: Vec<Range<u64>>,
    /// Where the last of them ends.
    pub end: u64,
}

/// `start` is where the file's last record ends. This fails if a result that was released cannot be read again.
pub fn encode(records: &[Arc<Record>], start: u64) -> io::Result<Encoded> {
    let (mut bytes, mut places) = (Vec::with_capacity(records.len() * 384), Vec::new());
    for record in records {
        bytes.extend_from_slice(if record.seq == 1 { b"[\n" } else { b",\n" });
        let record_start = start + bytes.len() as u64;
        serde_json::to_writer(&mut bytes, record)?;
        places.push(record_start..start + bytes.len() as u64);
    }
    let end = start + bytes.len() as u64;
    bytes.extend_from_slice(CLOSING);
    Ok(Encoded { bytes, places, end })
}

/// The whole commits in a file.
pub struct Decoded {
    pub records: Vec<Arc<Record>>,
    /// Where the last of them ends. Unless only the closing bracket follows, an append was cut short.
    pub end: u64,
}

/// Why a file cannot be used.
pub enum Unreadable {
    Newer(u32),
    Damaged { line: usize, cause: String },
    Io(io::Error),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The part of a file that has been read and not yet dropped.
struct Window<R> {
    file: R,
    bytes: Vec<u8>,
    /// How many of those have been decoded.
    at: usize,
    dropped_bytes: u64,
    dropped_lines: usize,
    has_ended: bool,
}

impl<R: Read> Window<R> {
    /// Drops what has been decoded and reads on, at least doubling the rest so that a long record stays linear.
    fn advance(&mut self) -> io::Result<()> {
        self.dropped_lines += count_lines(&self.bytes[..self.at]);
        self.dropped_bytes += self.at as u64;
        self.bytes.drain(..std::mem::take(&mut self.at));
        let wanted = self.bytes.len().max(READ_BYTES);
        self.has_ended = (&mut self.file).take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        Ok(())
    }

    fn damaged(&self, at: usize, cause: &str) -> Unreadable {
        Unreadable::Damaged { line: self.dropped_lines + count_lines(&self.bytes[..at]) + 1, cause: cause.into() }
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// `found` is given each record as it is read, and its place in the file.
pub fn decode(file: impl Read, found: impl Fn(&Record, Range<u64>)) -> Result<Decoded, Unreadable> {
    let mut window = Window { file, bytes: Vec::new(), at: 0, dropped_bytes: 0, dropped_lines: 0, has_ended: false };
    window.advance()?;
    if window.bytes.starts_with(BOM) {
        window.at = BOM.len();
    }
    let mut records: Vec<Arc<Record>> = Vec::new();
    let mut committed = (0, 0);
    loop {
        let separator = if records.is_empty() { b'[' } else { b',' };
        let Some((json, end)) = next_value(&window.bytes, window.at, separator) else {
            if window.has_ended {
                break;
            }
            window.advance()?;
            continue;
        };
        if records.is_empty() {
            check_version(json)?;
        }
        let record = Record::from_json(json).map_err(|error| window.damaged(end, &error.to_string()))?;
        if record.seq != records.len() as u64 + 1
            || (record.seq == 1) != matches!(record.event, Event::SessionStarted(_))
        {
            return Err(window.damaged(end, "a record is missing or out of order"));
        }
        let end_in_file = window.dropped_bytes + end as u64;
        found(&record, end_in_file - json.len() as u64..end_in_file);
        if !record.more {
            committed = (records.len() + 1, end_in_file);
        }
        records.push(record.into());
        window.at = end;
    }
    let rest = &window.bytes[window.at..];
    if committed.0 == 0 || !is_last_append(rest) {
        let start = rest.iter().position(|byte| !b", \r\n[".contains(byte)).unwrap_or(0);
        return Err(window.damaged(window.at + start, "this is not a whole record"));
    }
    records.truncate(committed.0);
    Ok(Decoded { records, end: committed.1 })
}

/// The JSON value behind `separator`, and where it ends.
fn next_value(bytes: &[u8], at: usize, separator: u8) -> Option<(&str, usize)> {
    let rest = bytes[at..].trim_ascii_start().strip_prefix(&[separator])?;
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>();
    let value = values.next()?.ok()?;
    Some((value.get(), bytes.len() - rest.len() + values.byte_offset()))
}

fn check_version(first: &str) -> Result<(), Unreadable> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_str(first) {
        Ok(Versioned { version }) if version > FORMAT_VERSION => Err(Unreadable::Newer(version)),
        _ => Ok(()),
    }
}

/// A crash leaves at most the start of one line. If lines follow an unreadable one, it was once whole.
fn is_last_append(rest: &[u8]) -> bool {
    let mut lines = rest.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    lines.find(|line| !matches!(*line, b"," | b"]" | b",]"));
    lines.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use braid_shared::event::SessionStarted;
    use braid_shared::{MAIN, Settings};

    #[test]
    fn a_file_of_many_reads_gives_its_records_their_end_and_the_line_of_its_damage() {
        let started = |workspace: String| {
            let settings = Settings { workspace: workspace.into(), ..Settings::default() };
            Event::SessionStarted(SessionStarted {
                version: FORMAT_VERSION,
                id: 0.into(),
                settings,
                imported_from: None,
            })
        };
        let events = std::iter::once(started("x".repeat(3 * READ_BYTES))).chain(vec![Event::InboxRead; 20_000]);
        let records: Vec<Arc<Record>> = (1..)
            .zip(events)
            .map(|(seq, event)| Record { seq, at: 0, agent: MAIN, more: false, event }.into())
            .collect();
        let Encoded { bytes, places, .. } = encode(&records, 0).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        let check_place = |record: &Record, place| assert_eq!(place, places[record.seq as usize - 1]);
        let Ok(decoded) = decode(text.as_bytes(), check_place) else { panic!("it is unreadable") };
        assert!(decoded.records == records);
        assert_eq!(decoded.end as usize, text.len() - CLOSING.len());

        for damage in ["{\"seq\":19001,", "{\"seq\"19000,"] {
            let damaged = text.replace("{\"seq\":19000,", damage);
            assert!(matches!(decode(damaged.as_bytes(), |_, _| ()), Err(Unreadable::Damaged { line: 19_001, .. })));
        }
    }
}
