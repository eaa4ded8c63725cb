//! The preview of one call, made for its tool.

use super::{blame, file, gaps, listing, prose};
use crate::model::partial::PartialString;
use crate::model::{Status, code, files, terminal};
use crate::net::browser;
use crate::store::{self, Topic, navigation};
use crate::view::chat::composer::todo_list;
use crate::view::reactive::{html, painted};
use crate::view::widgets::{banner, empty, file_chip, group, heading, icon, link, maybe, paragraph, span, version_of};
use braid_shared::state::Call;
use braid_shared::{AgentId, DraftCall, FileChange, State, Text, text};
use leptos::prelude::*;

/// How much of the end of something that is still growing is drawn.
const TAIL_BYTES: usize = 6 * 1024;

const FILES_SHOWN: usize = 24;

/// The preview.
pub fn preview(call: &Call, state: &State) -> AnyView {
    let argument = |name| Text::from(call.argument(name).unwrap_or_default());
    let result = call.result.as_ref();
    let output = result.filter(|result| !result.is_error).map(|result| result.result.clone());
    let changes: Vec<_> =
        call.changes.iter().filter_map(|at| state.history.get(*at)).flat_map(|it| &it.files.changes).collect();
    let (name, path) = (&*call.request.tool_name, argument("file_path"));
    let body = match (name, output) {
        ("bash", _) => return command(call, state),
        ("write_file", _) if call.argument("content").is_some() => {
            let (content, written) = (argument("content"), changes.first());
            let preview = move || file::text(path.clone(), content.clone(), 1);
            match written {
                Some(change) => blame::with_authors(&change.path, change.after.as_ref(), preview),
                None => preview(),
            }
        }
        ("edit_file", _) if !changes.is_empty() => blame::change(changes[0]),
        ("edit_file", _) => {
            listing::diff(&path, code::replacement(&argument("old_string"), &argument("new_string")).into(), None)
        }
        _ if call.is_task() => delegation(call, argument("prompt")),
        _ if call.request.todos().is_some() => plan(call, state),
        ("read_file", Some(output)) => {
            let (first, content, note) = code::read_result(&output);
            let content = (!content.is_empty()).then(|| file::text(path, content.into(), first));
            group("contents", vec![maybe(content), paragraph("note plain", note)])
        }
        ("grep", Some(output)) => listing::hits(output, argument("pattern")),
        ("ls" | "glob", Some(output)) => listing::code("", output, 1),
        ("web_fetch" | "skill", Some(output)) => group("document", vec![prose::markdown(output, Text::default())]),
        (_, output) => {
            let arguments = listing::code("json", browser::pretty(&call.parameters().to_string()).into(), 1);
            let output = output.map(|output| group("contents", vec![heading("Result"), listing::code("", output, 1)]));
            group("contents", vec![heading("Arguments"), arguments, maybe(output)])
        }
    };
    let error = result.filter(|result| result.is_error).map(|it| banner("banner error", &it.result, Vec::new()));
    let images = result.iter().flat_map(|result| &result.images).map(|image| {
        let kind = image.image.as_ref().and_then(|media_type| media_type.strip_prefix("image/")).unwrap_or("png");
        file::stored(["image.", kind].concat().into(), &version_of(image))
    });
    group("contents", [maybe(error), body].into_iter().chain(images).collect())
}

/// The plan, with the file that the work had last produced by then.
fn plan(call: &Call, state: &State) -> AnyView {
    let todos = group("document", vec![todo_list(&call.request.todos().unwrap_or_default(), false)]);
    let latest = call.ended_seq.and_then(|seq| files::last_written(state, seq)).and_then(|change| {
        Some(vec![
            heading(&["Last written: ", &change.path].concat()),
            file::stored(change.path.clone(), change.after.as_ref()?),
        ])
    });
    group("contents", vec![todos, group("contents", latest.unwrap_or_default())])
}

fn delegation(call: &Call, prompt: Text) -> AnyView {
    let open = link(
        "view",
        navigation::link(braid_shared::AgentId::Task(call.id()), None),
        vec![span("", "Open its trajectory →")],
    );
    let mut parts = vec![open, heading("Brief"), prose::markdown(prompt, Text::default())];
    if let Some(result) = call.result.as_ref().filter(|result| !result.is_error) {
        parts.extend([heading("Report"), prose::markdown(result.result.clone(), Text::default())]);
    }
    group("document", parts)
}

fn command(call: &Call, state: &State) -> AnyView {
    let (id, agent, status) = (call.id(), call.agent, store::session(&[]).call_status(call));
    let output = match &call.result {
        Some(result) => listing::terminal(result.result.clone()),
        None => html("output", move || {
            let session = store::session(&[Topic::Draft(agent)]);
            let output = session.drafts.of(agent).and_then(|draft| draft.outputs.iter().find(|(call, _)| *call == id));
            terminal::html(output.map_or("", |(_, output)| text::tail(output, TAIL_BYTES)))
        }),
    };
    let exit = call.result.as_ref().and_then(|result| result.exit_code).map(|code| format!("exit {code}"));
    let exit = group("label exit", vec![icon(status), span("", exit.as_deref().unwrap_or(status.label()))]);
    let prompt = paragraph("prompt", call.argument("command").unwrap_or_default());
    let class = if status == Status::Running { "terminal growing" } else { "terminal" };
    group("contents", vec![group(class, vec![prompt, output, exit]), command_changes(call, state)])
}

/// The files that a command wrote, the guesses apart, and where else it wrote.
fn command_changes(call: &Call, state: &State) -> AnyView {
    let entries = || call.changes.iter().filter_map(|at| state.history.get(*at));
    let chips = |guessed: bool| {
        let changes = entries().filter(|entry| entry.guessed == guessed).flat_map(|entry| &entry.files.changes);
        let chip = |change: &FileChange| match &change.after {
            Some(version) => file_chip(&change.path, version.clone()),
            None => span("meta", &[&change.path, " deleted"].concat()),
        };
        changes.take(FILES_SHOWN).map(chip).collect::<Vec<_>>()
    };
    let guesses = chips(true);
    let doubt = "A guess: these changed while the command ran, and someone else may have written them.";
    let parts = vec![
        group("chips", chips(false)),
        maybe((!guesses.is_empty()).then(|| paragraph("meta", doubt))),
        group("chips", guesses),
        maybe(gaps::list("An undo would not restore:", entries().flat_map(|entry| &entry.files.gaps))),
    ];
    group("wrote", parts)
}

/// The call that an agent is still writing, if it writes a file.
pub fn file_in_writing(draft: &braid_shared::Draft) -> Option<(&DraftCall, &'static str)> {
    let call = draft.calls.last()?;
    match &**call.tool_name.as_ref()? {
        "write_file" => Some((call, "content")),
        "edit_file" => Some((call, "new_string")),
        _ => None,
    }
}

/// The end of the file that an agent is writing, as it arrives.
pub fn writing(agent: AgentId, index: usize) -> AnyView {
    let mut content = PartialString::default();
    let lines = painted("code", move |element| {
        let session = store::session(&[Topic::Draft(agent)]);
        if let Some((call, name)) =
            session.drafts.of(agent).and_then(file_in_writing).filter(|(it, _)| it.index == index)
        {
            content.advance(&call.arguments, name);
            let tail = text::tail(&content.text, TAIL_BYTES);
            let tail =
                tail.split_once('\n').filter(|_| tail.len() < content.text.len()).map_or(tail, |(_, whole)| whole);
            let first = content.newlines + 1 - tail.matches('\n').count();
            element.set_inner_html(&code::html(&code::numbered(tail, first).collect::<Vec<_>>(), &[]));
        }
    });
    group("growing", vec![lines])
}

/// A call and its result as they are recorded.
pub fn raw(call: &Call) -> AnyView {
    let json = |value: &serde_json::Value| listing::code("json", browser::pretty(&value.to_string()).into(), 1);
    let title = format!("Call {} of {}", call.id(), call.request.tool_name);
    let mut parts = vec![heading(&title), json(&call.request.parameters)];
    parts.extend(call.edited.iter().flat_map(|edited| [heading("As you edited it"), json(edited)]));
    parts.extend(match &call.result {
        Some(result) => {
            [heading(if result.is_error { "Error" } else { "Result" }), listing::code("", result.result.clone(), 1)]
        }
        None => [heading("Result"), empty("There is none yet.")],
    });
    group("contents", parts)
}
