//! What a command sees inside bubblewrap.

use super::program;
use crate::Sandbox;
use crate::local::layout::Layout;
use crate::store::private_folder;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io, process};

// Without `--cap-drop`, a command that root starts could undo the mounts.
const ISOLATION: &str = "--unshare-all --new-session --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";

/// Where a system keeps its sockets and other programs' scratch files.
const HOST_FOLDERS: [&str; 3] = ["/run", "/var/run", "/var/tmp"];

/// Where NixOS keeps its programs, inside one of those.
const NIXOS: [&str; 2] = ["/run/current-system", "/run/opengl-driver"];

/// Why commands cannot be sandboxed on this machine, if they cannot. The first call tries it, in a few milliseconds.
pub fn sandbox_problem() -> Option<&'static str> {
    static PROBLEM: LazyLock<Option<String>> = LazyLock::new(|| probe().err());
    PROBLEM.as_deref()
}

fn probe() -> Result<(), String> {
    if !cfg!(target_os = "linux") {
        return Err("The sandbox needs Linux.".into());
    }
    let bwrap = bwrap(&env::current_dir().unwrap_or_default()).map_err(|error| error.to_string())?;
    let tried =
        process::Command::new(bwrap).args(ISOLATION.split(' ')).args(["/bin/sh", "-c", ":"]).env_clear().output();
    let complaint = match tried {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("Bubblewrap does not work here ({complaint}). Allow unprivileged user namespaces, then restart Braid."))
}

pub(super) fn bwrap(root: &Path) -> io::Result<PathBuf> {
    program("bwrap", root)
        .ok_or_else(|| io::Error::other("Bubblewrap is not installed. Install it, then restart Braid."))
}

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    Writable,
    ReadOnly,
    /// An empty folder or an unreadable file in its place.
    Hidden,
    /// The session's own `/tmp`.
    Scratch,
}

/// Paths sort after the folders that hold them, which is the order to mount them in.
struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    /// The mount that `path` would otherwise be seen through.
    fn above(&self, path: &Path) -> Mount {
        path.ancestors().skip(1).find_map(|above| self.0.get(above)).copied().unwrap_or(Mount::ReadOnly)
    }

    fn shows(&self, path: &Path) -> bool {
        matches!(self.above(path), Mount::Writable | Mount::ReadOnly)
    }
}

/// The paths in the workspace that a command must not change, and the folders that it must not move.
#[derive(Default)]
pub(super) struct Fixed {
    pub read_only: Vec<PathBuf>,
    pub pinned: Vec<PathBuf>,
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

/// Makes the folders that are mounted, and any of Braid's own that would otherwise appear in the workspace unhidden.
pub(super) fn make_folders(layout: &Layout) -> io::Result<()> {
    let missing = layout.own.iter().filter(|path| path.starts_with(&layout.root) && !path.exists());
    let missing = missing.filter(|path| !layout.protected.contains(path));
    [&layout.scratch(), &layout.readable].into_iter().chain(missing).try_for_each(|path| private_folder(path))
}

fn existing(paths: &[&str]) -> impl Iterator<Item = PathBuf> {
    paths.iter().filter_map(|path| fs::canonicalize(path).ok())
}

fn mounts(layout: &Layout, sandbox: Sandbox, fixed: &Fixed) -> Mounts {
    let root = &layout.root;
    let mut mounts = Mounts(existing(&HOST_FOLDERS).map(|path| (path, Mount::Hidden)).collect());
    mounts.0.insert("/tmp".into(), Mount::Scratch);
    // A home folder below /tmp would vanish with it, and take git's settings along.
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let home = home.filter(|home| mounts.above(home) == Mount::Scratch && !home.starts_with(root));
    mounts.0.extend(
        home.filter(|home| !layout.hidden.iter().any(|hidden| home.starts_with(hidden)))
            .map(|home| (home, Mount::ReadOnly)),
    );
    mounts.0.extend(layout.origins.iter().chain([&layout.readable]).map(|path| (path.clone(), Mount::ReadOnly)));
    mounts.0.insert(root.clone(), if sandbox.writable { Mount::Writable } else { Mount::ReadOnly });

    // Each of these only narrows what the mount above it allows. Where a path is listed twice, the later one wins.
    let pinned = fixed.pinned.iter().map(|path| (root.join(path), Mount::Writable));
    let read_only = fixed.read_only.iter().map(|path| (root.join(path), Mount::ReadOnly));
    let hidden = layout.hidden.iter().filter(|path| path.exists()).cloned().chain(host_sockets());
    let hidden = hidden.filter(|path| !path.starts_with("/dev")).map(|path| (path, Mount::Hidden));
    for (path, mount) in pinned.chain(read_only).chain(hidden).collect::<BTreeMap<_, _>>() {
        if mounts.above(&path) == Mount::Writable || mount == Mount::Hidden && mounts.shows(&path) {
            mounts.0.insert(path, mount);
        }
    }
    let system = NIXOS.iter().map(PathBuf::from).filter(|path| path.exists());
    let needed: Vec<PathBuf> =
        existing(&["/etc/resolv.conf"]).chain(system).filter(|path| !mounts.shows(path)).collect();
    mounts.0.extend(needed.into_iter().map(|path| (path, Mount::ReadOnly)));

    // A command could swap a folder of its own /tmp for a link, so nothing is mounted below one.
    let in_scratch = mounts.0.keys().filter(|path| mounts.above(path) == Mount::Scratch);
    for top in in_scratch.map(|path| path.iter().take(3).collect()).collect::<Vec<PathBuf>>() {
        mounts.0.entry(top).or_insert(Mount::Hidden);
    }
    mounts
}

/// The start of a command line that runs what follows it in the sandbox.
pub(super) fn arguments(layout: &Layout, sandbox: Sandbox, fixed: &Fixed) -> io::Result<Vec<OsString>> {
    let (root, mounts) = (&layout.root, mounts(layout, sandbox, fixed));
    let mut line: Vec<OsString> = vec![bwrap(root)?.into()];
    line.extend(ISOLATION.split(' ').chain(sandbox.network.then_some("--share-net")).map(OsString::from));
    let mut add =
        |option: &str, paths: &[&Path]| line.extend([option.into()].into_iter().chain(paths.iter().map(Into::into)));
    let mut emptied = Vec::new();
    for (path, mount) in &mounts.0 {
        match mount {
            Mount::Writable => add("--bind", &[path, path]),
            Mount::ReadOnly => add("--ro-bind", &[path, path]),
            Mount::Scratch => add("--bind", &[&layout.scratch(), path]),
            Mount::Hidden if path.is_dir() => {
                add("--tmpfs", &[path]);
                emptied.push(path);
            }
            Mount::Hidden => add("--ro-bind", &["/dev/null".as_ref(), path]),
        }
    }
    emptied.into_iter().for_each(|path| add("--remount-ro", &[path]));
    add("--chdir", &[root]);
    add("--", &[]);
    Ok(line)
}
