//! Giving a worker the latest commits of a worktree's repository, and taking back those that are made there.
//!
//! The worker makes most objects from the files that it has already, and is sent only the rest. All calls block.

use crate::holds_secret;
use crate::local::Local;
use crate::local::git::{git, input, output_of};
use crate::names::{to_path, to_text};
use braid_shared::Text;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// How much history a worker gets: this many commits, without earlier versions of large files.
const DEPTH: &str = "--max-count=20";
const SMALL_BLOBS: &str = "--filter=blob:limit=10m";

const SHA256_LENGTH: usize = 64;
const MAX_REFS: usize = 10_000;

/// Where a repository's branches and tags are.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refs {
    /// The full name of the current branch, if there is one.
    branch: Option<String>,
    /// By full name, and under `HEAD`.
    ids: BTreeMap<String, String>,
}

/// What a worker makes its repository from.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Seed {
    pub refs: Refs,
    /// The commits whose parents it does not get.
    shallow: Vec<String>,
    objects: Vec<String>,
    /// Those of them that lie at the path of a file that it does not get.
    #[serde(skip)]
    private: HashSet<String>,
    /// The tracked files that it does not get, or gets as another link. Git must not take them for changed.
    unlike: Vec<Text>,
    /// The user's name and address, as keys and values.
    identity: Vec<(String, String)>,
    excluded: String,
}

fn lines(git: &mut Command) -> io::Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&output_of(git)?).lines().map(String::from).collect())
}

fn pairs(lines: Vec<String>) -> Vec<(String, String)> {
    lines.iter().filter_map(|line| line.split_once(' ')).map(|(a, b)| (a.into(), b.into())).collect()
}

fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Git checks the rest of a name. This keeps one from being read as more than a name.
fn is_branch_or_tag(name: &str) -> bool {
    ["refs/heads/", "refs/tags/"].iter().any(|start| name.starts_with(start))
        && !name.contains(|c: char| c.is_ascii_control() || c == ' ')
}

impl Local {
    fn own_git(&self, arguments: &[&str]) -> io::Result<Command> {
        let root = &self.layout.root;
        let mut git = git(root, &[])?;
        git.current_dir(root).env("GIT_DIR", root.join(".git")).args(arguments).stdin(Stdio::null());
        Ok(git)
    }

    pub(crate) fn has_git(&self) -> bool {
        self.own_git(&[]).is_ok()
    }

    fn refs(&self) -> io::Result<Refs> {
        // The first fails without a branch, and the second without a commit.
        let branch = lines(&mut self.own_git(&["symbolic-ref", "-q", "HEAD"])?).unwrap_or_default().pop();
        let listed = lines(&mut self.own_git(&["show-ref", "--head", "--heads", "--tags"])?).unwrap_or_default();
        Ok(Refs { branch, ids: pairs(listed).into_iter().map(|(id, name)| (name, id)).collect() })
    }

    /// Describes this worktree's repository for a worker that `has` some of its files.
    pub(crate) fn seed(&self, has: impl Fn(&Text) -> bool) -> io::Result<Seed> {
        let mut refs = self.refs()?;
        refs.ids.retain(|name, _| name == "HEAD" || Some(name) == refs.branch.as_ref());
        let identity = lines(&mut self.own_git(&["config", "--get-regexp", r"^user\.(name|email)$"])?);
        let excluded = fs::read_to_string(self.layout.root.join(".git/info/exclude")).unwrap_or_default();
        let mut seed = Seed { refs, identity: pairs(identity.unwrap_or_default()), excluded, ..Seed::default() };
        if seed.refs.ids.is_empty() {
            return Ok(seed);
        }
        let commits = lines(&mut self.own_git(&["rev-list", "--parents", DEPTH, "HEAD"])?)?;
        let ids: HashSet<&str> = commits.iter().filter_map(|line| line.split(' ').next()).collect();
        // A repository may itself be shallow, and git then lists a commit without the parents that it names.
        let is_cut = |line: &&String| !line.contains(' ') || line.split(' ').any(|id| !ids.contains(id));
        seed.shallow = commits.iter().filter(is_cut).filter_map(|line| Some(line.split(' ').next()?.into())).collect();

        let is_withheld = |path: &Path| {
            let is_file = || self.layout.root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
            !has(&to_text(path)) && (self.stays_home(path) || is_file())
        };
        let list = ["rev-list", "--objects", "--missing=allow-any", SMALL_BLOBS, DEPTH, "HEAD"];
        for line in output_of(&mut self.own_git(&list)?)?.split(|byte| *byte == b'\n').filter(|it| !it.is_empty()) {
            let mut parts = line.splitn(2, |byte| *byte == b' ');
            let id = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
            if parts.next().is_some_and(|path| is_withheld(OsStr::from_bytes(path).as_ref())) {
                seed.private.insert(id.clone());
            }
            seed.objects.push(id);
        }
        let is_absolute_link = |path: &Path| self.layout.root.join(path).read_link().is_ok_and(|it| it.is_absolute());
        let tracked = self.tracked_files(&self.layout.root).into_iter();
        seed.unlike = tracked.filter(|it| is_withheld(it) || is_absolute_link(it)).map(|it| to_text(&it)).collect();
        Ok(seed)
    }

    /// A pack of those objects of a seed that a worker has asked for, less any file that is private or holds a secret.
    pub(crate) fn pack_for(&self, seed: &Seed, asked: Vec<String>, secrets: &[String]) -> io::Result<File> {
        let asked: HashSet<String> = asked.into_iter().collect();
        let wanted = seed.objects.iter().filter(|id| asked.contains(*id)).cloned();
        let mut contents = BufReader::new(self.output_in_file(&["cat-file", "--batch"], input(wanted)?)?);
        let (mut clean, mut header) = (Vec::new(), String::new());
        while contents.read_line(&mut header)? > 0 {
            if let [id, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] {
                let mut content = (&mut contents).take(size.parse::<u64>().map_err(io::Error::other)? + 1);
                if kind != "blob" || !(seed.private.contains(id) || holds_secret(&mut content, secrets)?) {
                    clean.push(id.to_owned());
                }
                io::copy(&mut content, &mut io::sink())?;
            }
            header.clear();
        }
        self.output_in_file(&["pack-objects", "--stdout", "-q"], input(clean.into_iter())?)
    }

    fn output_in_file(&self, arguments: &[&str], input: File) -> io::Result<File> {
        let mut output = tempfile::tempfile_in(&self.layout.store)?;
        output_of(self.own_git(arguments)?.stdin(input).stdout(output.try_clone()?))?;
        output.rewind().map(|()| output)
    }

    /// Makes a worker's repository from its files, and gives the objects that it still lacks.
    pub(crate) fn begin_repository(&self, seed: &Seed) -> io::Result<Vec<String>> {
        let is_sha256 = seed.objects.first().is_some_and(|id| id.len() == SHA256_LENGTH);
        let format = is_sha256.then_some("--object-format=sha256");
        output_of(self.own_git(&["init", "-q", "--template="])?.args(format))?;
        // Only a partial clone may commit while it lacks the content of a tracked file.
        let own = [("extensions.partialClone", "braid"), ("maintenance.auto", "false")];
        for (key, value) in own.into_iter().chain(seed.identity.iter().map(|(key, value)| (&**key, &**value))) {
            output_of(&mut self.own_git(&["config", "--", key, value])?)?;
        }
        let git_folder = self.layout.root.join(".git");
        fs::create_dir_all(git_folder.join("info"))?;
        fs::write(git_folder.join("info/exclude"), &seed.excluded)?;
        if seed.objects.is_empty() {
            return Ok(Vec::new());
        }
        // These settings have git write one plain pack, and not a compressed file for each object.
        let add =
            ["-c", "core.bigFileThreshold=1", "-c", "core.compression=0", "add", "--force", "--ignore-errors", "."];
        output_of(&mut self.own_git(&add)?).ok();
        let here = lines(&mut self.own_git(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"])?)?;
        let here: HashSet<String> = here.into_iter().collect();
        Ok(seed.objects.iter().filter(|id| !here.contains(*id)).cloned().collect())
    }

    /// Completes that repository with the pack of what it lacked.
    pub(crate) fn finish_repository(&self, seed: &Seed, pack: impl Read) -> io::Result<()> {
        if !seed.shallow.is_empty() {
            fs::write(self.layout.root.join(".git/shallow"), seed.shallow.join("\n") + "\n")?;
        }
        self.add_pack(pack, &[])?;
        self.move_refs(&seed.refs)?;
        for paths in seed.unlike.chunks(100) {
            let paths = paths.iter().map(|path| to_path(path));
            output_of(self.own_git(&["update-index", "--skip-worktree", "--"])?.args(paths))?;
        }
        Ok(())
    }

    /// A worker's refs and a pack of what they reach beyond `known`, unless they are the same.
    pub(crate) fn commits_since(&self, known: &Refs) -> io::Result<Option<(Refs, File)>> {
        let refs = self.refs()?;
        if refs == *known || refs.ids.is_empty() {
            return Ok(None);
        }
        let old: BTreeSet<String> = known.ids.values().map(|id| format!("^{id}")).collect();
        let range = input(refs.ids.values().cloned().chain(old))?;
        let pack = self.output_in_file(&["pack-objects", "--revs", "--missing=allow-any", "--stdout", "-q"], range)?;
        Ok(Some((refs, pack)))
    }

    /// Adds a worker's commits to this worktree's repository. Git checks every object and name.
    pub(crate) fn take_commits(&self, refs: &Refs, pack: impl Read) -> io::Result<()> {
        let is_valid = |(name, id): (&String, &String)| is_id(id) && (name == "HEAD" || is_branch_or_tag(name));
        if refs.ids.len() > MAX_REFS {
            return Err(io::Error::other(format!("there are over {MAX_REFS} branches and tags")));
        } else if !refs.ids.iter().all(is_valid) || !refs.branch.as_deref().is_none_or(is_branch_or_tag) {
            return Err(io::Error::new(ErrorKind::InvalidData, "a ref's name is not valid"));
        }
        self.add_pack(pack, &["--strict"])?;
        self.make_room_for(refs)?;
        self.move_refs(refs)
    }

    /// Git cannot have both `fix` and `fix/a`, and a worker knows only some of this repository's branches.
    fn make_room_for(&self, refs: &Refs) -> io::Result<()> {
        let is_below = |name: &str, above: &str| name.strip_prefix(above).is_some_and(|rest| rest.starts_with('/'));
        let is_in_the_way = |own: &String| refs.ids.keys().any(|new| is_below(new, own) || is_below(own, new));
        let in_the_way: Vec<String> = self.refs()?.ids.into_keys().filter(is_in_the_way).collect();
        if in_the_way.is_empty() {
            return Ok(());
        }
        let deletions = input(in_the_way.iter().map(|name| format!("delete {name}")))?;
        output_of(self.own_git(&["update-ref", "--no-deref", "--stdin"])?.stdin(deletions)).map(drop)
    }

    fn add_pack(&self, mut pack: impl Read, checks: &[&str]) -> io::Result<()> {
        let mut file = tempfile::tempfile_in(&self.layout.store)?;
        io::copy(&mut pack, &mut file)?;
        file.rewind()?;
        output_of(self.own_git(&["index-pack", "--stdin"])?.args(checks).stdin(file)).map(drop)
    }

    fn move_refs(&self, refs: &Refs) -> io::Result<()> {
        let named = refs.ids.iter().filter(|(name, _)| *name != "HEAD");
        let updates = input(named.map(|(name, id)| format!("update {name} {id}")))?;
        output_of(self.own_git(&["update-ref", "--no-deref", "--stdin"])?.stdin(updates))?;
        let head = refs.ids.get("HEAD");
        match (&refs.branch, head) {
            (Some(branch), _) => drop(output_of(&mut self.own_git(&["symbolic-ref", "HEAD", branch])?)?),
            (None, Some(id)) => drop(output_of(&mut self.own_git(&["update-ref", "--no-deref", "HEAD", id])?)?),
            (None, None) => {}
        }
        head.iter().try_for_each(|_| output_of(&mut self.own_git(&["read-tree", "--reset", "HEAD"])?).map(drop))
    }
}
