//! What a sandboxed command sees. Each part below overrules those before it.

use super::caches::Caches;
use super::mounts::{Mount, Mounts};
use super::settings::UserSettings;
use super::toolchains::toolchains;
use crate::local::command::Walls;
use crate::local::git::Repository;
use crate::local::layout::{Layout, SCRATCH};
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Where a system keeps its sockets and other programs' scratch files.
const HOST_FOLDERS: [&str; 3] = ["/run", "/var/run", "/var/tmp"];

/// What programs need, and some systems keep inside one of those.
const SYSTEM: [&str; 3] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"];

pub(super) struct Plan<'a> {
    pub layout: &'a Layout,
    pub repository: Option<&'a Repository>,
    pub settings: &'a UserSettings,
    pub caches: &'a Caches,
    /// Absent if the workspace is read-only.
    pub walls: Option<&'a Walls>,
}

impl Plan<'_> {
    pub fn mounts(&self) -> Mounts {
        let mut mounts = Mounts::new();
        self.close_private_folders(&mut mounts);
        self.add_tools(&mut mounts);
        self.add_project(&mut mounts);
        self.add_walls(&mut mounts);
        self.add_settings(&mut mounts);
        if !mounts.shows(SCRATCH.as_ref()) {
            mounts.line(SCRATCH.as_ref());
        }
        mounts
    }

    fn close_private_folders(&self, mounts: &mut Mounts) {
        mounts.set(SCRATCH, Mount::Own { source: self.layout.scratch(), writable: true });
        let host_folders = HOST_FOLDERS.iter().filter_map(|path| fs::canonicalize(path).ok());
        let is_of_repository = |folder: &&PathBuf| self.repository.is_some_and(|it| folder.starts_with(&it.top));
        for folder in host_folders.chain(self.layout.private.iter().filter(|it| !is_of_repository(it)).cloned()) {
            mounts.set(folder, Mount::Empty);
        }
        // Braid's data often lies below `~/.local/share`, which is one of the caches. The folders that are made to mount
        // the session's saved output would otherwise pile up there.
        let holds_store = self.layout.own.iter().filter(|own| self.layout.store.starts_with(own));
        holds_store.for_each(|own| mounts.set(own, Mount::Empty));
        SYSTEM.iter().for_each(|path| mounts.show(path.as_ref()));
    }

    fn add_tools(&self, mounts: &mut Mounts) {
        let is_usable = |path: &Path| !path.starts_with(&self.layout.root) && !self.layout.is_closed(path);
        for (path, mount) in self.caches.mounts().filter(|(path, _)| is_usable(path)) {
            let place = mounts.place_of(path);
            // Nothing can be mounted on a name that the machine lacks.
            if !mounts.shows(&place) || place.is_dir() {
                mounts.set(place, mount.clone());
            }
        }
        // Most are not installed, and asking that first spares them the dearer checks.
        let tools = toolchains().iter().chain(&self.settings.shown).filter(|path| path.exists());
        tools.filter(|path| is_usable(path) && !self.layout.holds_private(path)).for_each(|path| mounts.show(path));
    }

    fn add_project(&self, mounts: &mut Mounts) {
        let (layout, writable) = (self.layout, self.walls.is_some());
        let top = self.repository.map(|repository| &repository.top);
        for path in layout.opened.iter().chain(&layout.origins).chain(top).filter(|it| !it.starts_with(&layout.root)) {
            mounts.bind(path, false);
        }
        layout.writable.iter().filter(|path| path.exists()).for_each(|path| mounts.bind(path, writable));
        mounts.bind(&layout.root, writable);
        if let Some(repository) = self.repository {
            let outside = repository.folders().filter(|folder| !folder.starts_with(&layout.root));
            outside.for_each(|folder| mounts.bind(folder, writable));
            let hooks = self.settings.hooks.clone().unwrap_or_else(|| repository.common.join("hooks"));
            let needs = repository.needs().into_iter().chain(linked_hooks(&hooks));
            needs.filter(|path| self.may_show(path)).for_each(|path| mounts.show(&path));
        }
    }

    fn may_show(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| !self.layout.is_closed(&real) && !self.layout.holds_private(&real))
    }

    fn add_walls(&self, mounts: &mut Mounts) {
        if let Some(walls) = self.walls {
            for (path, writable) in walls.mounts() {
                if mounts.is_writable(path) {
                    mounts.bind(path, writable);
                }
            }
        }
        for path in self.layout.hidden.iter().cloned().chain(host_sockets()).filter(|it| !it.starts_with("/dev")) {
            let is_in_tree = self.repository.is_some_and(|repository| path.starts_with(&repository.top));
            let may_be_tracked = is_in_tree && path != self.layout.store && !self.layout.own.contains(&path);
            mounts.hide(&path, if may_be_tracked { &Mount::Shut } else { &Mount::Empty });
        }
        mounts.bind(&self.layout.readable, false);
    }

    fn add_settings(&self, mounts: &mut Mounts) {
        for copy in self.settings.copies.iter().filter(|copy| !self.layout.is_opened_by_name(&copy.path)) {
            let place = mounts.place_of(&copy.path);
            let is_needed = if mounts.shows(&place) { copy.differs && place.is_file() } else { true };
            if is_needed {
                mounts.set(place, Mount::Own { source: copy.source.clone(), writable: false });
            }
        }
    }
}

/// A folder of hooks, and the programs in it that are links. Git passes over a hook that it cannot find, in silence.
fn linked_hooks(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path());
    let programs = links.filter(|link| link.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0));
    [folder.to_owned()].into_iter().chain(programs)
}

/// A read-only mount does not stop a program from connecting to a socket, so each one that is listening is covered.
fn host_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<&str> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    paths.sort_unstable();
    paths.dedup();
    let real = paths.into_iter().filter_map(|path| fs::canonicalize(path).ok());
    real.filter(|path| path.metadata().is_ok_and(|meta| meta.file_type().is_socket())).collect()
}
