//! The process that parses one document, from its input to its output.
//!
//! It is the running program, started again. That may be any program that uses Braid as a library, and its `main`
//! knows nothing of this, so a hook takes over before `main` starts.

use super::office::Archive;
use super::{Error, MAX_MEMORY_BYTES, MAX_SECONDS, MAX_UNPACKED_BYTES, Message, Sink};
use super::{docx, drawing, pdf, pdf_page, sheet_table, xlsx};
use braid_shared::api::{DocumentPart, Drawing};
use braid_workspace::Container;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use std::io::{self, BufWriter, Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use zip::ZipArchive;

/// Marks the process as a parser, and holds its [`Job`].
pub(super) const JOB_VARIABLE: &str = "BRAID_PARSE_DOCUMENT";

/// What the process does with its input. Each line of its output is a value in JSON.
#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    /// Sends a document's text as [`Message`]s, from this page or sheet on.
    Text(String),
    /// Sends the [`DocumentPart`] at this index, or an [`Error`].
    Preview(usize),
    /// Sends the markup of each [`Drawing`] in a list, or null.
    Draw,
}

const STACK_BYTES: usize = 8 << 20;

// SAFETY: the loader calls each pointer in this section once, before `main`. The hook needs nothing that `main` sets up.
#[allow(unsafe_code)]
#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static HOOK: extern "C" fn() = take_over_if_parser;

extern "C" fn take_over_if_parser() {
    let Ok(job) = std::env::var(JOB_VARIABLE) else { return };
    lower(Resource::Core, 0);
    lower(Resource::Data, MAX_MEMORY_BYTES);
    // This ends a loop even if the parent has been killed.
    lower(Resource::Cpu, MAX_SECONDS + 1);
    let parser = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || serve(&job));
    std::process::exit(if parser.is_ok_and(|parser| matches!(parser.join(), Ok(Ok(())))) { 0 } else { 1 });
}

fn lower(resource: Resource, limit: u64) {
    let Rlimit { current, maximum } = getrlimit(resource);
    // Where the system refuses, the parent's timeout still holds.
    setrlimit(resource, Rlimit { current: Some(limit.min(current.unwrap_or(u64::MAX))), maximum }).ok();
}

fn serve(job: &str) -> io::Result<()> {
    let (mut input, mut output) = (Vec::new(), BufWriter::new(io::stdout()));
    io::stdin().read_to_end(&mut input)?;
    match serde_json::from_str(job)? {
        Job::Text(part) => send_text(&input, &part, &mut output),
        Job::Preview(index) => write_line(&mut output, &unless_it_panics(|| preview(input, index)))?,
        Job::Draw => {
            for drawing in serde_json::from_slice::<Vec<Drawing>>(&input)? {
                write_line(&mut output, &catch_unwind(|| drawing::draw(&drawing)).unwrap_or_default())?;
                // The next one may end this process.
                output.flush()?;
            }
        }
    }
    output.flush()
}

fn write_line(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *output, value)?;
    output.write_all(b"\n")
}

fn unless_it_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Error::Crashed))
}

fn send_text(bytes: &[u8], part: &str, output: &mut impl Write) {
    let mut send = |message: Message| {
        let written = write_line(output, &message).is_ok();
        // The parent may have enough with the last part, and must not wait for the next to be parsed.
        if !written || (!matches!(message, Message::Line { .. }) && output.flush().is_err()) {
            std::process::exit(1);
        }
    };
    let part = Some(part.trim()).filter(|part| !["", "0"].contains(part));
    let parsed = unless_it_panics(|| parse(bytes, part, &mut send));
    send(parsed.map_or_else(Message::Failed, |()| Message::End));
}

fn parse(bytes: &[u8], part: Option<&str>, send: Sink) -> Result<(), Error> {
    match open(bytes)? {
        Document::Pdf => pdf::parse(bytes, part, send),
        Document::Workbook(mut archive) => xlsx::parse(&mut archive, bytes, part, send),
        Document::Word { mut archive, body } => docx::parse(&mut archive, &body, part, send),
    }
}

fn preview(bytes: Vec<u8>, index: usize) -> Result<DocumentPart, Error> {
    match open(&bytes)? {
        Document::Pdf => pdf_page::draw(bytes, index),
        Document::Workbook(mut archive) => sheet_table::read(&mut archive, &bytes, index),
        Document::Word { .. } => Err(Error::OtherFormat("a Word document".into())),
    }
}

/// What the input has turned out to be.
enum Document<'a> {
    Pdf,
    Workbook(Archive<'a>),
    Word { archive: Archive<'a>, body: String },
}

fn open(bytes: &[u8]) -> Result<Document<'_>, Error> {
    match Container::of(bytes) {
        Some(Container::Pdf) => Ok(Document::Pdf),
        Some(Container::Zip) => open_zip(bytes),
        Some(Container::Compound) => {
            let name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
            match bytes.windows(name.len()).any(|window| window == name) {
                true => Err(Error::Encrypted),
                false => Err(Error::OtherFormat("in an older Microsoft format such as doc or xls".into())),
            }
        }
        None => Err(Error::damaged("it does not start as a document does")),
    }
}

fn open_zip(bytes: &[u8]) -> Result<Document<'_>, Error> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(Error::damaged)?;
    let (mut unpacked, mut names) = (0_u64, Vec::new());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(Error::damaged)?;
        if entry.encrypted() {
            return Err(Error::Encrypted);
        }
        unpacked = unpacked.saturating_add(entry.size());
        names.push(String::from_utf8_lossy(entry.name_raw()).into_owned());
    }
    let is_workbook = names.iter().any(|name| name.replace('\\', "/").eq_ignore_ascii_case("xl/workbook.xml"));
    // Word on the web calls it document2.xml.
    let body = names.iter().find(|name| name.starts_with("word/document") && name.ends_with(".xml"));
    match body {
        None if !is_workbook => Err(Error::OtherFormat("another kind of zip archive".into())),
        _ if unpacked > MAX_UNPACKED_BYTES => Err(Error::UnpacksTooLarge),
        Some(body) => Ok(Document::Word { archive, body: body.clone() }),
        None => Ok(Document::Workbook(archive)),
    }
}
