//! The places that make up a workspace, and where agents may go.

use super::LocalOptions;
use super::git::Repository;
use super::paths::{folded, is_within, real, relative, resolve};
use crate::store::hash;
use crate::{Error, SandboxOptions};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

/// Where a sandboxed command and the file tools find the session's scratch folder.
pub(crate) const SCRATCH: &str = "/tmp";

/// Where common tools keep credentials, below the home folder.
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .npmrc .pypirc .pgpass \
    .my.cnf .vault-token .password-store .Xauthority .bash_history .zsh_history .terraform.d/credentials.tfrc.json \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties \
    .config/gh .config/glab-cli .config/gcloud .config/git/credentials .config/op .config/rclone .config/sops \
    .config/containers/auth.json .config/google-chrome .config/chromium .mozilla .local/share/keyrings \
    .cache/huggingface/token .claude.json .claude/.credentials.json .codex/auth.json Library/Keychains";

/// Where people keep their own files, beside the home folder itself.
const USERS_FOLDERS: [&str; 4] = ["/home", "/root", "/mnt", "/media"];

/// The folder that holds a project mostly holds other projects, unless it is one of these, or lies in one of the next.
const SYSTEM_FOLDERS: [&str; 4] = ["/", "/opt", "/var", "/var/lib"];
const SYSTEM_TREES: [&str; 7] = ["/usr", "/etc", "/nix", "/snap", "/dev", "/run", SCRATCH];

/// Every path is absolute and free of links, except those in `protected`.
#[derive(Clone)]
pub(crate) struct Layout {
    pub root: PathBuf,
    /// The session's own folder.
    pub store: PathBuf,
    pub readable: PathBuf,
    /// The project's package caches.
    pub caches: PathBuf,
    /// Braid's data and config.
    pub own: Vec<PathBuf>,
    /// Those, the store, the user's credentials, and what the config hides. No approval opens them.
    pub hidden: Vec<PathBuf>,
    /// The folders with the user's other files, which are closed apart from toolchains and what is in `opened`.
    pub private: Vec<PathBuf>,
    /// What the config or the user lets agents read outside the workspace.
    pub opened: Vec<PathBuf>,
    /// What the config lets commands change there.
    pub writable: Vec<PathBuf>,
    pub protected: Vec<PathBuf>,
    /// For a worktree, the workspaces that it was copied from.
    pub origins: Vec<PathBuf>,
    pub sandbox: SandboxOptions,
    is_container: bool,
    home: Option<PathBuf>,
    /// Those of `hidden` that are inside the root, relative to it.
    hidden_inside: Vec<PathBuf>,
}

/// Where a path leads that is absolute, below `~`, or relative to `root`.
fn follow(root: &Path, given: &Path) -> io::Result<PathBuf> {
    let start = match (given.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => given.to_owned(),
    };
    resolve(root, relative(&start, root), &mut Vec::new())
}

fn lies_in(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

impl Layout {
    pub fn new(options: &LocalOptions) -> Result<Self, Error> {
        let refuse = |reason: String| Error::Root { path: options.root.clone(), reason };
        let root = options.root.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::RootGone(options.root.clone()),
            _ => refuse(error.to_string()),
        })?;
        if !root.is_dir() {
            return Err(refuse("it is not a folder".into()));
        }
        let store = real(options.blobs.dir()).unwrap_or_else(|| options.blobs.dir().into());
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        let configured =
            |paths: &[PathBuf]| paths.iter().filter_map(|path| follow(&root, path).ok()).collect::<Vec<_>>();
        let writable = configured(&options.sandbox.write);
        let opened = [configured(&options.sandbox.read), writable.clone()].concat();
        let credentials = home.iter().flat_map(|home| {
            CREDENTIALS.split(' ').filter_map(|name| resolve(home, name.as_ref(), &mut Vec::new()).ok())
        });
        let caches = options.sandbox.caches.as_deref().and_then(real);
        let own: Vec<PathBuf> = options.hidden.iter().filter_map(|path| real(path)).chain(caches.clone()).collect();
        let hidden = credentials.filter(|path| !opened.contains(path)).chain(configured(&options.sandbox.hide));
        let hidden: Vec<PathBuf> = hidden.chain(own.clone()).chain([store.clone()]).collect();
        if hidden.contains(&root) {
            return Err(refuse("it is hidden, or holds Braid's own data or credentials".into()));
        }
        let project_name = options.project.clone().unwrap_or_else(|| hash(root.as_os_str().as_bytes())).to_string();
        let mut layout = Self {
            root,
            readable: store.join("readable"),
            caches: caches.map_or_else(|| store.join("caches"), |all| all.join(project_name)),
            opened: opened.into_iter().filter(|path| !lies_in(path, &own)).collect(),
            writable: writable.into_iter().filter(|path| !lies_in(path, &own)).collect(),
            store,
            own,
            hidden,
            private: Vec::new(),
            protected: options.protected.clone(),
            origins: Vec::new(),
            sandbox: options.sandbox.clone(),
            is_container: options.is_container,
            home,
            hidden_inside: Vec::new(),
        };
        layout.private = layout.private_folders();
        Ok(layout.with_hidden_inside())
    }

    fn private_folders(&self) -> Vec<PathBuf> {
        let is_systems = |folder: &Path| {
            SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it))
                || SYSTEM_TREES.iter().any(|it| folder.starts_with(it))
        };
        let top = Repository::of(self).map_or_else(|| self.root.clone(), |repository| repository.top);
        let beside = top.parent().filter(|parent| !is_systems(parent)).map(PathBuf::from);
        // A service's home can be a folder such as `/` or `/usr/sbin`.
        let home = self
            .home
            .clone()
            .filter(|home| !is_systems(home) || home.parent().is_some_and(|it| it.starts_with(SCRATCH)));
        let all =
            USERS_FOLDERS.iter().filter_map(|folder| Path::new(folder).canonicalize().ok()).chain(home).chain(beside);
        let mut all: Vec<PathBuf> = all.filter(|folder| !folder.starts_with(&self.root)).collect();
        all.sort();
        all.dedup_by(|later, earlier| later.starts_with(earlier));
        all
    }

    /// Fails if the folder is no longer there, since every other error would then mislead.
    pub fn check_root(&self) -> Result<(), Error> {
        if self.root.is_dir() { Ok(()) } else { Err(Error::RootGone(self.root.clone())) }
    }

    /// The layout of a copy of this workspace.
    pub fn copied_to(&self, root: PathBuf) -> Self {
        let origins = self.origins.iter().chain([&self.root]).cloned().collect();
        let protected = self.protected.iter().map(|path| relative(path, &self.root).into()).collect();
        Self { root, origins, protected, ..self.clone() }.with_hidden_inside()
    }

    /// The same with more that agents may read.
    pub fn showing(&self, more: Vec<PathBuf>) -> Self {
        // A link that has taken the name of a folder since that was allowed must not open another.
        let more = more.into_iter().filter(|path| real(path).as_ref() == Some(path) && !self.is_closed(path));
        Self { opened: self.opened.iter().cloned().chain(more).collect(), ..self.clone() }
    }

    fn with_hidden_inside(mut self) -> Self {
        let inside = self.hidden.iter().filter_map(|path| path.strip_prefix(&self.root).ok());
        self.hidden_inside = inside.map(PathBuf::from).collect();
        self
    }

    /// The folder that the user chose, of which this may be a copy.
    pub fn project(&self) -> &Path {
        self.origins.first().unwrap_or(&self.root)
    }

    /// The folder behind [`SCRATCH`].
    pub fn scratch(&self) -> PathBuf {
        if self.is_container { SCRATCH.into() } else { self.store.join("tmp") }
    }

    /// Whether a [located](Self::locate) path is closed to agents.
    pub fn is_hidden(&self, path: &Path) -> bool {
        if path.is_absolute() {
            return !path.starts_with(&self.readable) && !self.is_scratch(path) && self.is_closed(path);
        }
        self.hidden_inside.iter().any(|hidden| {
            path.starts_with(hidden) || cfg!(target_os = "macos") && folded(path).starts_with(folded(hidden))
        })
    }

    /// The same for a real path. The workspace is open even where it lies in a hidden folder, as a worktree does.
    pub fn is_closed(&self, path: &Path) -> bool {
        match path.strip_prefix(&self.root) {
            Ok(inside) => self.is_hidden(inside),
            Err(_) => {
                let is_opened =
                    |hidden: &Path| self.opened.iter().any(|it| it.starts_with(hidden) && path.starts_with(it));
                self.hidden.iter().any(|hidden| path.starts_with(hidden) && !is_opened(hidden))
            }
        }
    }

    /// Whether a real path is hidden, or holds something that is.
    pub fn touches_hidden(&self, path: &Path) -> bool {
        self.is_closed(path) || self.hidden.iter().any(|hidden| is_within(hidden, path) && hidden.exists())
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        lies_in(path, &self.writable)
    }

    /// Whether the config or the user has opened exactly this file.
    pub fn is_opened_by_name(&self, path: &Path) -> bool {
        !self.opened.is_empty() && real(path).is_some_and(|real| self.opened.contains(&real))
    }

    /// Whether a folder is or holds one where people keep all their files.
    pub fn holds_users_files(&self, folder: &Path) -> bool {
        let all = USERS_FOLDERS.iter().chain([&SCRATCH]).map(Path::new).chain(self.home.as_deref());
        all.into_iter().any(|users| users.starts_with(folder))
    }

    /// Whether showing a path would show all of a private folder.
    pub fn holds_private(&self, path: &Path) -> bool {
        real(path).is_some_and(|it| {
            self.holds_users_files(&it) || self.private.iter().any(|private| private.starts_with(&it))
        })
    }

    /// See [`Environment::folder_to_open`](crate::Environment::folder_to_open).
    pub fn folder_to_open(&self, given: &Path) -> Option<PathBuf> {
        let real = follow(&self.root, given).ok().filter(|real| real.exists())?;
        if self.locate(given).is_ok() || self.is_closed(&real) || !lies_in(&real, &self.private) {
            return None;
        }
        let folder = real.parent().filter(|parent| !real.is_dir() && !self.holds_private(parent));
        Some(folder.map_or_else(|| real.clone(), PathBuf::from))
    }

    /// See [`Located::path`](crate::Located::path).
    pub fn locate(&self, given: &Path) -> Result<PathBuf, Error> {
        self.check_root()?;
        let real = follow(&self.root, given).map_err(Error::at(given))?;
        let outside = || Error::Outside { path: given.into(), root: self.root.clone() };
        if real.starts_with(&self.readable) {
            return Ok(real);
        } else if let Ok(path) = real.strip_prefix(&self.root) {
            return if self.is_hidden(path) { Err(Error::Hidden(given.into())) } else { Ok(path.into()) };
        }
        // A brief often names files by their place in the workspace that a worktree was copied from.
        if let Some(copied) = self.origins.iter().rev().find_map(|origin| real.strip_prefix(origin).ok()) {
            let copied = resolve(&self.root, copied, &mut Vec::new()).map_err(Error::at(given))?;
            return Ok(copied.strip_prefix(&self.root).map_err(|_| outside())?.into());
        }
        // Commands can read the rest of the repository, so file tools may too.
        let is_in_repository = || Repository::of(self).is_some_and(|repository| real.starts_with(repository.top));
        match lies_in(&real, &self.opened) || is_in_repository() {
            true if self.is_closed(&real) => Err(Error::Hidden(given.into())),
            true => Ok(real),
            false if given.starts_with(SCRATCH) && self.is_scratch(&real) => Ok(real),
            false => Err(outside()),
        }
    }

    /// Whether a real path stands for one in the session's scratch folder. `/tmp/x` does, unless only the machine's
    /// `/tmp` has an `x`, or the workspace lies there.
    pub fn is_scratch(&self, path: &Path) -> bool {
        let Some(top) = path.strip_prefix(SCRATCH).ok().map(|rest| rest.iter().next().unwrap_or_default()) else {
            return false;
        };
        if self.is_container {
            return true;
        }
        let (theirs, ours) = (Path::new(SCRATCH).join(top), self.scratch().join(top));
        let is_mounted_on = || {
            [&self.root, &self.store]
                .into_iter()
                .chain(&self.opened)
                .chain(&self.private)
                .any(|it| it.starts_with(&theirs))
        };
        let is_sessions = ours.symlink_metadata().is_ok() || theirs.symlink_metadata().is_err();
        super::sandbox_problem().is_none() && (top.is_empty() || is_sessions && !is_mounted_on())
    }

    /// The root that a located path is below, and the rest of it.
    pub fn split<'a>(&self, located: &'a Path) -> (PathBuf, &'a Path) {
        if located.is_relative() {
            (self.root.clone(), located)
        } else if self.is_scratch(located) {
            (self.scratch(), relative(located, SCRATCH.as_ref()))
        } else {
            ("/".into(), relative(located, "/".as_ref()))
        }
    }
}
