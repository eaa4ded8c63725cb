//! Committing chosen files. Git runs as any command does, so its hooks and its config get no more rights than an agent.

use super::Workspace;
use crate::names::to_path;
use crate::{Command, Error, Finished, Sandbox, blocking};
use braid_shared::api::FileToCommit;
use braid_shared::{CallId, Text};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

/// Hooks may run a project's tests.
const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: usize = 16 << 10;
const MAX_LISTING_BYTES: usize = 8 << 20;

/// Prints the paths that git ignores, one a line. `check-ignore` fails if there are none.
const IGNORED: &str = r#"
git rev-parse --git-dir >/dev/null || exit
git check-ignore -z --stdin <"$paths" 2>/dev/null | tr '\0' '\n'
"#;

/// `commit --only` takes only files that the index knows. They are added to a copy of it, so that a refusal leaves the
/// real one as it was. Paths are marked as literal one by one, since hooks would inherit `--literal-pathspecs`.
const COMMIT: &str = r#"
set -e
index=$(git rev-parse --git-path index)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ ! -e "$index" ] || cp -p "$index" "$scratch/index"
literal() { xargs -0 -r printf ':(literal)%s\0'; }
literal <"$present" >"$scratch/paths"
[ ! -s "$scratch/paths" ] ||
    GIT_INDEX_FILE="$scratch/index" git add --intent-to-add --pathspec-from-file="$scratch/paths" --pathspec-file-nul
xargs -0 -r git --literal-pathspecs ls-tree -z --name-only HEAD -- <"$absent" 2>/dev/null | literal >>"$scratch/paths"
[ -s "$scratch/paths" ] || { echo "There is nothing to commit: git does not have these files."; exit 1; }
GIT_INDEX_FILE="$scratch/index" git commit --only --file="$message" --pathspec-from-file="$scratch/paths" --pathspec-file-nul
git reset --quiet --pathspec-from-file="$scratch/paths" --pathspec-file-nul ||
    echo "The commit was made, but the index still has these files as they were. Run git add on them."
"#;

impl Workspace {
    /// Asks git which of these files it ignores. The output lists them, one a line, unless there is no repository.
    pub async fn ignored_by_git(&self, call: CallId, paths: &[Text], sandboxed: bool) -> Result<Finished, Error> {
        let sandbox = sandboxed.then_some(Sandbox { writable: false, network: false });
        let command = Command::new(IGNORED, sandbox, TIMEOUT, MAX_LISTING_BYTES);
        self.run_with_files(call, command, vec![("paths", path_list(paths.iter()))]).await
    }

    /// Commits files as they are on disk, and leaves whatever else is staged as it is.
    pub async fn commit(
        &self,
        call: CallId,
        message: &str,
        files: &[FileToCommit],
        sandboxed: bool,
    ) -> Result<Finished, Error> {
        let paths =
            |exists| path_list(files.iter().filter(|file| file.version.is_some() == exists).map(|file| &file.path));
        let inputs = vec![("message", message.into()), ("present", paths(true)), ("absent", paths(false))];
        let sandbox = sandboxed.then_some(Sandbox { writable: true, network: false });
        self.run_with_files(call, Command::new(COMMIT, sandbox, TIMEOUT, MAX_OUTPUT_BYTES), inputs).await
    }

    /// Runs a command with variables that name files of these contents. So no name or message is ever read as code.
    async fn run_with_files(
        &self,
        call: CallId,
        mut command: Command,
        inputs: Vec<(&'static str, Vec<u8>)>,
    ) -> Result<Finished, Error> {
        let blobs = self.blobs().clone();
        let assignment = move |(name, content): (&str, Vec<u8>)| {
            let path = blobs.attach(name, &content).and_then(|file| blobs.publish(&file)).map_err(Error::Storage)?;
            Ok(format!("{name}='{}'\n", path.to_string_lossy().replace('\'', r"'\''")))
        };
        let assignments: String = blocking(move || inputs.into_iter().map(assignment).collect()).await?;
        command.script.insert_str(0, &assignments);
        self.spawn(call, command).await?.wait().await
    }
}

/// Each path, followed by a zero byte.
fn path_list<'a>(paths: impl Iterator<Item = &'a Text>) -> Vec<u8> {
    paths.flat_map(|path| [to_path(path).as_os_str().as_bytes(), b"\0"].concat()).collect()
}
