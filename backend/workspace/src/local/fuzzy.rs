//! Finding paths from a few of their letters, as a person types them.

use super::Local;
use crate::Error;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

/// Someone waits at each key, so in a tree such as a home folder only the files found by then are considered.
const MAX_FILES: usize = 500_000;
const MAX_TIME: Duration = Duration::from_secs(2);

impl Local {
    /// Among equally good matches, the one nearest the top comes first.
    pub(super) fn paths_like(&self, typed: &str, limit: usize) -> Result<Vec<String>, Error> {
        let files = self.all_files()?;
        let folders: HashSet<&str> =
            files.iter().flat_map(|file| file.match_indices('/').map(|(slash, _)| &file[..=slash])).collect();

        let typed = typed.trim_start_matches("./");
        let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let mut ranked = Vec::new();
        for path in files.iter().map(String::as_str).chain(folders) {
            if let Some(score) = pattern.score(Utf32Str::new(path, &mut buffer), &mut matcher) {
                let depth = path.trim_end_matches('/').matches('/').count();
                ranked.push((path != typed, Reverse(score), depth, path.starts_with('.'), path));
            }
        }
        ranked.sort_unstable();
        Ok(ranked.into_iter().take(limit).map(|(.., path)| path.to_owned()).collect())
    }

    fn all_files(&self) -> Result<Vec<String>, Error> {
        let (files, enough, began) = (Mutex::new(Vec::new()), CancellationToken::new(), Instant::now());
        let walked = self.each_file(Path::new(""), None, &enough, || {
            |path: &Path, _| {
                let mut files = files.lock();
                files.extend(path.to_str().map(str::to_owned));
                if files.len() >= MAX_FILES || began.elapsed() > MAX_TIME {
                    enough.cancel();
                }
            }
        });
        match walked {
            Ok(()) | Err(Error::Cancelled) => Ok(files.into_inner()),
            Err(error) => Err(error),
        }
    }
}
