//! Following and comparing paths as the kernel would.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// `path` without `base`, if it starts with that.
pub(crate) fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    path.strip_prefix(base).unwrap_or(path)
}

/// [`Path::starts_with`] for paths that are [resolved](resolve). Their bytes can be compared, which is far quicker.
pub(crate) fn is_within(path: &Path, base: &Path) -> bool {
    let (path, base) = (path.as_os_str().as_encoded_bytes(), base.as_os_str().as_encoded_bytes());
    path.starts_with(base) && (path.len() == base.len() || path[base.len()] == b'/' || base == b"/")
}

/// `rest` below `top`, without the slash that joining an empty path would add.
pub(crate) fn below(top: &Path, rest: &Path) -> PathBuf {
    if rest.as_os_str().is_empty() { top.into() } else { top.join(rest) }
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
    let text = path.to_string_lossy();
    if text.is_ascii() { text.to_lowercase().into() } else { text.to_uppercase().to_lowercase().into() }
}

/// Where a path leads from the current folder.
pub(crate) fn real(path: &Path) -> Option<PathBuf> {
    resolve(Path::new("/"), &std::path::absolute(path).ok()?, &mut Vec::new()).ok()
}

#[test]
fn resolved_paths_compare_by_bytes_as_by_parts() {
    let paths = ["/", "/a", "/ab", "/a/b", "/a/b.c", "/a/b/c"].map(Path::new);
    for (path, base) in paths.iter().flat_map(|path| paths.map(|base| (path, base))) {
        assert_eq!(is_within(path, base), path.starts_with(base), "{path:?} in {base:?}");
    }
}
