//! The text of PDF, xlsx and docx files, an excerpt at a time, and the `preview`s that the page shows.
//!
//! A parser can loop, exhaust memory or overflow its stack, and none of that can be contained in a thread. So each
//! read starts a `child` process, which sends [`Message`]s until the `excerpt` is full and is then killed.

mod characters;
mod child;
mod docx;
mod drawing;
mod equation;
mod excerpt;
mod layout;
mod office;
mod pdf;
mod pdf_page;
mod preview;
mod process;
mod sheet_marks;
mod sheet_table;
mod xlsx;

pub(crate) use excerpt::{Request, Syntax};
pub use preview::{PreviewError, document_part, draw};
pub(crate) use process::read;

use serde::{Deserialize, Serialize};

/// The largest document that is read.
pub(crate) const MAX_BYTES: u64 = 100 << 20;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_MEMORY_BYTES: u64 = 1 << 30;
const MAX_SECONDS: u64 = 20;
/// Far more than any real row or paragraph, and enough for a scanned page.
const MAX_MESSAGE_BYTES: u64 = 32 << 20;

/// Why a document gives no text, to follow "cannot be read, because".
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is over the limit of {0} MiB for documents. Use a command to take out the part that you need")]
    TooLarge(u64),
    #[error("it unpacks to more than {} GiB", MAX_UNPACKED_BYTES >> 30)]
    UnpacksTooLarge,
    #[error("one line has over {} MiB of text", MAX_MESSAGE_BYTES >> 20)]
    PartTooLarge,
    #[error("it is encrypted. Ask the user for a copy without a password")]
    Encrypted,
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error("it is {0}, not a PDF, xlsx or docx file. Use a command that understands its format")]
    OtherFormat(String),
    #[error("it has no page or sheet {wanted:?}. {has}")]
    NoSuchPart { wanted: String, has: String },
    #[error("its parser took more than {0} s. It is damaged, or too complex")]
    TooSlow(u64),
    #[error("its parser needed more than {} GiB of memory. It is damaged, or too large", MAX_MEMORY_BYTES >> 30)]
    OutOfMemory,
    #[error("its parser crashed. It is damaged, or nested too deeply")]
    Crashed,
    #[error("its parser could not be run ({0})")]
    NotRun(String),
}

impl Error {
    fn damaged(why: impl std::fmt::Display) -> Self {
        Self::Damaged(braid_shared::text::headline(&why.to_string(), 200))
    }

    fn no_part_at(index: usize, count: usize) -> Self {
        match count {
            0 => Self::damaged("it has no page or sheet"),
            _ => Self::NoSuchPart { wanted: (index + 1).to_string(), has: format!("It has {count}.") },
        }
    }
}

/// What a parser says, in order: an outline, then each part and its lines.
#[derive(Debug, Serialize, Deserialize)]
enum Message {
    /// What the whole document is.
    Outline(String),
    /// The start of a page or a sheet.
    Part {
        number: usize,
        heading: String,
    },
    /// A line of the current part. The numbers rise from 1, and skip the empty rows of a sheet.
    Line {
        number: u64,
        text: String,
    },
    Failed(Error),
    End,
}

/// Where a parser puts its messages.
type Sink<'a> = &'a mut dyn FnMut(Message);

/// Sends a text as the lines of the current part.
fn send_lines(text: &str, send: Sink) {
    for (line, number) in text.lines().zip(1..) {
        send(Message::Line { number, text: line.trim_end().into() });
    }
}
