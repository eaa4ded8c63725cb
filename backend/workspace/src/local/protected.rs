//! The paths through which an agent could widen its own rights, or start a program outside the sandbox.

use super::disk::read_small;
use super::layout::{Layout, folded, relative, resolve};
use std::fs;
use std::path::{Component, Path, PathBuf};

/// What Braid and other agents read their settings, agent types and MCP servers from.
const SETTINGS: [&str; 3] = [".braid", ".claude", ".mcp.json"];

/// The parts of a `.git` folder that name programs, or lead git to other folders that do.
pub(crate) const GIT_PARTS: [&str; 6] = ["config", "config.worktree", "commondir", "hooks", "modules", "worktrees"];

/// Where hook managers keep the hooks that git is told to run.
const HOOK_FOLDERS: [&str; 2] = [".githooks", ".husky"];

/// What some protected paths come down to, relative to the root. Whatever lies outside it is left out.
#[derive(Default)]
pub(crate) struct Protected {
    /// The real files and folders, which need not exist.
    pub targets: Vec<PathBuf>,
    /// The links that lead to them.
    pub links: Vec<PathBuf>,
}

/// The folder of hooks and the further config files that the repository's config points to.
fn named_by_git(root: &Path) -> Vec<PathBuf> {
    let config = read_small(&root.join(".git/config")).unwrap_or_default();
    let named = |line: &str| {
        let (key, value) = line.split_once('=')?;
        let value = value.trim().trim_matches('"');
        match &*key.trim().to_lowercase() {
            _ if value.starts_with('~') => None,
            "hookspath" => Some(value.into()),
            "path" => Some(Path::new(".git").join(value)),
            _ => None,
        }
    };
    String::from_utf8_lossy(&config).lines().filter_map(named).collect()
}

impl Protected {
    /// The settings at the top of the workspace, the extra paths that it was given, what git is told to use, and `more`.
    pub fn find(layout: &Layout, more: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut found = Self::default();
        let named = SETTINGS.iter().chain(&HOOK_FOLDERS).map(PathBuf::from);
        for path in named.chain(layout.protected.iter().cloned()).chain(named_by_git(&layout.root)).chain(more) {
            found.add(&layout.root, &path, 2);
        }
        found
    }

    fn add(&mut self, root: &Path, path: &Path, depth: u8) {
        // This runs for every write, and most of these paths are not there. One look settles that.
        let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        if plain && path.iter().next().is_some_and(|top| root.join(top).symlink_metadata().is_err()) {
            return self.targets.push(path.into());
        }
        let mut links = Vec::new();
        let target = resolve(root, relative(path, root), &mut links);
        self.links.extend(links.iter().filter_map(|link| link.strip_prefix(root).ok()).map(PathBuf::from));
        let Some(target) = target.ok().filter(|target| target.starts_with(root) && target != root) else { return };
        self.add_links_in(root, &target, depth);
        self.targets.push(relative(&target, root).into());
    }

    /// A hook or an agent file is often a link to a file elsewhere in the workspace.
    fn add_links_in(&mut self, root: &Path, folder: &Path, depth: u8) {
        let Some(depth) = depth.checked_sub(1) else { return };
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_symlink() => self.add(root, &entry.path(), depth),
                Ok(kind) if kind.is_dir() => self.add_links_in(root, &entry.path(), depth),
                _ => {}
            }
        }
    }
}

/// The paths that a file tool or a merge needs approval to change.
pub(crate) struct Protection {
    /// In folded letter case.
    targets: Vec<PathBuf>,
}

impl Protection {
    pub fn of(layout: &Layout) -> Self {
        let git = [".git/config", ".git/hooks"].map(PathBuf::from);
        Self { targets: Protected::find(layout, git).targets.iter().map(|target| folded(target)).collect() }
    }

    /// Whether it covers this resolved path, which is relative to the root.
    pub fn covers(&self, path: &Path) -> bool {
        let path = folded(path);
        path.iter().any(|part| part == ".git" || SETTINGS.iter().any(|name| part == *name))
            || self.targets.iter().any(|target| path.starts_with(target))
    }
}
