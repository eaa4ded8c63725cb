//! The first words on a new stream, which end with a worker at its far end. `bootstrap.sh` is the other speaker.

use braid_workspace::Connection;
use braid_workspace::remote::PROTOCOL;
use std::env::consts::{ARCH, OS};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::task::JoinHandle;

const SCRIPT: &str = include_str!("bootstrap.sh");

/// A shell's start-up files may print something first.
const MAX_NOISE_BYTES: u64 = 64 << 10;
const MAX_COMPLAINT_BYTES: u64 = 2000;

/// Enough to send the program over a slow line.
const TIMEOUT: Duration = Duration::from_secs(600);

/// What to send to a machine that has no `braid` of this version.
#[derive(Debug, Clone)]
pub(crate) enum Binary {
    /// One that the user has chosen for that machine.
    Chosen(PathBuf),
    /// One for this machine.
    Own(PathBuf),
    None,
}

impl Binary {
    pub fn new(chosen: Option<&Path>, own: Option<&Path>) -> Self {
        match (chosen, own) {
            (Some(path), _) => Self::Chosen(path.into()),
            (None, Some(path)) => Self::Own(path.into()),
            (None, None) => Self::None,
        }
    }

    /// `system` is what `uname -sm` prints there.
    fn fitting(&self, system: &str) -> Option<&Path> {
        let system = system.to_lowercase().replace("darwin", "macos").replace("arm64", "aarch64");
        match self {
            Self::Chosen(path) => Some(path),
            Self::Own(path) => Some(&**path).filter(|_| system == format!("{OS} {ARCH}")),
            Self::None => None,
        }
    }
}

/// The command that starts a worker. `prelude` is shell text that runs first.
pub(crate) fn command(prelude: &str, folder: &str) -> Vec<String> {
    ["sh", "-c", &format!("{prelude}\n{SCRIPT}"), "braid", PROTOCOL, folder].map(String::from).into()
}

fn advice(system: &str, why: &str) -> String {
    format!(
        "It has no braid of version {PROTOCOL}, and {why}. Put one that is built for {system} on its PATH, \
         or give that file as `binary` in the machine's table."
    )
}

/// Reads a command's errors, which would otherwise fill their pipe, and keeps the first of them.
fn complaints(mut errors: impl AsyncRead + Send + Unpin + 'static) -> JoinHandle<String> {
    tokio::spawn(async move {
        let mut first = Vec::new();
        (&mut errors).take(MAX_COMPLAINT_BYTES).read_to_end(&mut first).await.ok();
        tokio::io::copy(&mut errors, &mut tokio::io::sink()).await.ok();
        String::from_utf8_lossy(&first).trim().into()
    })
}

/// Takes the streams of that command, and gives the worker's.
pub(crate) async fn greet(
    mut input: impl AsyncWrite + Send + Unpin + 'static,
    output: impl AsyncRead + Send + Unpin + 'static,
    errors: impl AsyncRead + Send + Unpin + 'static,
    binary: &Binary,
) -> Result<Box<dyn Connection>, String> {
    let (mut output, complaints) = (BufReader::new(output), complaints(errors));
    let talk = tokio::time::timeout(TIMEOUT, talk(&mut input, &mut output, binary)).await;
    match talk.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(Ok(())) => Ok(Box::new(tokio::io::join(output, input))),
        Ok(Err(advice)) => Err(advice),
        Err(error) => {
            let said = tokio::time::timeout(Duration::from_secs(2), complaints).await.ok().and_then(Result::ok);
            let why = said.filter(|said| !said.is_empty()).unwrap_or_else(|| error.to_string());
            Err(format!("No worker started: {why}"))
        }
    }
}

/// The inner error says what the user must add.
async fn talk(
    input: &mut (impl AsyncWrite + Unpin),
    output: &mut BufReader<impl AsyncRead + Unpin>,
    binary: &Binary,
) -> io::Result<Result<(), String>> {
    let (mut output, mut system) = (output.take(MAX_NOISE_BYTES), String::new());
    loop {
        let mut line = Vec::new();
        if output.read_until(b'\n', &mut line).await? == 0 {
            return Err(io::Error::other("the connection ended"));
        }
        let line = String::from_utf8_lossy(&line);
        if line.ends_with("braid-ready\n") {
            return Ok(Ok(()));
        } else if let Some((_, error)) = line.split_once("braid-unfit ") {
            return Ok(Err(advice(&system, &format!("the one that was sent does not run there ({})", error.trim()))));
        } else if let Some((_, named)) = line.split_once("braid-needed ") {
            system = named.trim().into();
            let Some(path) = binary.fitting(&system) else { return Ok(Err(advice(&system, "none here fits it"))) };
            let mut file = match tokio::fs::File::open(path).await {
                Ok(file) => BufReader::with_capacity(256 << 10, file),
                Err(error) => return Ok(Err(format!("{} cannot be read: {error}.", path.display()))),
            };
            input.write_all(format!("{}\n", file.get_ref().metadata().await?.len()).as_bytes()).await?;
            tokio::io::copy_buf(&mut file, input).await?;
        }
    }
}
