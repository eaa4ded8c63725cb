//! A command's file system as a table of mounts.

use super::mounting::Steps;
use crate::local::layout::SCRATCH;
use crate::local::paths::{below, relative, resolve_with};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub(super) enum Mount {
    /// What the machine has at `real`.
    Host { real: PathBuf, writable: bool },
    /// The same through an overlay, which takes the writes.
    Layered { real: PathBuf, merged: PathBuf },
    /// A file or folder of Braid's, in place of the machine's.
    Own { source: PathBuf, writable: bool },
    /// An empty, read-only folder.
    Empty,
    /// The same, but looking for a name in it is an error. Git would take files that are merely absent for deleted.
    Shut,
    /// A file that cannot be opened.
    Masked,
}

/// Paths sort after the folders that hold them, which is the order to mount them in.
pub(super) struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mount {
    /// The machine's folder that can be seen through it.
    fn real(&self) -> Option<&Path> {
        match self {
            Self::Host { real, .. } | Self::Layered { real, .. } => Some(real),
            _ => None,
        }
    }
}

impl Mounts {
    /// All of the machine, read-only.
    pub fn new() -> Self {
        Self([("/".into(), Mount::Host { real: "/".into(), writable: false })].into())
    }

    pub fn set(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.0.insert(path.into(), mount);
    }

    /// Puts the machine's own file or folder at its real path.
    pub fn bind(&mut self, real: &Path, writable: bool) {
        self.set(real, Mount::Host { real: real.into(), writable });
    }

    /// Lets a command read at `path`, by that name and by its real one, unless it can already.
    pub fn show(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        for place in [real.clone(), self.place_of(path)] {
            if !self.shows(&place) {
                self.set(place, Mount::Host { real: real.clone(), writable: false });
            }
        }
    }

    /// Covers what is at a real path, wherever it could be seen. `cover` is what takes a folder's place.
    pub fn hide(&mut self, real: &Path, cover: &Mount) {
        let seen_at = |(path, mount): (&PathBuf, &Mount)| {
            let place = below(path, real.strip_prefix(mount.real()?).ok()?);
            (self.through(&place).0 == path).then_some(place)
        };
        let places: Vec<PathBuf> = self.0.iter().filter_map(seen_at).collect();
        for place in places {
            if let Ok(found) = real.metadata() {
                self.set(place, if found.is_dir() { cover.clone() } else { Mount::Masked });
            }
        }
    }

    /// Puts an empty folder below each mount in `folder`, so that the ways to them are not left behind there.
    pub fn line(&mut self, folder: &Path) {
        let depth = folder.components().count() + 1;
        let inside = self.0.keys().filter(|path| path.starts_with(folder));
        for top in inside.map(|path| path.components().take(depth).collect()).collect::<Vec<PathBuf>>() {
            self.0.entry(top).or_insert(Mount::Empty);
        }
    }

    /// Where a path leads for a command, which sees only some of the machine's links.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        let link_at = |path: &Path| self.shows(path).then(|| fs::read_link(path).ok()).flatten();
        resolve_with(Path::new("/"), path, &mut Vec::new(), &link_at).unwrap_or_else(|_| path.into())
    }

    /// Whether a command sees the machine's own files at this place.
    pub fn shows(&self, place: &Path) -> bool {
        self.through(place).1.real().is_some()
    }

    pub fn is_writable(&self, place: &Path) -> bool {
        matches!(self.through(place).1, Mount::Host { writable: true, .. })
    }

    /// Whether the machine has something at this place that a command does not get.
    pub fn withholds(&self, place: &Path) -> bool {
        let has_stand_in = match self.through(place) {
            (_, Mount::Host { .. } | Mount::Layered { .. }) => return false,
            (path, Mount::Own { source, .. }) => path == place || source.join(relative(place, path)).exists(),
            (_, Mount::Empty | Mount::Shut | Mount::Masked) => false,
        };
        !has_stand_in && place.exists()
    }

    /// Whether a command finds something here that is the project's own, though the path is one of the user's.
    pub fn has_own(&self, place: &Path) -> bool {
        let (path, Mount::Own { source, writable: true }) = self.through(place) else { return false };
        path != Path::new(SCRATCH) && source.join(relative(place, path)).exists()
    }

    /// The mount that an absolute path is seen through, and where that is.
    fn through(&self, place: &Path) -> (&PathBuf, &Mount) {
        place.ancestors().find_map(|above| self.0.get_key_value(above)).expect("the root is mounted")
    }

    pub fn steps(&self) -> Steps {
        let (mut steps, mut made) = (Steps::default(), HashSet::new());
        for (path, mount) in &self.0 {
            let source = match mount {
                Mount::Host { real, writable } => Some((&**real, *writable)),
                Mount::Layered { merged, .. } => Some((&**merged, true)),
                Mount::Own { source, writable } => Some((&**source, *writable)),
                // Mounts allow no devices, so opening this fails.
                Mount::Masked => Some((Path::new("/dev/null"), false)),
                Mount::Empty | Mount::Shut => None,
            };
            if let Some((above, Mount::Own { .. } | Mount::Empty)) = path.parent().map(|parent| self.through(parent)) {
                let missing: Vec<&Path> = path.ancestors().take_while(|it| it != above && made.insert(*it)).collect();
                for place in missing.into_iter().rev() {
                    steps.make(place, place != path || source.is_none_or(|(source, _)| source.is_dir()));
                }
            }
            match source {
                Some((source, writable)) => steps.bind(source, path, writable),
                None => steps.empty(path, if matches!(mount, Mount::Shut) { c"444" } else { c"755" }),
            }
        }
        let empty = self.0.iter().filter(|(_, mount)| matches!(mount, Mount::Empty | Mount::Shut));
        empty.for_each(|(path, _)| steps.seal(path));
        steps.devices();
        steps
    }
}
