//! Which of a sandboxed command's writes need the user's word.
//!
//! Protected paths that exist are mounted read-only, and that is the wall. Nothing can be mounted on a name that does
//! not exist, or on a link, so there the watcher's look is all. Paths here are absolute and resolved.

use super::Walls;
use crate::Note;
use crate::local::git::{Control, Repository, control_in, follow_pointer, worktree_recorded_in};
use crate::local::layout::Layout;
use crate::local::paths::{folded, is_within, relative, resolve};
use crate::local::scope::{Scope, Scopes};
use crate::names::to_text;
use braid_shared::Text;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What a command is about to do at a path.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::local) enum Act {
    /// Create a file, or change its content.
    Write,
    SetMode,
    MakeFolder,
    Remove,
    /// Move it elsewhere, with all that is in it.
    Move,
    /// Give that name to a file that is somewhere else.
    PlaceFile,
    /// Give that name to a folder or a link.
    PlaceTree,
}

/// How an act may go on. The later ones are the graver.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::local) enum Ruling {
    /// The kernel decides.
    Free,
    /// It is harmless, but a mount is in the way.
    Harmless,
    /// It depends on what goes into this file of git's.
    ByContent(Control),
    /// The user decides, for all of this file or folder.
    Ask(PathBuf),
    Never,
}

pub(in crate::local) struct WriteRules {
    layout: Arc<Layout>,
    own: Option<Repository>,
    walls: Walls,
    /// The protected paths and the links to them, each as a pair: in lower case for comparing, and as it is.
    protected: Vec<(PathBuf, PathBuf)>,
    /// The protected paths that did not exist when the command started, and that it has not been let make.
    absent: Vec<PathBuf>,
}

impl WriteRules {
    pub(super) fn new(layout: Arc<Layout>, own: Option<Repository>, walls: Walls) -> Self {
        let (targets, links) = (&walls.protected.targets, &walls.protected.links);
        let protected = targets.iter().chain(links).map(|path| (folded(path), path.clone())).collect();
        let absent = targets.iter().filter(|path| path.symlink_metadata().is_err()).cloned().collect();
        Self { layout, own, walls, protected, absent }
    }

    pub fn rule(&self, path: &Path, act: Act, scopes: &mut Scopes) -> Ruling {
        let is_inside = path.starts_with(&self.layout.root);
        let own = self.own.as_ref();
        if !is_inside && !own.is_some_and(|own| own.folders().any(|folder| path.starts_with(folder))) {
            let top = own.map(|own| &own.top).filter(|top| path.starts_with(top) && !self.layout.is_writable(path));
            return match top {
                Some(_) if self.layout.touches_hidden(path) => Ruling::Never,
                Some(top) => Ruling::Ask(top.clone()),
                None => Ruling::Free,
            };
        }
        let is_whole = matches!(act, Act::Remove | Act::Move | Act::PlaceFile | Act::PlaceTree);
        let is_hidden = if is_whole { self.layout.touches_hidden(path) } else { self.layout.is_closed(path) };
        if is_hidden {
            return Ruling::Never;
        }
        // Husky writes these again at every `npm install`, mostly as they were.
        if act == Act::Write && path.parent().is_some_and(|it| it.ends_with(".husky/_")) && path.is_file() {
            return Ruling::ByContent(Control::Hooks);
        }
        let name = folded(path);
        if let Some((_, protected)) = self.protected.iter().find(|(protected, _)| is_within(&name, protected)) {
            return Ruling::Ask(protected.clone());
        }
        let holds_protected = |must_exist: bool| {
            let mut below = self.protected.iter().filter(|(protected, _)| is_within(protected, &name));
            below.any(|(_, protected)| !must_exist || protected.symlink_metadata().is_ok())
        };
        if act == Act::PlaceTree && holds_protected(false) || act == Act::Move && holds_protected(true) {
            return Ruling::Ask(path.into());
        }
        let in_git = match self.git_folder_of(path, scopes) {
            Some(folder) => self.rule_in_git(&folder, path, act),
            None => Ruling::Free,
        };
        in_git.max(if self.walls.block(path) { Ruling::Harmless } else { Ruling::Free })
    }

    /// Whether a pointer with this content leads to a git folder whose controls are guarded.
    pub fn is_harmless_pointer(&self, file: &Path, content: &[u8], scopes: &mut Scopes) -> bool {
        let mut links = Vec::new();
        let target = file.parent().and_then(|folder| follow_pointer(folder, content));
        let Some(target) = target.and_then(|target| resolve(Path::new("/"), &target, &mut links).ok()) else {
            return false;
        };
        let config = target.join("config");
        let folder = self.git_folder_of(&config, scopes);
        links.is_empty() && folder.is_some_and(|folder| control_in(&folder, &config) == Some((Control::Config, config)))
    }

    /// The repository's git folder that `path` lies in, if that is not in the workspace.
    pub fn outer_git_folder(&self, path: &Path) -> Option<&Path> {
        self.own.as_ref()?.folders().find(|folder| path.starts_with(folder) && !folder.starts_with(self.root()))
    }

    /// Whether the command and Braid see the same at this path, and Braid may write there for it.
    pub fn is_in_project(&self, path: &Path) -> bool {
        let top = self.own.as_ref().map_or(self.root(), |own| &own.top);
        path.starts_with(top) || self.outer_git_folder(path).is_some()
    }

    pub fn root(&self) -> &Path {
        &self.layout.root
    }

    pub fn note_rename(&mut self, from: &Path, to: &Path) {
        self.walls.note_rename(from, to);
    }

    /// Notes that the user has let the command change this path.
    pub fn allow(&mut self, path: &Path) {
        self.absent.retain(|absent| !absent.starts_with(path));
    }

    /// What the agent is told once the command has ended.
    pub fn finish(self) -> Option<Note> {
        let appeared = self.absent.iter().filter(|path| path.symlink_metadata().is_ok());
        let appeared: Vec<Text> = appeared.map(|path| to_text(relative(path, &self.layout.root))).collect();
        (!appeared.is_empty()).then_some(Note::Appeared(appeared))
    }

    /// The git folder, or the `.git` file, that `path` is or lies in. Tools keep their own in folders that can be made
    /// again, and nobody runs git there.
    fn git_folder_of(&self, path: &Path, scopes: &mut Scopes) -> Option<PathBuf> {
        let is_named_so = |above: &&Path| above.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
        let named = path.ancestors().find(is_named_so).filter(|git| git.starts_with(&self.layout.root));
        let found = self.walls.git_folders.iter().find(|folder| path.starts_with(folder));
        let mut is_guarded =
            |git: &&Path| !matches!(scopes.of(relative(git, &self.layout.root), false), Scope::Rebuildable(_));
        named.filter(&mut is_guarded).map(PathBuf::from).or(found.cloned())
    }

    fn rule_in_git(&self, folder: &Path, path: &Path, act: Act) -> Ruling {
        let takes_away = matches!(act, Act::Remove | Act::Move);
        let is_own = |folder: &Path| {
            self.own
                .as_ref()
                .is_some_and(|own| [&own.git, &own.common, &own.top.join(".git")].iter().any(|it| *it == folder))
        };
        let ask = |path: &Path| Ruling::Ask(path.into());
        let Some((control, whole)) = control_in(folder, path) else {
            let holds_git_folders =
                ["modules", "worktrees"].iter().any(|name| folded(relative(path, folder)).starts_with(name));
            return match act {
                Act::Move | Act::Remove if is_own(path) => ask(path),
                // Git forgets a worktree even if it could not delete its folder.
                Act::Remove if worktree_recorded_in(path).is_some_and(|it| !self.is_in_project(&it)) => Ruling::Never,
                Act::PlaceTree if path == folder || holds_git_folders => ask(path),
                Act::Write if path == folder => Ruling::ByContent(Control::Pointer),
                Act::PlaceFile if path == folder => ask(path),
                _ => Ruling::Free,
            };
        };
        let is_sample = path.extension() == Some("sample".as_ref());
        match (control, act) {
            // Taking a program away starts none, but the project's own checks are the user's to turn off.
            _ if takes_away && !whole.parent().is_some_and(is_own) => Ruling::Free,
            (Control::Hooks, Act::MakeFolder) => Ruling::Free,
            (Control::Hooks, Act::Write | Act::SetMode | Act::Remove) if is_sample => Ruling::Free,
            (Control::Config | Control::Pointer, Act::SetMode) => Ruling::Free,
            (Control::Config, Act::PlaceFile) if path == whole => Ruling::ByContent(control),
            (Control::Config | Control::Pointer, Act::Write) if path == whole && path.symlink_metadata().is_err() => {
                Ruling::ByContent(control)
            }
            _ => ask(&whole),
        }
    }
}
