//! A worktree's own repository, which borrows the objects of the user's.
//!
//! Git checks nothing out, so no hook or filter runs, and a crash leaves nothing in the user's repository to clean up.

use super::relocation::portable_target;
use super::{TREE, snapshot};
use crate::local::Local;
use crate::local::disk::{Disk, read_small};
use crate::local::git::{Entry, Repository, git, input, output_of, write_config};
use crate::local::scope::Tree;
use crate::store::{private_folder, remove_all};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The file in a worktree's folder that lists the user's refs as they were at its start.
pub(super) const START_REFS: &str = "refs";

/// A clone renames these or leaves them out, and commands such as `git diff main` need them.
const NAMED_ALIKE: [&str; 3] = ["refs/heads/", "refs/remotes/", "refs/braid/"];

const CONFIG: [(&str, &str); 3] = [
    // Other worktrees come and go, which changes the `ctime` of the files that they share.
    ("core.trustctime", "false"),
    // The repository does not live long enough to need it.
    ("maintenance.auto", "false"),
    // A push would change the user's branches.
    ("remote.origin.pushurl", "/dev/null"),
];

/// A repository that is ready to be copied into worktrees, which is far quicker than a clone for each.
pub(super) struct Template {
    folder: PathBuf,
    made_from: Origin,
}

/// What a template depends on.
#[derive(Default, PartialEq)]
struct Origin {
    head: Vec<u8>,
    refs: Vec<u8>,
    /// The patterns for `info/exclude`.
    excluded: Vec<u8>,
    /// The sources that are links with an absolute target in a worktree.
    absolute_links: HashSet<PathBuf>,
}

impl Template {
    /// Gives the worktree in `folder` its repository.
    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        let tree = folder.join(TREE);
        let (mut from, mut to) = (Disk::new(&self.folder), Disk::new(&tree));
        let all = Tree::of(&from, Path::new(""), |_, _| true);
        all.folders.iter().try_for_each(|(path, _)| fs::create_dir(tree.join(path)))?;
        all.files.iter().try_for_each(|(path, stamp)| snapshot::copy(&mut from, path, stamp.link, &mut to, path))?;
        fs::write(folder.join(START_REFS), &self.made_from.refs)
    }
}

/// A line of an ignore file that matches only this path.
fn pattern(path: &Path) -> Vec<u8> {
    let escaped = path.as_os_str().as_bytes().iter().flat_map(|&byte| match byte {
        b'\n' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', byte],
        _ => vec![byte],
    });
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}

fn absolute_links(root: &Path, sources: &Tree) -> HashSet<PathBuf> {
    let is_absolute = |path: &&PathBuf| {
        root.join(path).read_link().is_ok_and(|target| portable_target(root, path, target).is_absolute())
    };
    sources.files.iter().filter(|(_, stamp)| stamp.link).map(|(path, _)| path).filter(is_absolute).cloned().collect()
}

impl Local {
    fn git_in(&self, folder: &Path, arguments: &[impl AsRef<OsStr>], secrets: &[String]) -> io::Result<Vec<u8>> {
        output_of(git(&self.layout.root, secrets)?.current_dir(folder).args(arguments))
    }

    /// The template for the repository as it is now, in `pool`.
    pub(super) fn template(
        &self,
        earlier: Option<Template>,
        pool: &Path,
        sources: &Tree,
        secrets: &[String],
    ) -> io::Result<Template> {
        let root = &self.layout.root;
        let repository = Repository::at(root).filter(|_| root.join(".git").exists());
        let made_from = match &repository {
            Some(repository) => Origin {
                head: read_small(&repository.git.join("HEAD")).unwrap_or_default(),
                // This fails, harmlessly, in a repository that has no commit yet.
                refs: self.git_in(root, &["show-ref", "--head"], secrets).unwrap_or_default(),
                excluded: read_small(&repository.common.join("info/exclude")).unwrap_or_default(),
                absolute_links: absolute_links(root, sources),
            },
            // The ignore files above the workspace do not come along.
            None => Origin {
                excluded: sources.skipped.iter().flat_map(|path| pattern(path)).collect(),
                ..Origin::default()
            },
        };
        if let Some(earlier) = earlier.filter(|earlier| earlier.made_from == made_from) {
            return Ok(earlier);
        }
        let folder = pool.join("template");
        remove_all(&folder)?;
        private_folder(&folder)?;
        if repository.is_some() {
            let clone = ["clone", "--shared", "--no-checkout", "--template=", "--origin=origin", "--"].map(OsStr::new);
            self.git_in(&folder, &[&clone[..], &[root.as_ref(), ".".as_ref()]].concat(), secrets)?;
            if !made_from.refs.is_empty() {
                // Without any of these the copy still works, with a repository that is less like the user's.
                self.copy_refs(&folder, &made_from.refs, secrets).ok();
                self.git_in(&folder, &["read-tree", "HEAD"], secrets).ok();
                self.hide_from_git(&folder, &made_from.absolute_links, secrets).ok();
            }
        } else {
            self.git_in(&folder, &["init", "--template="], secrets)?;
        }
        // A name that is set for this project only must be on the copy's commits too.
        let identity = self.git_in(root, &["config", "--get-regexp", r"^user\.(name|email)$"], secrets);
        let identity = String::from_utf8_lossy(&identity.unwrap_or_default()).into_owned();
        let own = CONFIG.into_iter().filter(|(key, _)| repository.is_some() || !key.starts_with("remote."));
        let settings = own.chain(identity.lines().filter_map(|line| line.split_once(' ')));
        let settings: Vec<Entry> =
            settings.map(|(key, value)| Entry { key: key.into(), value: value.into() }).collect();
        let mut config = fs::File::options().append(true).open(folder.join(".git/config"))?;
        config.write_all(write_config(&settings).as_bytes())?;
        fs::create_dir_all(folder.join(".git/info"))?;
        fs::write(folder.join(".git/info/exclude"), &made_from.excluded)?;
        Ok(Template { folder, made_from })
    }

    /// Gives the clone in `folder` the branches that `git show-ref` has listed.
    fn copy_refs(&self, folder: &Path, listed: &[u8], secrets: &[String]) -> io::Result<()> {
        let listed = String::from_utf8_lossy(listed);
        let is_wanted = |name: &str| NAMED_ALIKE.iter().any(|kind| name.starts_with(kind)) && !name.ends_with("/HEAD");
        let refs = listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| is_wanted(name));
        let updates = input(refs.map(|(id, name)| format!("update {name} {id}")))?;
        let update = ["-c", "core.logAllRefUpdates=false", "update-ref", "--stdin"];
        output_of(git(&self.layout.root, secrets)?.current_dir(folder).args(update).stdin(updates))?;
        // Each worktree copies the template file by file.
        self.git_in(folder, &["pack-refs", "--all"], secrets).map(drop)
    }

    /// Keeps the targets that Braid gave to links out of `git status`, and so out of the sub-agent's commits.
    fn hide_from_git(&self, folder: &Path, links: &HashSet<PathBuf>, secrets: &[String]) -> io::Result<()> {
        if links.is_empty() {
            return Ok(());
        }
        let tracked = self.tracked_files(folder);
        let mark = ["update-index", "--skip-worktree", "--"].map(Path::new).into_iter();
        let arguments: Vec<&Path> = mark.chain(links.intersection(&tracked).map(PathBuf::as_path)).collect();
        self.git_in(folder, &arguments, secrets).map(drop)
    }

    /// The files of a folder that git tracks, which it does even where they are ignored.
    pub(in crate::local) fn tracked_files(&self, folder: &Path) -> HashSet<PathBuf> {
        let listed = self.git_in(folder, &["ls-files", "-z"], &[]).unwrap_or_default();
        listed.split(|byte| *byte == 0).map(|path| OsStr::from_bytes(path).into()).collect()
    }
}
