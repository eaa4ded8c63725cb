//! Changed files as one zip archive, which is safe to unpack on any system.

use super::files::off_thread;
use braid_shared::api::ChangedFile;
use braid_workspace::{Blobs, REDACTED, holds_secret};
use futures_util::TryStreamExt;
use std::collections::HashSet;
use std::fs::File;
use std::future::ready;
use std::io::{self, Seek, Write};
use tokio::runtime::Handle;
use zip::{ZipWriter, write::SimpleFileOptions};

/// The most bytes that the files of one archive may have.
pub const MAX_BYTES: u64 = 2 << 30;
/// Names each file that the archive does not have as it is.
const NOTE: &str = "braid-masked-or-left-out.txt";

/// The latest version of each file, without secrets, in a nameless temporary file. This blocks.
pub fn write(files: &[ChangedFile], blobs: &Blobs, secrets: &[String]) -> io::Result<File> {
    let mut archive = ZipWriter::new(tempfile::tempfile_in(blobs.dir())?);
    let (mut names, mut note) = (Names::default(), String::new());
    for file in files {
        let Some(version) = &file.version else { continue };
        // A link could lead a later file out of the folder that the archive is unpacked in.
        let Some(hash) = version.hash.as_ref().filter(|_| !version.link) else {
            let why = if version.link { "it is a symbolic link" } else { "its content was not kept" };
            note += &format!("{}: left out, as {why}\n", safe_name(&file.path));
            continue;
        };
        let options = SimpleFileOptions::default().unix_permissions(version.mode & 0o777);
        let name = names.unique(safe_name(&file.path));
        if holds_secret(blobs.open(hash)?.0, secrets)? {
            note += &format!("{name}: masked, with {REDACTED} in place of each secret\n");
        }
        archive.start_file(name, options)?;
        let pieces = crate::redact::stream(off_thread(blobs.open(hash)?.0), secrets.to_vec());
        Handle::current().block_on(pieces.try_for_each(|piece| ready(archive.write_all(&piece))))?;
    }
    if !note.is_empty() {
        archive.start_file(names.unique(NOTE.into()), SimpleFileOptions::default())?;
        archive.write_all(note.as_bytes())?;
    }
    let mut file = archive.finish()?;
    file.rewind()?;
    Ok(file)
}

/// A path in which no system sees a drive, a way up or a control character.
fn safe_name(path: &str) -> String {
    let safe_part = |part: &str| match part.trim_matches(['.', ' ']) {
        "" => "_".into(),
        _ => part.replace(|character: char| character.is_control() || "\\:".contains(character), "_"),
    };
    path.split('/').map(safe_part).collect::<Vec<String>>().join("/")
}

#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn unique(&mut self, name: String) -> String {
        let mut candidate = name.clone();
        while !self.0.insert(candidate.clone()) {
            candidate = format!("{name}~{}", self.0.len());
        }
        candidate
    }
}

#[test]
fn no_name_leads_out_of_the_folder_or_replaces_another() {
    let mut names = Names::default();
    let paths = ["src/北京.rs", "..\\..\\x", "C:/x", "/a/../b", "a\nb", "a:b"];
    let wanted = ["src/北京.rs", ".._.._x", "C_/x", "_/a/_/b", "a_b", "a_b~5"];
    assert_eq!(paths.map(|path| names.unique(safe_name(path))), wanted);
}
