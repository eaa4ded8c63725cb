//! A project's own package caches, which its commands find where the user's would be.
//!
//! Where the user has a cache of downloads, an overlay lets commands start from it. Their writes go to the project's
//! layer and never to the user's. A layer may be mounted only once, so the sessions of a project share the mounts,
//! and a second process does without.

use super::mounting::c_string;
use super::mounts::Mount;
use super::namespaces::{Namespace, Overlay};
use super::places::expand_all;
use crate::store::{hash, private_file, private_folder, remove_all, unlock};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

/// Folders that tools write to, and that start empty.
const PRIVATE: &str = "$XDG_CACHE_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME $CARGO_HOME $CARGO_TARGET_DIR \
    $npm_config_cache $NPM_CONFIG_CACHE ~/.yarn ~/.bun/install/cache $GOPATH/pkg $GOCACHE $GRADLE_USER_HOME ~/.m2 \
    ~/.nuget";

/// Caches that hold only downloads.
const SHARED: &str = "$CARGO_HOME/registry $CARGO_HOME/git $npm_config_cache/_cacache $PNPM_HOME/store \
    $PIP_CACHE_DIR $UV_CACHE_DIR $GOMODCACHE $PRE_COMMIT_HOME $YARN_CACHE_FOLDER $GRADLE_USER_HOME/wrapper \
    ~/.m2/repository $XDG_CACHE_HOME/yarn $XDG_CACHE_HOME/node $XDG_CACHE_HOME/pnpm $XDG_CACHE_HOME/pypoetry \
    $XDG_CACHE_HOME/ms-playwright $XDG_CACHE_HOME/puppeteer $XDG_CACHE_HOME/Cypress";

/// The caches that this process has open, by their folder.
static OPEN: Mutex<BTreeMap<PathBuf, Weak<Caches>>> = Mutex::new(BTreeMap::new());

pub(super) struct Caches {
    /// By the path that tools use.
    mounts: BTreeMap<PathBuf, Mount>,
    /// Where the overlays are mounted, and the lock that keeps other processes from mounting them too.
    overlays: Option<(Namespace, File)>,
}

impl Caches {
    /// The caches that are kept in `folder`. `named` are further ones that the user's settings name.
    pub fn open(folder: &Path, named: &[PathBuf], user: &Namespace) -> io::Result<Arc<Self>> {
        let mut open = OPEN.lock();
        open.retain(|_, caches| caches.strong_count() > 0);
        if let Some(caches) = open.get(folder).and_then(Weak::upgrade) {
            return Ok(caches);
        }
        let caches = Arc::new(Self::new(folder, named, user)?);
        open.insert(folder.into(), Arc::downgrade(&caches));
        Ok(caches)
    }

    fn new(folder: &Path, named: &[PathBuf], user: &Namespace) -> io::Result<Self> {
        let own = |path: &Path| folder.join(&*hash(path.as_os_str().as_bytes()).to_string());
        let mut mounts = BTreeMap::new();
        for path in expand_all(PRIVATE).chain(expand_all(SHARED)).chain(named.iter().cloned()) {
            if !path.ancestors().any(|above| mounts.contains_key(above)) {
                let source = own(&path).join("files");
                private_folder(&source)?;
                mounts.insert(path, Mount::Own { source, writable: true });
            }
        }
        let users = expand_all(SHARED).filter_map(|path| Some((path.canonicalize().ok()?, path)));
        let layers: Vec<_> = users.map(|(real, path)| Layer { folder: own(&path), real, path }).collect();
        let mut overlays = None;
        if !layers.is_empty() {
            match mount_layers(folder, &layers, user) {
                Ok(mounted) => {
                    overlays = Some(mounted);
                    mounts.extend(layers.into_iter().map(Layer::into_mount));
                }
                Err(error) => tracing::info!(%error, "the project's caches do not start from the user's"),
            }
        }
        Ok(Self { mounts, overlays })
    }

    pub fn mounts(&self) -> impl Iterator<Item = (&PathBuf, &Mount)> {
        self.mounts.iter()
    }

    /// The mount namespace that a command must start from.
    pub fn namespace(&self) -> Option<Namespace> {
        self.overlays.as_ref().map(|(namespace, _)| namespace.clone())
    }
}

/// The project's layer over one of the user's caches.
struct Layer {
    path: PathBuf,
    real: PathBuf,
    folder: PathBuf,
}

impl Layer {
    fn prepare(&self) -> io::Result<Overlay> {
        let [upper, work, merged] = ["upper", "work", "merged"].map(|name| self.folder.join(name));
        // `volatile` spares every session's end a sync of the whole disk, and leaves a mark here that must be cleared.
        remove_all(&work)?;
        [&upper, &work, &merged].into_iter().try_for_each(|folder| private_folder(folder))?;
        let escape = |path: &Path| path.to_string_lossy().replace('\\', r"\\").replace(',', r"\,").replace(':', r"\:");
        let [lower, upper, work] = [&self.real, &upper, &work].map(|path| escape(path));
        let options = format!("userxattr,volatile,lowerdir={lower},upperdir={upper},workdir={work}");
        Ok(Overlay { target: c_string(merged), options: c_string(options) })
    }

    /// Mounting makes folders and a mark that grant no rights, which would keep the user from copying or deleting them.
    fn open_to_user(&self) -> io::Result<()> {
        let work = self.folder.join("work");
        unlock(&work)?;
        let mark = work.join("work/incompat/volatile/dirty");
        if mark.is_file() { fs::set_permissions(mark, Permissions::from_mode(0o600)) } else { Ok(()) }
    }

    fn into_mount(self) -> (PathBuf, Mount) {
        (self.path, Mount::Layered { real: self.real, merged: self.folder.join("merged") })
    }
}

fn mount_layers(folder: &Path, layers: &[Layer], user: &Namespace) -> io::Result<(Namespace, File)> {
    let lock = private_file(&folder.join("lock"))?;
    lock.try_lock()?;
    let overlays = layers.iter().map(Layer::prepare).collect::<io::Result<_>>()?;
    let namespace = user.new_mounts(overlays)?;
    layers.iter().try_for_each(Layer::open_to_user)?;
    Ok((namespace, lock))
}
