//! Listing folders, and finding files by name or content.

use super::Local;
use super::disk::Disk;
use super::ignored;
use super::paths::{below, relative};
use crate::environment::Reader;
use crate::file_kind::SAMPLE_BYTES;
use crate::{Error, Grep, guess_encoding, is_env_file, redact};
use braid_shared::text;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::WalkState;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use tokio_util::sync::CancellationToken;

const MAX_SHOWN_LINE_BYTES: usize = 400;
const MAX_SEARCHED_LINE_BYTES: usize = 128 << 20;
const MORE: &str = "[There is more. Narrow the pattern or the path.]";
const GLOB_SYNTAX: [char; 5] = ['*', '?', '[', '{', '\\'];

/// The lines that come first by path and fit in an answer, in whatever order they were found.
struct Best {
    lines: BTreeMap<OsString, String>,
    bytes: usize,
    room: usize,
}

impl Best {
    fn new(max_bytes: usize) -> Mutex<Self> {
        Mutex::new(Self { lines: BTreeMap::new(), bytes: 0, room: max_bytes.saturating_sub(MORE.len()) })
    }

    fn wants(&self, path: &OsStr) -> bool {
        self.bytes <= self.room || self.lines.last_key_value().is_some_and(|(last, _)| path < last)
    }

    fn add(&mut self, path: &OsStr, lines: impl FnOnce() -> String) {
        if self.wants(path) {
            self.bytes += self.lines.entry(path.into()).or_insert_with(lines).len();
        }
        while let Some(last) = self.lines.last_entry().filter(|last| self.bytes - last.get().len() > self.room) {
            self.bytes -= last.remove().len();
        }
    }

    fn finish(self, nothing: &str) -> String {
        let all: String = self.lines.into_values().collect();
        let fits = text::head(&all, self.room);
        match fits.rsplit_once('\n').map_or(fits, |(lines, _)| lines) {
            lines if self.bytes > self.room => format!("{lines}\n{MORE}"),
            "" => nothing.into(),
            lines => lines.into(),
        }
    }
}

/// As in ignore files, a pattern without a slash matches at any depth.
fn compile(pattern: &str, anchored: bool) -> Result<GlobMatcher, Error> {
    let pattern = if anchored { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
    Ok(glob.map_err(|error| Error::Pattern(error.to_string()))?.compile_matcher())
}

/// A matching line, or if it is long, the part around its first match.
fn excerpt(line: &[u8], matcher: &RegexMatcher, secrets: &[String]) -> String {
    let line = String::from_utf8_lossy(line);
    let line = redact(line.trim_end_matches(['\r', '\n']), secrets);
    if line.len() <= MAX_SHOWN_LINE_BYTES {
        return line.into();
    }
    let start = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
    let rest = text::tail(&line, line.len() - start + MAX_SHOWN_LINE_BYTES / 4);
    let part = text::head(rest, MAX_SHOWN_LINE_BYTES);
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!("{}{part}{}", mark(rest.len() < line.len()), mark(part.len() < rest.len()))
}

/// Ends a file early once the search is stopped.
struct Stoppable<'a, R>(R, &'a CancellationToken);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Ok(0) } else { self.0.read(buffer) }
    }
}

/// Notes whether a text is in another encoding than UTF-8 as it goes by, so that no file in UTF-8 is read twice.
struct Checked<'a> {
    file: &'a File,
    is_checking: bool,
    is_other_text: bool,
}

impl Read for Checked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        let chunk = &buffer[..length];
        if self.is_checking {
            // A character can be cut at either end.
            let rest = &chunk[chunk.iter().take(3).take_while(|byte| (0x80..0xc0).contains(*byte)).count()..];
            let rest = &rest[Encoding::utf8_valid_up_to(rest)..];
            if str::from_utf8(rest).is_err_and(|error| error.error_len().is_some()) {
                (self.is_checking, self.is_other_text) = (false, !chunk.contains(&0));
            }
        }
        Ok(length)
    }
}

/// Whether a pattern names characters that are other bytes in another encoding.
fn goes_past_ascii(pattern: &str) -> bool {
    !pattern.is_ascii() || [r"\p", r"\P", r"\x", r"\u", r"\U"].iter().any(|escape| pattern.contains(escape))
}

/// Searches a file as UTF-8, and again as `read_file` shows it if that turns out to differ and to matter.
fn search_text(
    mut file: &File,
    needs_decoding: bool,
    mut search: impl FnMut(&mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut checked = Checked { file, is_checking: needs_decoding, is_other_text: false };
    search(&mut checked)?;
    if !checked.is_other_text {
        return Ok(());
    }
    let mut start = Vec::new();
    file.rewind()?;
    file.take(SAMPLE_BYTES as u64).read_to_end(&mut start)?;
    match guess_encoding(&start) {
        _ if start.is_ascii() => {
            Err(io::Error::other("its text past the first MiB is not UTF-8, and only ASCII matches there"))
        }
        encoding if encoding == UTF_8 => Ok(()),
        encoding => search(&mut DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(start.chain(file))),
    }
}

impl Local {
    /// A folder's entries, one a line. A folder's name ends in `/`, and a link's is followed by its target.
    pub(super) fn list(&self, path: &str, max_bytes: usize) -> Result<String, Error> {
        let (layout, path) = (&self.layout, self.layout.locate(path.as_ref())?);
        let (root, rest) = layout.split(&path);
        let mut disk = Disk::new(&root);
        if disk.stamp(rest).is_ok_and(|file| file.is_some()) {
            return Ok(path.display().to_string());
        }
        let folder = disk.folder(rest, false).map_err(Error::at(&path))?;
        let mut best = Best::new(max_bytes).into_inner();
        for entry in folder.entries().map_err(Error::at(&path))?.flatten() {
            let name = entry.file_name();
            let line = || match (entry.file_type(), folder.read_link_contents(&name)) {
                (Ok(kind), _) if kind.is_dir() => format!("{}/\n", name.display()),
                (_, Ok(target)) => format!("{} -> {}\n", name.display(), target.display()),
                _ => format!("{}\n", name.display()),
            };
            if !layout.is_hidden(&path.join(&name)) {
                best.add(&name, line);
            }
        }
        Ok(best.finish("[The folder is empty.]"))
    }

    /// The paths of the files below `path` that match a pattern, in order, one a line.
    pub(super) fn glob(
        &self,
        pattern: &str,
        path: &str,
        max_bytes: usize,
        cancel: &CancellationToken,
    ) -> Result<String, Error> {
        // The walk starts in the deepest folder that the pattern names outright.
        let literal = pattern.split(GLOB_SYNTAX).next().unwrap_or_default();
        let (folder, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let matcher = compile(if rest.is_empty() { "*" } else { rest }, pattern.contains('/'))?;
        let depth = (pattern.contains('/') && !rest.contains("**")).then(|| rest.split('/').count());
        let start = self.layout.locate(&Path::new(path).join(folder))?;
        let best = Best::new(max_bytes);
        self.each_file(&start, depth, cancel, || {
            |path: &Path, _| {
                if matcher.is_match(relative(path, &start)) {
                    best.lock().add(path.as_os_str(), || format!("{}\n", path.display()));
                }
            }
        })?;
        Ok(best.into_inner().finish("[No files match.]"))
    }

    /// The matching lines, in order, as `path:number:text`. Binary files and links are passed over.
    pub(super) fn grep(&self, grep: &Grep, max_bytes: usize, reader: &Reader) -> Result<String, Error> {
        let (Reader { secrets, cancel }, layout) = (reader, &self.layout);
        let start = layout.locate(grep.path.as_ref())?;
        let mut builder = RegexMatcherBuilder::new();
        let matcher = builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&grep.pattern);
        let matcher = matcher.map_err(|error| Error::Pattern(error.to_string()))?;
        let glob = grep.glob.as_deref().filter(|glob| !glob.is_empty()).unwrap_or("*");
        let (glob, wanted) = glob.strip_prefix('!').map_or((glob, true), |glob| (glob, false));
        let glob = compile(&relative(glob.as_ref(), &layout.root).to_string_lossy(), glob.contains('/'))?;
        let chosen = |path: &Path| {
            grep.glob.is_none() || wanted == (glob.is_match(path) || glob.is_match(relative(path, &start)))
        };
        let (best, (root, top)) = (Best::new(max_bytes), layout.split(&start));
        let (start, goes_past_ascii) = (&start, goes_past_ascii(&grep.pattern));
        self.each_file(start, None, cancel, || {
            let mut searcher = SearcherBuilder::new();
            searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_SEARCHED_LINE_BYTES));
            let (mut searcher, mut disk, matcher) = (searcher.build(), Disk::new(&root), matcher.clone());
            let (best, chosen) = (&best, &chosen);
            move |path: &Path, is_file| {
                if !is_file || !chosen(path) || !best.lock().wants(path.as_os_str()) {
                    return;
                }
                let mut lines = String::new();
                let search = |text: &mut dyn Read| {
                    lines.clear();
                    let sink = sinks::Bytes(|number, line| {
                        lines += &format!("{}:{number}:{}\n", path.display(), excerpt(line, &matcher, secrets));
                        Ok(lines.len() <= max_bytes)
                    });
                    searcher.search_reader(&matcher, Stoppable(text, cancel), sink)
                };
                // The secrets of a `.env` file might be missed in another encoding.
                let needs_decoding = goes_past_ascii && !is_env_file(path);
                let file = disk.open_unchecked(&below(top, relative(path, start)));
                if let Err(error) = file.and_then(|file| search_text(&file, needs_decoding, search)) {
                    lines += &format!("[{} was not searched: {error}]\n", path.display());
                }
                if !lines.is_empty() {
                    best.lock().add(path.as_os_str(), || lines);
                }
            }
        })?;
        Ok(best.into_inner().finish("[No matches.]"))
    }

    /// Visits, on several threads, the located path of everything below `start` that is not a folder, ignored,
    /// hidden or in `.git`. The visitor is also told whether it is a regular file.
    pub(super) fn each_file<V: FnMut(&Path, bool) + Send>(
        &self,
        start: &Path,
        depth: Option<usize>,
        cancel: &CancellationToken,
        visitor: impl Fn() -> V,
    ) -> Result<(), Error> {
        let layout = &*self.layout;
        let (root, top) = layout.split(start);
        let absolute = below(&root, top);
        // A command may have left a link in its `/tmp`, and the walk would follow one at its start.
        if absolute.canonicalize().map_err(Error::at(start))? != absolute {
            return Err(Error::Special(start.into()));
        }
        let absolute = &absolute;
        ignored::walk(layout, absolute).max_depth(depth).build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let path = &below(start, relative(entry.path(), absolute));
                match entry.file_type() {
                    _ if cancel.is_cancelled() => return WalkState::Quit,
                    _ if entry.depth() > 0 && entry.file_name() == ".git" || layout.is_hidden(path) => {
                        return WalkState::Skip;
                    }
                    Some(kind) if !kind.is_dir() => visit(path, kind.is_file()),
                    _ => {}
                }
                WalkState::Continue
            })
        });
        if cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
