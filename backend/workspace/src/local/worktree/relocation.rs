//! Making a copy's links, scripts and settings lead to the copy, where the original's lead to the original.

use crate::is_env_file;
use crate::local::disk::read_small;
use crate::local::layout::Layout;
use std::ffi::{OsStr, OsString};
use std::iter::repeat_n;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

/// Older kernels read no more than this of a `#!` line.
const MAX_SHEBANG_BYTES: usize = 127;

/// The variables that say where programs and their libraries are.
const SEARCH_PATHS: [&str; 9] = [
    "PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PROJECT_ENVIRONMENT",
    "PYTHONPATH",
    "NODE_PATH",
    "LD_LIBRARY_PATH",
    "CARGO_TARGET_DIR",
    "PWD",
];

/// What a project's virtual environment is usually called. It may be a link to one that lies elsewhere.
const USUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];

/// From one folder to its copy.
pub(super) struct Relocation {
    from: Vec<u8>,
    to: Vec<u8>,
}

/// Where `text` has the path `folder` itself, and not as a part of another name.
fn mentions<'a>(text: &'a [u8], folder: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte) || !byte.is_ascii();
    memchr::memmem::find_iter(text, folder)
        .filter(move |at| !text[..*at].last().is_some_and(is_in_name))
        .filter(move |at| !text.get(at + folder.len()).is_some_and(is_in_name))
}

/// Whether an ignored file is one in which installers and people put the project's path, and has it.
///
/// Libraries' own code is left alone, since with a project at `/app` that text could mean anything.
pub(super) fn names_root(path: &Path, content: &[u8], root: &Path) -> bool {
    const NAMES: [&str; 4] = ["pyvenv.cfg", "direct_url.json", ".modules.yaml", ".pnpm-workspace-state"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_in = |folder: &str| path.parent().is_some_and(|parent| parent.ends_with(folder));
    let holds_paths = is_in(".bin")
        || is_in("bin") && !path.iter().any(|part| part == "node_modules")
        || is_in("site-packages") && name.starts_with('_') && name.ends_with(".py")
        || name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || NAMES.iter().any(|known| name.starts_with(known))
        || is_env_file(path);
    holds_paths && !content.contains(&0) && mentions(content, root.as_os_str().as_bytes()).next().is_some()
}

/// The target that a link at `path` needs in a copy. One that climbs out of `root` becomes absolute.
pub(super) fn portable_target(root: &Path, path: &Path, target: PathBuf) -> PathBuf {
    let (mut reached, mut has_left) = (root.join(path), false);
    reached.pop();
    for part in target.components() {
        match part {
            Component::ParentDir => _ = reached.pop(),
            part => reached.push(part),
        }
        has_left |= !reached.starts_with(root);
    }
    if !has_left {
        return target;
    }
    // The original may be named through another link, and a write through that would reach the user's file.
    let real = reached.canonicalize().ok().filter(|real| real.starts_with(root) && !reached.starts_with(root));
    real.unwrap_or(if target.is_absolute() && !reached.starts_with(root) { target } else { reached })
}

impl Relocation {
    pub fn new(from: &Path, to: &Path) -> Self {
        Self { from: from.as_os_str().as_bytes().into(), to: to.as_os_str().as_bytes().into() }
    }

    /// The target of a link that leads into the folder.
    pub fn link(&self, target: &Path) -> PathBuf {
        let rest = target.as_os_str().as_bytes().strip_prefix(&self.from[..]);
        rest.map_or_else(|| target.into(), |rest| OsString::from_vec([&self.to, rest].concat()).into())
    }

    /// The relative target for a link at `path` that names the copy, which will soon be gone.
    pub fn link_back(&self, path: &Path, target: &Path) -> Option<PathBuf> {
        let inside = target.strip_prefix(OsStr::from_bytes(&self.to)).ok()?;
        let climbs = path.ancestors().skip(1).take_while(|folder| !inside.starts_with(folder)).count();
        let shared = path.iter().count() - 1 - climbs;
        let relative: PathBuf = repeat_n(OsStr::new(".."), climbs).chain(inside.iter().skip(shared)).collect();
        Some(if relative.as_os_str().is_empty() { ".".into() } else { relative })
    }

    /// The content of a file for which [`names_root`] holds.
    pub fn file(&self, content: &[u8]) -> Vec<u8> {
        let line_end = memchr::memchr(b'\n', content).unwrap_or(content.len());
        let python = content[..line_end].strip_prefix(b"#!").filter(|program| {
            let name = Path::new(OsStr::from_bytes(program)).file_name().unwrap_or_default().as_bytes();
            program.starts_with(&self.from) && name.starts_with(b"python") && !name.contains(&b' ')
        });
        match python.map(|program| self.text(program)) {
            // As pip writes it for such a path: the shell runs the second line, which to Python is a string.
            Some(program) if program.len() + 2 > MAX_SHEBANG_BYTES || program.contains(&b' ') => {
                let rest = self.text(&content[line_end..]);
                [&b"#!/bin/sh\n'''exec' \""[..], &program, b"\" \"$0\" \"$@\"\n' '''", &rest].concat()
            }
            _ => self.text(content),
        }
    }

    fn text(&self, text: &[u8]) -> Vec<u8> {
        let (mut relocated, mut done) = (Vec::new(), 0);
        for at in mentions(text, &self.from) {
            relocated.extend([&text[done..at], &self.to].concat());
            done = at + self.from.len();
        }
        [&relocated, &text[done..]].concat()
    }
}

/// Keeps the variables of a worktree's command from leading to the original, as an activated environment's do.
pub(in crate::local) fn relocate_variables(layout: &Layout, variables: &mut Vec<(OsString, OsString)>) {
    if layout.origins.is_empty() {
        return;
    }
    let (project, relocation) = (layout.project(), Relocation::new(layout.project(), &layout.root));
    let linked = USUAL_ENVIRONMENTS.iter().filter_map(|name| layout.root.join(name).read_link().ok());
    let mut outside: Vec<PathBuf> = linked.filter(|it| it.is_absolute() && !it.starts_with(&layout.root)).collect();
    for (name, value) in variables.iter_mut().filter(|(name, _)| SEARCH_PATHS.iter().any(|known| name == known)) {
        let is_inside = Path::new(value).starts_with(project);
        if !is_inside && (name == "VIRTUAL_ENV" || name == "CONDA_PREFIX") {
            outside.push(value.clone().into());
        }
        *value = match !is_inside && name == "CARGO_TARGET_DIR" {
            // Cargo would take what another copy built there for this one's.
            true => layout.root.join("target").into(),
            false => OsString::from_vec(relocation.text(value.as_bytes())),
        };
    }
    // An environment outside the project is not copied, so its editable installs have to be overruled.
    let editable = outside.iter().flat_map(|environment| editable_folders(environment));
    let editable: Vec<PathBuf> = editable.filter(|folder| folder.starts_with(project)).collect();
    if !editable.is_empty() {
        let earlier = variables.iter().filter(|(name, _)| name == "PYTHONPATH");
        let earlier = earlier.flat_map(|(_, value)| env::split_paths(value));
        let joined = env::join_paths(editable.iter().map(|folder| relocation.link(folder)).chain(earlier));
        variables.extend(joined.ok().map(|value| ("PYTHONPATH".into(), value)));
    }
}

/// The folders that the `.pth` files of a Python environment add to its search path.
fn editable_folders(environment: &Path) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let installed = inside(environment.join("lib")).flat_map(|version| inside(version.join("site-packages")));
    let lists = installed.filter(|path| path.extension() == Some("pth".as_ref())).filter_map(|path| read_small(&path));
    lists.flat_map(|list| String::from_utf8_lossy(&list).lines().map(PathBuf::from).collect::<Vec<_>>()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_itself_is_replaced() {
        let relocated = Relocation::new("/app".as_ref(), "/copy".as_ref()).file(b"/app /src/app /apple file:///app/x");
        assert_eq!(relocated, b"/copy /src/app /apple file:///copy/x");
    }

    #[test]
    fn a_script_starts_through_the_shell_where_its_first_line_cannot_hold_the_path() {
        let relocated = Relocation::new("/app".as_ref(), "/a b".as_ref()).file(b"#!/app/v/bin/python\nmain()\n");
        assert_eq!(relocated, b"#!/bin/sh\n'''exec' \"/a b/v/bin/python\" \"$0\" \"$@\"\n' '''\nmain()\n");
    }

    #[test]
    fn a_link_that_names_the_copy_becomes_relative() {
        let relocation = Relocation::new("/app".as_ref(), "/copy".as_ref());
        let back = |target: &str| relocation.link_back("a/b/link".as_ref(), target.as_ref());
        let found = ["/copy/a/b/c", "/copy/a/d", "/copy", "/copy/a/b", "/copycat"].map(back);
        assert_eq!(found, [Some("c".into()), Some("../d".into()), Some("../..".into()), Some(".".into()), None]);
    }

    #[test]
    fn a_link_that_climbs_out_becomes_absolute() {
        for (given, wanted) in [("../b", "../b"), ("../../app/b", "/w/app/b"), ("../../c", "/w/c"), ("/x/y", "/x/y")] {
            assert_eq!(portable_target("/w/app".as_ref(), "a/link".as_ref(), given.into()), Path::new(wanted));
        }
    }
}
