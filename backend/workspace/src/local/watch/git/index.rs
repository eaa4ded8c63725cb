//! Comparing two of git's indexes by what is staged. Even `git status` rewrites one, to refresh the times of files.
//!
//! Git itself is not asked, since outside the sandbox it would obey the repository's config. See gitformat-index(5).

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The lengths of SHA-1 and SHA-256. An index does not say which it has, and reads well with only one.
const ID_BYTES: [usize; 2] = [20, 32];

const HAS_MORE_FLAGS: u16 = 0x4000;
const STAGE: u16 = 0x3000;
const NAME_LENGTH: u16 = 0x0fff;

#[derive(PartialEq, Eq, Hash)]
struct Staged<'a> {
    name: Vec<u8>,
    mode: &'a [u8],
    id: &'a [u8],
    stage: u16,
    more_flags: &'a [u8],
}

/// The paths that are staged differently, unless an index cannot be read. No bytes stand for no index.
pub(super) fn differences(one: &[u8], other: &[u8]) -> Option<BTreeSet<PathBuf>> {
    let (one, other) = ID_BYTES.iter().find_map(|bytes| entries(one, *bytes).zip(entries(other, *bytes)))?;
    Some(one.symmetric_difference(&other).map(|entry| OsStr::from_bytes(&entry.name).into()).collect())
}

fn entries(mut rest: &[u8], id_bytes: usize) -> Option<HashSet<Staged<'_>>> {
    let (mut entries, mut name) = (HashSet::new(), Vec::new());
    if rest.is_empty() {
        return Some(entries);
    }
    rest = rest.strip_prefix(b"DIRC")?;
    let version = number(&mut rest).filter(|version| (2..=4).contains(version))?;
    for _ in 0..number(&mut rest)? {
        let start = rest.len();
        let (stat, id) = (rest.split_off(..40)?, rest.split_off(..id_bytes)?);
        let flags = u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?);
        let more_flags = rest.split_off(..if flags & HAS_MORE_FLAGS == 0 { 0 } else { 2 })?;
        // Version 4 gives only the part of a name that differs from the one before, and has no padding.
        name.truncate(if version == 4 { name.len().checked_sub(varint(&mut rest)?)? } else { 0 });
        name.extend(rest.split_off(..memchr::memchr(0, rest)?)?);
        rest.split_off(..if version == 4 { 1 } else { 8 - (start - rest.len()) % 8 })?;
        if name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH)
            || name.len() > libc::PATH_MAX as usize
        {
            return None;
        }
        entries.insert(Staged { name: name.clone(), mode: &stat[24..28], id, stage: flags & STAGE, more_flags });
    }
    while rest.len() > id_bytes {
        // A split index has most of its entries in another file.
        rest.split_off(..4).filter(|extension| extension != b"link")?;
        let size = number(&mut rest)?;
        rest.split_off(..size)?;
    }
    (rest.len() == id_bytes).then_some(entries)
}

fn number(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = rest.split_off_first()?;
        value += usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}

#[test]
fn only_what_is_staged_counts_in_every_format() {
    for (format, version) in [("sha1", 2), ("sha1", 4), ("sha256", 3), ("sha256", 4)] {
        let folder = tempfile::tempdir().unwrap();
        let index_after = |script: &str| {
            let mut shell = std::process::Command::new("sh");
            shell.args(["-ec", script]).current_dir(&folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            assert!(shell.status().unwrap().success(), "{script}");
            std::fs::read(folder.path().join(".git/index")).unwrap()
        };
        let first = index_after(&format!(
            "git init -q --object-format={format}; mkdir d; touch a d/{} d/b later; git add a d; git add -N later
            git update-index --index-version {version}; git write-tree > /dev/null",
            "a".repeat(200)
        ));
        let refreshed = index_after("touch -d 2001-01-01 a; git status > /dev/null");
        assert_ne!(first, refreshed);
        assert_eq!(differences(&first, &refreshed), Some([].into()));
        let staged = index_after("echo new > d/b; git add d/b; git rm -q --cached a");
        assert_eq!(differences(&first, &staged), Some(["a".into(), "d/b".into()].into()));
        assert_eq!(differences(&first, &staged[..70]), None);
        assert_eq!(differences(&first, &index_after("git update-index --split-index")), None);
    }
}
