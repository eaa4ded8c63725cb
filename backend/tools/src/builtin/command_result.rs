//! What a model is told of a command that has ended.

use crate::{Output, ToolError};
use braid_shared::text;
use braid_workspace::{Finished, Limit, Note, Sandbox, Termination};

const MAX_NOTES: usize = 8;

/// How many of the files that stay after git is taken back are named.
const MAX_LEFT_FILES: usize = 100;

/// What programs say when they ignore the proxy, and so find no network.
const OFFLINE: [&str; 6] = [
    "Could not resolve",
    "Network is unreachable",
    "failure in name resolution",
    "Name or service not known",
    "EAI_AGAIN",
    "ENOTFOUND",
];

/// What they say when it keeps them from writing a file, or from replacing a protected one.
const UNWRITABLE: [&str; 3] =
    ["Read-only file system", "Device or resource busy", "unable to create temporary object directory"];

/// What git and ssh say without the user's keys.
const KEYLESS: [&str; 5] = [
    "failed to sign the data",
    "Couldn't load public key",
    "Permission denied (publickey",
    "ssh: Could not resolve hostname",
    "could not read Username",
];

/// What `sudo` says in a process whose writes are watched.
const NO_NEW_RIGHTS: &str = "\"no new privileges\" flag";

/// How to get past the sandbox, if it looks to have stood in the way, and no note says how.
fn advice(output: &str, sandbox: Sandbox, was_refused: bool) -> &'static str {
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    if says(&KEYLESS) {
        " The sandbox hides the user's keys and logins; set unsandboxed to ask for them."
    } else if !sandbox.network && says(&OFFLINE) {
        " The sandbox reaches the network only through the proxy in HTTPS_PROXY; set network to ask for all of it."
    } else if was_refused || !says(&UNWRITABLE) {
        ""
    } else if sandbox.writable {
        " The sandbox can write only to the workspace, /tmp and package caches; set unsandboxed to ask for more."
    } else {
        " The session is read-only; only /tmp can be written. If the mode is plan, that lasts until the user approves \
         what the main agent gives to propose_plan."
    }
}

/// The first few of some names.
fn some_of(names: &[impl std::ops::Deref<Target = str>]) -> String {
    first_of(names, 3)
}

fn first_of(names: &[impl std::ops::Deref<Target = str>], count: usize) -> String {
    let first: Vec<String> = names.iter().take(count).map(|name| text::headline(name, 100)).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

fn over_limit(limit: Limit) -> String {
    match limit {
        Limit::Memory(mib) => format!("[Killed for using over {mib} MiB of memory, the limit in sandbox.memory_mib.]"),
        Limit::Processes(count) => {
            format!("[Killed for running over {count} processes and threads, the limit in sandbox.processes.]")
        }
        Limit::Scratch(mib) => format!(
            "[/tmp went over its limit of {mib} MiB (sandbox.scratch_mib, or half the free disk). The command was \
             ended, and the largest files that it wrote there were deleted.]"
        ),
    }
}

/// What an agent is told of a note.
pub fn describe(note: &Note) -> String {
    match note {
        Note::Ended(names) => format!("Background processes end with the command. Ended: {}.", some_of(names)),
        Note::Refused(path) => format!("Not allowed, so not changed: {}.", text::headline(path, 200)),
        Note::ChangedMeanwhile(path) => {
            format!(
                "Someone changed {} while git waited for the user. Git has not seen that.",
                text::headline(path, 200)
            )
        }
        Note::GitTakenBack(left) if left.is_empty() => {
            "Git was stopped, and the files and the repository are as they were before that git command.".into()
        }
        Note::GitTakenBack(left) => format!(
            "Git was stopped, and what it had changed was put back, except where someone else has worked since: {}.",
            first_of(left, MAX_LEFT_FILES)
        ),
        Note::EarlierContent(folder) => format!(
            "What those files held before that git command, unstaged work included, is saved in {folder}. Tell the user."
        ),
        Note::GitFinished(hook) => {
            format!("Git had finished, and what it did stands. It was stopped at its {hook} hook.")
        }
        Note::GitLeftHalfway(error) => {
            format!(
                "Git was stopped halfway, and what it had changed could not all be put back: {error}. Tell the user."
            )
        }
        Note::UnansweredHost(host) => format!("The command ended before the user allowed the connection to {host}."),
        Note::RefusedHost(host) => format!("The connection to {host} was not allowed."),
        Note::PrivateHost(host) => format!(
            "The sandbox does not connect to {host}, a private address. Set network to ask for it, or the user can \
             set web.allow_private in Braid's config."
        ),
        Note::Unreachable(why) => format!("Allowed, but not reached: {why}."),
        Note::Hidden(paths) => {
            format!("Hidden by the sandbox: {}. Set folder to ask the user for one.", some_of(paths))
        }
        Note::Closed(paths) => format!("Closed to agents, in any folder that the user opens: {}.", some_of(paths)),
        Note::StandIns(paths) => {
            format!("The sandbox has its own {}. The user's was neither read nor changed.", some_of(paths))
        }
        Note::ScratchElsewhere(path) => format!("Outside the sandbox, /tmp is the machine's. That file is at {path}."),
        Note::NotCopied(paths) => {
            format!(
                "Too large to be in this copy of the workspace. Commands may read the original: {}.",
                some_of(paths)
            )
        }
        Note::Appeared(paths) => format!(
            "Protected files appeared while this ran: {}. If this command made them, tell the user.",
            some_of(paths)
        ),
        Note::StoreFailed(error) => format!(
            "Writes failed because Braid could not keep what they would replace: {error}. \
             The user must make room on the disk that holds Braid's data."
        ),
        Note::NotKept(paths) => format!("Too large or unreadable, so this cannot be undone for: {}.", some_of(paths)),
        Note::TooManyFiles => "The workspace has too many files to scan, so this cannot be undone.".into(),
        Note::PutBack(paths) => format!("It had no leave to change these, so they were put back: {}.", some_of(paths)),
        Note::LeftThere(paths) => format!(
            "These stay on this machine and will not reach the user, being over 1 GiB or in the place of a private \
             file of theirs: {}.",
            some_of(paths)
        ),
        Note::CommitsLeft(error) => format!("Its commits will not reach the user, though its files will: {error}"),
    }
}

/// The result of a command that ran in `sandbox`, with a timeout of `seconds`.
pub fn command_result(finished: Finished, sandbox: Option<Sandbox>, seconds: u64) -> Result<Output, ToolError> {
    let Finished { output, ending, notes } = finished;
    let refused =
        notes.iter().any(|note| matches!(note, Note::Refused(_) | Note::ChangedMeanwhile(_) | Note::StoreFailed(_)));
    let notes: String = notes.iter().take(MAX_NOTES).map(|note| format!("[{}]\n", describe(note))).collect();
    let advice = match sandbox {
        Some(sandbox) => advice(&output, sandbox, refused),
        None if output.contains(NO_NEW_RIGHTS) => " Name sudo in the command itself, and it can gain rights.",
        None => "",
    };
    let verdict = match ending {
        Termination::Exited(0) if output.is_empty() && notes.is_empty() => "[No output.]".into(),
        Termination::Exited(0) if advice.is_empty() => String::new(),
        Termination::Exited(code) => format!("[Exit code {code}.{advice}]"),
        Termination::TimedOut => {
            format!("[Timed out and killed after {seconds} s. Set timeout if it needs longer.]")
        }
        Termination::OverLimit(limit) => over_limit(limit),
        Termination::Cancelled if output.is_empty() && notes.is_empty() => return Err(ToolError::Cancelled),
        Termination::Cancelled => format!("[{}]", ToolError::Cancelled),
    };
    let notes = notes + &verdict;
    let gap = if output.is_empty() || output.ends_with('\n') || notes.is_empty() { "" } else { "\n" };
    Ok(Output {
        text: [&output, gap, notes.trim_end()].concat(),
        is_error: refused || ending != Termination::Exited(0),
        exit_code: if let Termination::Exited(code) = ending { Some(code) } else { None },
        ..Output::default()
    })
}
