//! Reading part of a file of any size, in bounded memory.

use super::{Seen, splice::is_binary};
use crate::blobs::hash;
use crate::disk::Disk;
use crate::secrets::unfinished;
use crate::{Actor, Error, Workspace, blocking};
use braid_shared::api::MAX_IMAGE_BYTES;
use braid_shared::{Attachment, text};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use tokio_util::sync::CancellationToken;

/// Files up to this size are hashed when read, so that rewriting one unchanged does not count as a change.
const MAX_HASHED_BYTES: u64 = 1 << 20;
/// Room for a line's number and for the note that says how to go on.
const NOTE_BYTES: usize = 120;

/// The part of a text file to read.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    /// The first line, counted from 1.
    pub offset: u64,
    /// How many bytes of that line to skip.
    pub column: u64,
    /// The most lines to give.
    pub limit: usize,
    /// The most bytes to give.
    pub max_bytes: usize,
}

/// What a file holds.
#[derive(Debug, PartialEq)]
pub enum Content {
    /// Lines, each after its number and a tab. If there are more, a last line in brackets says how to get them.
    Text(String),
    /// An image, now in the session's store.
    Image(Attachment),
}

/// The media type of a PNG, JPEG, GIF or WebP image, from at least its first twelve bytes.
pub fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

impl Workspace {
    /// Opens a regular file that agents may read, as for a download.
    pub fn open_file(&self, path: impl AsRef<Path>) -> Result<File, Error> {
        let path = self.resolve(path)?;
        let (root, rest) = self.0.layout.split(&path);
        Ok(Disk::new(root).open(rest).map_err(Error::at(&path))?.0)
    }

    /// Reads a file for an agent, which may then replace that version of it.
    pub async fn read(
        &self,
        actor: &Actor,
        path: &str,
        window: Window,
        cancel: &CancellationToken,
    ) -> Result<Content, Error> {
        let (this, agent, path, cancel) = (self.clone(), actor.agent, self.resolve(path)?, cancel.clone());
        let turn = self.turn(&path).await;
        blocking(move || {
            let (root, rest) = this.0.layout.split(&path);
            let failed = Error::at(if path.as_os_str().is_empty() { root } else { &path });
            let (file, stamp) = Disk::new(root).open(rest).map_err(&failed)?;
            let mut start = Vec::with_capacity(stamp.size.min(MAX_HASHED_BYTES) as usize + 1);
            (&file).take(MAX_HASHED_BYTES).read_to_end(&mut start).map_err(&failed)?;
            let whole = (start.len() as u64) < MAX_HASHED_BYTES;
            let seen = if whole { Seen::Content(hash(&start)) } else { Seen::Stamp(stamp) };
            this.0.agents.lock().saw(agent, &path, seen);
            drop(turn);

            let rest = file.take(if whole { 0 } else { u64::MAX });
            if image_type(&start).is_some() {
                if stamp.size > MAX_IMAGE_BYTES {
                    return Err(Error::ImageTooLarge { path: path.clone(), size: stamp.size, limit: MAX_IMAGE_BYTES });
                }
                rest.take(MAX_IMAGE_BYTES).read_to_end(&mut start).map_err(&failed)?;
                return this
                    .blobs()
                    .attach(&path.to_string_lossy(), &start)
                    .map(Content::Image)
                    .map_err(Error::Storage);
            }
            if Encoding::for_bom(&start).is_none() && is_binary(&start) {
                return Err(Error::Binary { path: path.clone(), size: stamp.size });
            }
            let buffer = stamp.size.clamp(1 << 10, 256 << 10) as usize;
            let plain = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(start.chain(rest));
            let mut reader = BufReader::with_capacity(buffer, plain);
            let lines = skip_lines(&mut reader, window.offset.saturating_sub(1), &cancel).map_err(&failed)?;
            if cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            match numbered(reader, window, &this.secrets()).map_err(&failed)? {
                text if !text.is_empty() => Ok(Content::Text(text)),
                _ if lines == 0 => Ok(Content::Text("[The file is empty.]".into())),
                _ => Err(Error::PastEnd { path: path.clone(), lines }),
            }
        })
        .await
    }
}

/// Moves past `wanted` lines, or as many as there are, and counts them.
fn skip_lines(reader: &mut impl BufRead, wanted: u64, cancel: &CancellationToken) -> io::Result<u64> {
    let (mut skipped, mut in_line) = (0, false);
    while skipped < wanted && !cancel.is_cancelled() {
        let chunk = reader.fill_buf()?;
        let Some(&last) = chunk.last() else { return Ok(skipped + u64::from(in_line)) };
        let feeds = (memchr::memchr_iter(b'\n', chunk).count() as u64).min(wanted - skipped);
        skipped += feeds;
        let end = (skipped == wanted).then(|| memchr::memchr_iter(b'\n', chunk).nth(feeds as usize - 1)).flatten();
        let length = end.map_or(chunk.len(), |end| end + 1);
        in_line = last != b'\n';
        reader.consume(length);
    }
    Ok(skipped)
}

fn numbered(reader: impl Read, window: Window, secrets: &[String]) -> io::Result<String> {
    let room = window.max_bytes.saturating_sub(NOTE_BYTES).max(NOTE_BYTES);
    let mut reader =
        BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_sniffing(false).build(reader));
    let mut bytes = Vec::new();
    // A column past the end of its line stops there, so that the numbers stay right.
    let mut before = reader.by_ref().take(window.column);
    while before.limit() > 0 && !before.fill_buf()?.is_empty() {
        let chunk = before.fill_buf()?;
        let (length, end) = (chunk.len(), memchr::memchr(b'\n', chunk));
        before.consume(end.unwrap_or(length));
        if end.is_some() {
            break;
        }
    }
    reader.take(room.saturating_add(NOTE_BYTES) as u64).read_to_end(&mut bytes)?;

    let mut shown = String::new();
    for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
        let number = window.offset.max(1) + index as u64;
        if index == 0 && line.len() > room {
            let part = text::head(line, room);
            // Half a secret would no longer be recognised.
            let part = text::head(part, (part.len() - unfinished(part, secrets)).max(4));
            let column = window.column + part.len() as u64;
            return Ok(format!(
                "{number}\t{part}\n[This line goes on. Continue with offset={number}, column={column}.]"
            ));
        } else if index > 0 && (index >= window.limit || shown.len() + line.len() > room) {
            return Ok(format!("{shown}[More lines follow. Continue with offset={number}.]"));
        }
        writeln!(shown, "{number}\t{line}").map_err(io::Error::other)?;
    }
    shown.pop();
    Ok(shown)
}
