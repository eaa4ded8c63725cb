//! Starts the process that parses a document, and reads from it no longer than needed.

use super::child::{self, Job};
use super::excerpt::Excerpt;
use super::{Error, MAX_BYTES, MAX_MESSAGE_BYTES, MAX_SECONDS, Message, Request};
use braid_workspace::timeout_awake;
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::Semaphore;

/// Each parser may take a core and much memory, and many sub-agents read at once.
static PARSERS: Semaphore = Semaphore::const_new(4);

/// The part of a document that was asked for. Dropping the future ends its parser.
pub(crate) async fn read(document: impl AsyncRead + Unpin, request: Request<'_>) -> Result<String, Error> {
    read_within(MAX_SECONDS, document, request).await
}

async fn read_within(seconds: u64, document: impl AsyncRead + Unpin, request: Request<'_>) -> Result<String, Error> {
    let read = async {
        let mut parser = Parser::start(&Job::Text(request.part.unwrap_or_default().into()), document).await?;
        let mut excerpt = Excerpt::new(request);
        loop {
            match parser.receive().await? {
                Message::Failed(error) => return Err(error),
                message => {
                    if let Some(text) = excerpt.add(message) {
                        return Ok(text);
                    }
                }
            }
        }
    };
    in_turn(seconds, read).await
}

/// Waits until another parser may run, and then gives the work that uses one so many seconds.
pub(super) async fn in_turn<T>(seconds: u64, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let _permit = PARSERS.acquire().await;
    timeout_awake(Duration::from_secs(seconds), work).await.ok_or(Error::TooSlow(seconds))?
}

/// A running parser. Dropping it ends its process.
pub(super) struct Parser {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Parser {
    /// Starts one, and gives it all of its input.
    pub async fn start(job: &Job, content: impl AsyncRead + Unpin) -> Result<Self, Error> {
        let not_run = |error: io::Error| Error::NotRun(error.to_string());
        let job = serde_json::to_string(job).map_err(|error| not_run(error.into()))?;
        let mut command = Command::new(this_program().map_err(not_run)?);
        // The flag does nothing here. It makes a program that lacks the hook, such as an interpreter, refuse to start.
        command.arg("--braid-parse-document").env_clear().env(child::JOB_VARIABLE, job);
        command.envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().ends_with("LIBRARY_PATH")));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        // Ctrl-C must not reach it, or the document would be blamed for its death.
        command.process_group(0);
        let mut process = command.spawn().map_err(not_run)?;
        let (mut input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(Error::Crashed)?;
        match tokio::io::copy(&mut content.take(MAX_BYTES + 1), &mut input).await {
            Ok(size) if size > MAX_BYTES => Err(Error::TooLarge(MAX_BYTES >> 20)),
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(not_run(error)),
            _ => Ok(Self { process, output: BufReader::new(output) }),
        }
    }

    /// The next thing that it says.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let mut line = Vec::new();
        let length = (&mut self.output).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await.unwrap_or(0);
        if let Ok(message) = serde_json::from_slice(&line) {
            return Ok(message);
        }
        if length as u64 == MAX_MESSAGE_BYTES {
            return Err(Error::PartTooLarge);
        }
        Err(cause_of_death(&mut self.process).await)
    }
}

/// On Linux, this path still works after an upgrade has replaced the program's file.
fn this_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

async fn cause_of_death(parser: &mut Child) -> Error {
    let status = match parser.wait().await {
        Ok(status) => status,
        Err(error) => return Error::NotRun(error.to_string()),
    };
    match status.signal().and_then(Signal::from_named_raw) {
        // Rust aborts when an allocation fails, and the system kills when it is short of memory itself.
        Some(Signal::ABORT | Signal::KILL) => Error::OutOfMemory,
        Some(Signal::XCPU) => Error::TooSlow(MAX_SECONDS),
        Some(_) => Error::Crashed,
        None => Error::NotRun(status.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Syntax;

    /// To the caller, a parser that never answers is the same as one that loops.
    #[tokio::test]
    async fn a_parser_that_does_not_finish_is_given_up() {
        let (_never_written, document) = tokio::io::duplex(1);
        let request = Request {
            part: None,
            offset: 1,
            column: 0,
            limit: 1,
            max_bytes: 1000,
            secrets: &[],
            syntax: Syntax::Arguments,
        };
        assert_eq!(read_within(1, document, request).await, Err(Error::TooSlow(1)));
    }
}
