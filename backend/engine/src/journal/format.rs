//! The bytes of `session.json`: a JSON array with one record on each line.

use braid_shared::{Event, FORMAT_VERSION, Record};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::sync::Arc;

/// What follows the last record, and all that an append overwrites.
pub const CLOSING: &[u8] = b"\n]\n";

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// The bytes that add `records` to a file, from the end of its last record on.
pub fn encode(records: &[Arc<Record>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(records.len() * 384);
    for record in records {
        bytes.extend_from_slice(if record.seq == 1 { b"[\n" } else { b",\n" });
        serde_json::to_writer(&mut bytes, record).expect("a record has only string keys");
    }
    bytes.extend_from_slice(CLOSING);
    bytes
}

/// The whole commits in a file.
pub struct Decoded {
    pub records: Vec<Arc<Record>>,
    /// Where the last of them ends. Unless only the closing bracket follows, an append was cut short.
    pub end: usize,
}

/// Why a file cannot be used.
pub enum Unreadable {
    Newer(u32),
    Damaged { line: usize, cause: String },
}

pub fn decode(bytes: &[u8]) -> Result<Decoded, Unreadable> {
    let damaged = |at: usize, cause: &str| {
        let line = bytes[..at].iter().filter(|&&byte| byte == b'\n').count() + 1;
        Unreadable::Damaged { line, cause: cause.into() }
    };
    let mut records: Vec<Arc<Record>> = Vec::new();
    let mut at = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    let mut committed = (0, 0);
    while let Some((json, end)) = next_value(bytes, at, if records.is_empty() { b'[' } else { b',' }) {
        if records.is_empty() {
            check_version(json)?;
        }
        let record = Record::from_json(json).map_err(|error| damaged(end, &error.to_string()))?;
        if record.seq != records.len() as u64 + 1
            || (record.seq == 1) != matches!(record.event, Event::SessionStarted(_))
        {
            return Err(damaged(end, "a record is missing or out of order"));
        }
        if !record.more {
            committed = (records.len() + 1, end);
        }
        records.push(record.into());
        at = end;
    }
    if committed.0 == 0 || !is_last_append(&bytes[at..]) {
        let start = bytes[at..].iter().position(|byte| !b", \r\n[".contains(byte)).unwrap_or(0);
        return Err(damaged(at + start, "this is not a whole record"));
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
