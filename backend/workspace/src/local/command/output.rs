//! Collecting a command's output as redacted text, in bounded memory.

use crate::store::{fresh_file, redact, unfinished};
use braid_shared::text;
use encoding_rs::{Decoder, UTF_8};
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

/// The most output that is shown while a command runs.
const MAX_LIVE_BYTES: u64 = 1 << 20;
/// The most output that is saved to a file.
const MAX_SAVED_BYTES: u64 = 256 << 20;

pub(super) struct Capture {
    decoder: Decoder,
    secrets: Arc<[String]>,
    live: Arc<dyn Fn(&str) + Send + Sync>,
    /// Text that may be the start of a secret.
    held: String,
    room: usize,
    total: u64,
    /// Everything, until that exceeds `room`. From then on, the end.
    recent: String,
    /// Where everything goes once it exceeds `room`.
    path: PathBuf,
    overflow: Option<Overflow>,
}

struct Overflow {
    head: String,
    file: io::Result<File>,
    saved: u64,
}

impl Capture {
    pub fn new(secrets: Arc<[String]>, live: Arc<dyn Fn(&str) + Send + Sync>, room: usize, path: PathBuf) -> Self {
        let (held, total, recent, overflow) = Default::default();
        Self {
            decoder: UTF_8.new_decoder_without_bom_handling(),
            secrets,
            live,
            held,
            room,
            total,
            recent,
            path,
            overflow,
        }
    }

    pub fn push(&mut self, bytes: &[u8], last: bool) {
        let mut text = std::mem::take(&mut self.held);
        text.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let _ = self.decoder.decode_to_string(bytes, &mut text, last);
        let text = redact(&text, &self.secrets);
        let (ready, held) = text.split_at(text.len() - if last { 0 } else { unfinished(&text, &self.secrets) });
        self.held = held.into();
        if !ready.is_empty() {
            self.add(ready);
        }
    }

    fn add(&mut self, text: &str) {
        if self.total < MAX_LIVE_BYTES {
            (self.live)(text);
            if self.total + text.len() as u64 >= MAX_LIVE_BYTES {
                (self.live)("\n[The rest is shown when the command ends.]\n");
            }
        }
        self.total += text.len() as u64;
        self.recent.push_str(text);
        match &mut self.overflow {
            Some(overflow) => overflow.save(text),
            None if self.recent.len() > self.room => {
                let head = text::head(&self.recent, self.room / 2).into();
                self.overflow.insert(Overflow { head, file: fresh_file(&self.path), saved: 0 }).save(&self.recent);
            }
            None => {}
        }
        if self.recent.len() > self.room.saturating_mul(2) {
            self.recent = text::tail(&self.recent, self.room).into();
        }
    }

    /// All of the output if it fits, and otherwise its head, its tail and where to find the rest.
    pub fn finish(mut self) -> String {
        self.push(&[], true);
        let Some(Overflow { head, file, saved }) = self.overflow else { return self.recent };
        let (total, path) = (self.total, self.path.display());
        let gap = match file {
            Ok(_) if saved == total => format!("\n[Output cut here. All {total} bytes are in {path}]\n"),
            Ok(_) => format!("\n[Output cut here. The first {saved} of {total} bytes are in {path}]\n"),
            Err(error) => format!("\n[Output cut here. Its {total} bytes could not be saved: {error}]\n"),
        };
        let each = self.room.saturating_sub(gap.len()) / 2;
        [text::head(&head, each), &gap, text::tail(&self.recent, each)].concat()
    }
}

impl Overflow {
    fn save(&mut self, text: &str) {
        if let (Ok(file), true) = (&mut self.file, self.saved < MAX_SAVED_BYTES) {
            match file.write_all(text.as_bytes()) {
                Ok(()) => self.saved += text.len() as u64,
                Err(error) => self.file = Err(error),
            }
        }
    }
}
