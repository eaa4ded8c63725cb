//! What a model is told for each kind of notice.

use braid_shared::event::{Choice, ProcessEnd};
use braid_shared::{CallId, News, State};

pub(super) fn words(state: &State, news: &News) -> String {
    let name = |task: &CallId| state.agent(*task).map(|agent| agent.mention()).unwrap_or_default();
    match news {
        News::Undone { task, files } => format!("The user undid the changes that {} made to: {files}.", name(task)),
        News::Redone { task, files } => format!("The user restored the changes that {} made to: {files}.", name(task)),
        News::AttemptKept { task, files } => {
            let files = files.as_ref().map_or("no file".into(), ToString::to_string);
            format!(
                "The user kept the work of {}, in place of any other at that task. That changed {files}.",
                name(task)
            )
        }
        News::FilesTakenBack { files } => format!("The user took back changes to: {files}."),
        News::FilesLeft { files } => {
            format!("The user went back to this point. These files keep changes that were made after it: {files}.")
        }
        News::RetryWithdrawn { task, files } => format!(
            "The user retried {}, which did not finish. The earlier result stands, but these files changed: {files}.",
            name(task)
        ),
        News::ConflictResolved { task, path, choice } => {
            let what = match choice {
                Some(Choice::Workspace) => "keeping the workspace's version",
                Some(Choice::SubAgent) => "taking the sub-agent's version",
                Some(Choice::Merged) => "merging the two by hand",
                None => return format!("The user reopened the conflict that {} left in {path}.", name(task)),
            };
            format!("The user resolved the conflict that {} left in {path} by {what}.", name(task))
        }
        News::FilesOutdated { files } => {
            format!("Since your steps above, these files were changed or undone: {files}. Look at them again.")
        }
        News::EarlierCommits { refs } => format!(
            "You go on in a fresh copy of the workspace, where your changes are not committed. Your earlier commits \
             are at {}. To build on one, `git reset` to it, which changes no file.",
            refs.join(", ")
        ),
        News::ProcessEnded { call } => process_ended(state, *call),
        News::OutputLimit => "Your reply hit the output limit, so none of its tool calls ran and nothing was written. \
            Go on in smaller pieces: write a short file first and add to it with edits."
            .into(),
        News::CutShort => "Your last reply was cut short. Go on.".into(),
        News::EmptyReply => {
            "Your last reply was empty. Go on with the task or, if it is done, give your answer.".into()
        }
        News::MalformedCall { detail } => {
            format!(
                "Your last reply was refused, and none of its calls ran: {detail}. Call again as the tool's schema says."
            )
        }
        News::InvalidResult { detail } => {
            format!("Your result does not satisfy the schema: {detail}\nAnswer again, with nothing but the JSON.")
        }
        News::FellBack { from, to } => format!("{from} is unavailable, so {to} goes on from here."),
        News::ResultsCleared { .. } => "To make room, long results of older reads, searches and fetches were dropped. \
            Go on, and repeat such a call only if you need its result."
            .into(),
        News::Repeating => "You have made the same call several times with the same result. \
            Do something else, or report what blocks you. If you keep repeating it you will be stopped."
            .into(),
        News::ModeChanged { mode } => format!("The user has changed the mode. It is now {}.", mode.explanation()),
        News::WorkerReplaced => "You now work in a fresh copy on your machine. It has your files and commits as they \
            were after your last finished call. Installed packages, build folders, /tmp and processes are gone."
            .into(),
        News::NewDay { date } => format!("Today is now {date}."),
        News::Instructions { path, text } => {
            format!("The project's instructions in {path} apply to files that you work on:\n\n{text}")
        }
        News::Mentioned { text } => text.to_string(),
        News::HookSaid { text } => format!("From the user's hooks:\n{text}"),
        News::HookObjected { text } => format!("One of the user's hooks does not let you end yet:\n{text}"),
    }
}

fn process_ended(state: &State, id: CallId) -> String {
    let call = state.call(id);
    let process = format!("background process {id} ({})", call.map(|call| call.subject()).unwrap_or_default());
    match call.and_then(|call| call.process_ended.as_ref()).map(|ended| ended.cause) {
        Some(ProcessEnd::Stopped) => format!("The user stopped the {process}."),
        Some(ProcessEnd::OverLimit) => format!("The {process} was killed at a limit. bash_output says which."),
        Some(ProcessEnd::Interrupted) => format!("The {process} ended when Braid did. Start it again if you need it."),
        Some(ProcessEnd::Exited) | None => format!("The {process} has ended."),
    }
}
