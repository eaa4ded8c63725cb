//! Keeping a sandboxed command away from protected paths.
//!
//! Those that exist are mounted read-only. Nothing can be mounted on a name that does not exist, or on a link, so the
//! watcher fails the calls that would write there. What anyone else puts there is never touched.

use super::sandbox::Fixed;
use crate::Note;
use crate::local::disk::{Disk, Temporary, read_small};
use crate::local::layout::{Layout, folded, relative};
use crate::local::protected::{GIT_PARTS, Protected};
use crate::local::scope::Scope;
use crate::names::to_text;
use braid_shared::Text;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What `git init`, `git clone` and setting an author write. None of it names a program.
const HARMLESS_SECTIONS: [&str; 6] = ["core", "user", "remote", "branch", "init", "extensions"];
const HARMLESS_KEYS: &str = "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase autocrlf \
    precomposeunicode objectformat refstorage name email url fetch tagopt remote merge rebase defaultbranch";

/// What a command is about to do at a path.
#[derive(Clone, Copy)]
pub(in crate::local) enum Act<'a> {
    /// Create a file, or change its content or mode.
    Write,
    MakeFolder,
    Remove,
    /// Give that name to a link, or to what is at `source` in the workspace.
    Place {
        source: Option<&'a Path>,
    },
}

pub(in crate::local) struct WriteRules {
    layout: Arc<Layout>,
    /// The protected paths, and the links that lead to them, in folded letter case.
    targets: Vec<PathBuf>,
    links: Vec<PathBuf>,
    /// The protected paths that did not exist when the command started.
    absent: Vec<PathBuf>,
    /// The `.git` folders that the command made.
    new_repositories: BTreeSet<PathBuf>,
    refused: BTreeSet<Text>,
}

fn is_harmless(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
        _ if line.ends_with('\\') || line.contains("::") => false,
        Some(header) => !header.contains(']') && HARMLESS_SECTIONS.contains(&header.split(' ').next().unwrap_or("")),
        None => {
            line.is_empty() || HARMLESS_KEYS.split(' ').any(|key| line.split('=').next().map(str::trim) == Some(key))
        }
    }
}

impl WriteRules {
    /// Takes stock before a command, given the `.git`s whose settings are to be mounted read-only.
    pub(super) fn new(layout: Arc<Layout>, repositories: &BTreeSet<PathBuf>) -> (Self, Fixed) {
        let (mut disk, mut fixed) = (Disk::new(&layout.root), Fixed::default());
        let mut paths = Vec::new();
        for git in repositories.iter().map(PathBuf::as_path).chain([".git".as_ref()]) {
            let Ok(Some(meta)) = disk.metadata(git) else { continue };
            let parts = GIT_PARTS.iter().map(|part| git.join(part));
            // Behind a link, the name `.git` is not there to tell the watcher what these are.
            paths.extend(parts.filter(|part| meta.is_symlink() || layout.root.join(part).symlink_metadata().is_ok()));
            paths.extend(meta.is_file().then(|| git.into()));
        }
        let Protected { targets, links } = Protected::find(&layout, paths);
        let hidden = layout.hidden.iter().filter(|path| path.starts_with(&layout.root));
        let mut absent = Vec::new();
        for path in targets.iter().map(PathBuf::as_path).chain(hidden.map(|path| relative(path, &layout.root))) {
            if disk.metadata(path).is_ok_and(|meta| meta.is_some()) {
                // Moving a folder above would take the mount along and free the name. A repository may move whole.
                let git = path.ancestors().find(|above| above.ends_with(".git"));
                let above = path.ancestors().skip(1).filter(|above| git.is_none_or(|git| above.starts_with(git)));
                fixed.pinned.extend(above.filter(|above| !layout.is_hidden(above)).map(PathBuf::from));
                fixed.read_only.extend((!layout.is_hidden(path)).then(|| path.into()));
            } else if targets.iter().any(|target| target == path) {
                absent.push(path.into());
            }
        }
        let fold = |paths: Vec<PathBuf>| paths.iter().map(|path| folded(path)).collect();
        let (targets, links) = (fold(targets), fold(links));
        (Self { layout, targets, links, absent, new_repositories: BTreeSet::new(), refused: BTreeSet::new() }, fixed)
    }

    /// Whether the command may do this at a resolved path of the workspace.
    pub fn allows(&mut self, path: &Path, act: Act, scope: &Scope) -> bool {
        let name = folded(path);
        let leads_to_target = || self.targets.iter().any(|target| target.starts_with(&name));
        let is_protected = self.targets.iter().any(|target| name.starts_with(target))
            || self.links.contains(&name)
            || matches!(act, Act::Place { .. }) && leads_to_target();
        let is_allowed = !is_protected && (matches!(scope, Scope::Rebuildable(_)) || self.allows_in_git(&name, act));
        if let (true, Act::Place { source: Some(source) }) = (is_allowed, act) {
            let (from, repositories) = (folded(source), &self.new_repositories);
            let moved = repositories.iter().filter_map(|git| Some(name.join(git.strip_prefix(&from).ok()?)));
            self.new_repositories.extend(moved.collect::<Vec<_>>());
        }
        is_allowed || self.refuse(path, false)
    }

    /// Notes that a change to `path` was refused, and gives `refusal` back.
    pub fn refuse<T>(&mut self, path: &Path, refusal: T) -> T {
        self.refused.insert(to_text(path));
        refusal
    }

    /// What the agent is told once the command has ended.
    pub fn finish(mut self) -> Vec<Note> {
        for git in std::mem::take(&mut self.new_repositories) {
            self.clean_config(&git.join("config"));
        }
        let mut disk = Disk::new(&self.layout.root);
        let appeared = self.absent.iter().filter(|path| disk.metadata(path).is_ok_and(|meta| meta.is_some()));
        let appeared: Vec<Text> = appeared.map(|path| to_text(path)).collect();
        let refused: Vec<Text> = self.refused.into_iter().collect();
        let notes = [
            (!refused.is_empty()).then_some(Note::Refused(refused)),
            (!appeared.is_empty()).then_some(Note::Appeared(appeared)),
        ];
        notes.into_iter().flatten().collect()
    }

    /// A command may make a repository, but put nothing in any that names a program or leads git elsewhere.
    fn allows_in_git(&mut self, path: &Path, act: Act) -> bool {
        let Some(git) = path.ancestors().find(|above| above.ends_with(".git")) else { return true };
        let rest = relative(path, git);
        let is_part = GIT_PARTS.iter().any(|part| rest.starts_with(part));
        match act {
            Act::Remove => true,
            Act::MakeFolder if path == git => {
                self.new_repositories.insert(git.into());
                true
            }
            // A `.git` that is a file or a link points to settings elsewhere.
            _ if path == git => matches!(act, Act::Write) && self.layout.root.join(git).is_dir(),
            _ if !is_part => true,
            _ if !self.new_repositories.contains(git) => false,
            Act::Place { source } => rest == Path::new("config") && source.is_some_and(|new| self.is_harmless(new)),
            Act::MakeFolder => rest == Path::new("hooks"),
            Act::Write => {
                let is_sample = rest.starts_with("hooks") && rest.extension() == Some("sample".as_ref());
                is_sample || rest == Path::new("config") || rest == Path::new("hooks")
            }
        }
    }

    fn is_harmless(&self, config: &Path) -> bool {
        let config = self.layout.root.join(config);
        !config.is_symlink()
            && read_small(&config).is_some_and(|bytes| String::from_utf8_lossy(&bytes).lines().all(is_harmless))
    }

    /// Git replaces a config whole, which was checked then. One that was written in place, as by `cp`, is checked now.
    fn clean_config(&mut self, path: &Path) {
        let Some(bytes) = read_small(&self.layout.root.join(path)).filter(|_| !self.is_harmless(path)) else { return };
        let (config, mut is_in_harmless_section) = (String::from_utf8_lossy(&bytes), true);
        let kept = config.lines().filter(|line| {
            if line.trim_start().starts_with('[') {
                is_in_harmless_section = is_harmless(line);
            }
            is_in_harmless_section && is_harmless(line)
        });
        let kept: String = kept.flat_map(|line| [line, "\n"]).collect();
        let (mut disk, temporary) = (Disk::new(&self.layout.root), Temporary::new(&self.layout.store, path));
        let staged = disk.stage(path, temporary, None, |file| file.write_all(kept.as_bytes()));
        if let Err(error) = staged.and_then(|staged| staged.commit()) {
            tracing::warn!(%error, path = %path.display(), "a new repository's config names a program");
        }
        self.refuse(path, ());
    }
}
