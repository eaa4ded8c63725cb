//! Where a path really leads, and whether agents may go there.

use super::LocalOptions;
use crate::Error;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

/// Where common tools keep credentials, below the home folder.
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .npmrc .pypirc .pgpass \
    .my.cnf .vault-token .password-store .Xauthority .bash_history .zsh_history .terraform.d/credentials.tfrc.json \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties \
    .config/gh .config/glab-cli .config/gcloud .config/git/credentials .config/op .config/rclone .config/sops \
    .config/containers/auth.json .config/google-chrome .config/chromium .mozilla .local/share/keyrings \
    .cache/huggingface/token .claude.json .claude/.credentials.json .codex/auth.json Library/Keychains";

/// The places that make up a workspace. Every path is absolute and free of links, except those in `protected`.
#[derive(Clone)]
pub(crate) struct Layout {
    pub root: PathBuf,
    /// The session's own folder.
    pub store: PathBuf,
    pub readable: PathBuf,
    /// Braid's data and config.
    pub own: Vec<PathBuf>,
    /// Those, the store and the user's credentials.
    pub hidden: Vec<PathBuf>,
    pub protected: Vec<PathBuf>,
    /// For a worktree, the workspaces that it was copied from.
    pub origins: Vec<PathBuf>,
    /// Those of `hidden` that are inside the root, relative to it.
    hidden_inside: Vec<PathBuf>,
}

/// `path` without `base`, if it starts with that.
pub(crate) fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    path.strip_prefix(base).unwrap_or(path)
}

/// Follows `path` from `base` as the kernel would, except that its end need not exist. Notes each link on the way.
pub(crate) fn resolve(base: &Path, path: &Path, links: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    resolve_with(base, path, links, &|path| fs::read_link(path).ok())
}

/// The same in a view of the file system where `link_at` gives the target of each link.
pub(crate) fn resolve_with(
    base: &Path,
    path: &Path,
    links: &mut Vec<PathBuf>,
    link_at: &dyn Fn(&Path) -> Option<PathBuf>,
) -> io::Result<PathBuf> {
    let mut real = base.to_owned();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::RootDir | Component::Prefix(_) => real.push(part),
            Component::Normal(name) => {
                real.push(name);
                if let Some(target) = link_at(&real) {
                    if links.len() >= 40 {
                        return Err(rustix::io::Errno::LOOP.into());
                    }
                    links.push(real.clone());
                    real.pop();
                    real = resolve_with(&real, &target, links, link_at)?;
                }
            }
        }
    }
    Ok(real)
}

/// A path as a file system that ignores letter case compares it.
pub(crate) fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

fn real(path: &Path) -> Option<PathBuf> {
    resolve(Path::new("/"), &std::path::absolute(path).ok()?, &mut Vec::new()).ok()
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
        let credentials = home.iter().flat_map(|home| {
            CREDENTIALS.split(' ').filter_map(|name| resolve(home, name.as_ref(), &mut Vec::new()).ok())
        });
        let own: Vec<PathBuf> = options.hidden.iter().filter_map(|path| real(path)).collect();
        let hidden: Vec<PathBuf> = credentials.chain(own.clone()).chain([store.clone()]).collect();
        if hidden.contains(&root) {
            return Err(refuse("it holds Braid's own data or credentials".into()));
        }
        let layout = Self {
            root,
            readable: store.join("readable"),
            store,
            own,
            hidden,
            protected: options.protected.clone(),
            origins: Vec::new(),
            hidden_inside: Vec::new(),
        };
        Ok(layout.with_hidden_inside())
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

    fn with_hidden_inside(mut self) -> Self {
        let inside = self.hidden.iter().filter_map(|path| path.strip_prefix(&self.root).ok());
        self.hidden_inside = inside.map(PathBuf::from).collect();
        self
    }

    /// What a sandboxed command sees as `/tmp`.
    pub fn scratch(&self) -> PathBuf {
        self.store.join("tmp")
    }

    /// Whether a path relative to the root is closed to agents.
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.hidden_inside.iter().any(|hidden| {
            path.starts_with(hidden) || cfg!(target_os = "macos") && folded(path).starts_with(folded(hidden))
        })
    }

    /// See [`Located::path`](crate::Located::path).
    pub fn locate(&self, given: &Path) -> Result<PathBuf, Error> {
        self.check_root()?;
        let start = match (given.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => given.to_owned(),
        };
        let real = resolve(&self.root, relative(&start, &self.root), &mut Vec::new()).map_err(Error::at(given))?;
        if real.starts_with(&self.readable) {
            return Ok(real);
        }
        match real.strip_prefix(&self.root) {
            Ok(path) if self.is_hidden(path) => Err(Error::Hidden(given.into())),
            Ok(path) => Ok(path.into()),
            Err(_) => {
                let outside = || Error::Outside { path: given.into(), root: self.root.clone() };
                // A brief often names files by their place in the workspace that a worktree was copied from.
                let copied = self.origins.iter().rev().find_map(|origin| real.strip_prefix(origin).ok());
                let copied = resolve(&self.root, copied.ok_or_else(outside)?, &mut Vec::new());
                Ok(copied.map_err(Error::at(given))?.strip_prefix(&self.root).map_err(|_| outside())?.into())
            }
        }
    }

    /// The root that a located path is below, and the rest of it.
    pub fn split<'a>(&'a self, located: &'a Path) -> (&'a Path, &'a Path) {
        located.strip_prefix(&self.readable).map_or((&self.root, located), |rest| (&self.readable, rest))
    }
}
