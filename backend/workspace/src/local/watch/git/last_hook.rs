//! Telling when a git command has done its work, and only its last hook is left.
//!
//! Git looks whether a hook is executable just before it would run it, and the watcher sees that. From then on people
//! can see the result and build on it, so it is never taken back.

use super::processes::Ancestor;
use std::path::Path;

/// Commands that start others and then go on. A pull or an alias ends with the command that it starts.
const GOING_ON: [&str; 9] =
    ["am", "bisect", "cherry-pick", "clone", "for-each-repo", "rebase", "revert", "stash", "submodule--helper"];

/// Git's own options that take the next argument as their value.
const WITH_VALUE: [&str; 7] = ["-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];

/// A hook with which some commands end. Paths are relative to the git folder.
pub(super) struct LastHook {
    pub name: &'static str,
    commands: &'static [&'static str],
    /// While one of these exists, the command has more to do, such as bringing back work that it has put aside.
    unless: &'static [&'static str],
    /// What says that the command is in progress, and git removes only after the hook.
    pub leftovers: &'static [&'static str],
}

const LAST_HOOKS: [LastHook; 5] = [
    // The `post-rewrite` of an amendment comes after this, which git looks for even if there is none.
    LastHook { name: "post-commit", commands: &["commit"], unless: &["MERGE_AUTOSTASH"], leftovers: &[] },
    LastHook {
        name: "post-commit",
        commands: &["cherry-pick", "revert"],
        unless: &["sequencer"],
        leftovers: &["CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_MSG", "AUTO_MERGE"],
    },
    LastHook {
        name: "post-checkout",
        commands: &["checkout", "switch", "restore", "clone", "worktree"],
        unless: &[],
        leftovers: &[],
    },
    LastHook {
        name: "post-merge",
        commands: &["merge"],
        unless: &["MERGE_AUTOSTASH"],
        leftovers: &["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "AUTO_MERGE"],
    },
    LastHook {
        name: "post-rewrite",
        commands: &["rebase"],
        unless: &["rebase-merge/autostash", "rebase-merge/current-fixups", "rebase-merge/update-refs"],
        leftovers: &["rebase-merge", "REBASE_HEAD", "AUTO_MERGE"],
    },
];

impl LastHook {
    pub fn could_be(program: &Path) -> bool {
        LAST_HOOKS.iter().any(|hook| program.ends_with(hook.name))
    }

    /// The hook at `program`, if a run ends with it. `gits` go from the process that looks for it to the outermost.
    pub fn of(program: &Path, gits: &[Ancestor], git_folder: &Path) -> Option<&'static Self> {
        let (own, above) = gits.split_first()?;
        let command = subcommand(&own.arguments)?;
        let is_script = |git: &Ancestor| git.name != "git";
        let goes_on = |git: &Ancestor| subcommand(&git.arguments).is_none_or(|command| GOING_ON.contains(&command));
        let has_submodules_to_go = command == "clone" && own.arguments.iter().any(|it| it.starts_with("--recurs"));
        if gits.iter().any(is_script) || above.iter().any(goes_on) || has_submodules_to_go {
            return None;
        }
        let hook = LAST_HOOKS.iter().find(|hook| program.ends_with(hook.name) && hook.commands.contains(&command));
        hook.filter(|hook| !hook.unless.iter().any(|name| git_folder.join(name).exists()))
    }
}

fn subcommand(arguments: &[String]) -> Option<&str> {
    let mut rest = arguments.iter().skip(1).map(String::as_str);
    loop {
        let argument = rest.next()?;
        if WITH_VALUE.contains(&argument) {
            rest.next();
        } else if !argument.starts_with('-') {
            return Some(argument);
        }
    }
}
