//! The preview of one call. To give a tool a preview of its own, add an arm to [`tool_view`].
//!
//! A preview is built anew whenever its call changes, so it can treat the call as a plain value.

use super::blame::{DiffWithAuthors, WithAuthors};
use super::command::{CommandPreview, ProcessReading};
use super::file::{ChangeDiff, StoredFile, TextFile};
use super::listing::{Code, Json, SearchHits, TerminalOutput, UnifiedDiff};
use super::prose::Markdown;
use crate::model::{Status, code, files, step};
use crate::store::{navigation, use_store};
use crate::t;
use crate::view::attempts::KeptAttempt;
use crate::view::chat::consultation::ConsultationPreview;
use crate::view::chat::plan::TodoList;
use crate::view::on_demand::on_demand;
use crate::view::widgets::{Banner, Empty, Tone};
use braid_shared::event::Todo;
use braid_shared::state::Call;
use braid_shared::{Attachment, BASH, CallId, FileChange, Text};
use leptos::prelude::*;
use serde_json::Value;
use std::sync::Arc;

/// The view made for a call's tool, between the reason that it has no output and its images, if it has any.
#[component]
pub fn ToolPreview(call: Call) -> impl IntoView {
    // A terminal shows its command's error among the output.
    if call.request.tool_name == BASH {
        return view! { <CommandPreview call /> }.into_any();
    }
    if let Some(asked) = use_store().consultation(call.id()).filter(|_| !call.is_task()) {
        return view! { <ConsultationPreview asked /> }.into_any();
    }
    let is_denied = use_store().call_status(call.id()) == Status::Denied;
    let tone = if is_denied { Tone::Plain } else { Tone::Error };
    let (excuse, output) = match &call.result {
        Some(result) if result.is_error || is_denied => (Some(result.result.to_string()), None),
        result => (None, result.as_ref().map(|result| result.result.text())),
    };
    let images = call.result.iter().flat_map(|result| &result.images);
    view! {
        <div class="contents">
            {excuse.map(|message| view! { <Banner tone message /> })}
            {tool_view(&call, output)}
            {images.map(|image| view! { <ResultImage image=image.clone() /> }).collect_view()}
        </div>
    }
    .into_any()
}

/// What came of a call, for the chat: the diff of a file that it wrote, or else its preview.
#[component]
pub fn ToolOutcome(call: Call) -> impl IntoView {
    let id = call.id();
    if matches!(&*call.request.tool_name, "write_file" | "edit_file")
        && let Some(change) = first_change(id)
    {
        return view! { <ChangeDiff change /> }.into_any();
    }
    // Only the step on show follows a process's log.
    if let Some(result) = call.result.as_ref().filter(|_| use_store().ports(id).is_some()) {
        return view! { <div class="terminal"><TerminalOutput output=result.result.text() /></div> }.into_any();
    }
    view! { <ToolPreview call /> }.into_any()
}

/// Chooses by the tool's name and its output, which is absent until the call has succeeded.
fn tool_view(call: &Call, output: Option<Text>) -> AnyView {
    let id = call.id();
    let argument = |name| Text::from(call.argument(name).unwrap_or_default());
    if call.is_task() {
        return view! { <Delegation id brief=argument("prompt") report=output /> }.into_any();
    }
    if let Some(todos) = call.request.todos() {
        return view! { <PlanUpdate id todos /> }.into_any();
    }
    if let Some((process, output)) = step::process_of(call).zip(output.clone()) {
        return view! { <ProcessReading process output /> }.into_any();
    }
    if let Some(id) = use_store().attempt_kept_by(call) {
        return on_demand!(attempts, |id: CallId, output: Option<Text>| view! { <KeptAttempt id output /> });
    }
    let path = argument("file_path");
    match (&*call.request.tool_name, output) {
        ("write_file", _) if call.argument("content").is_some() => {
            view! { <WrittenFile id path content=argument("content") /> }.into_any()
        }
        ("edit_file", _) => view! { <Edit id path old=argument("old_string") new=argument("new_string") /> }.into_any(),
        ("read_file", Some(output)) => view! { <ReadFile path output /> }.into_any(),
        ("grep", Some(output)) => view! { <SearchHits output pattern=argument("pattern") /> }.into_any(),
        ("ls" | "glob", Some(output)) => view! { <Code source=output /> }.into_any(),
        ("web_fetch" | "skill", Some(text)) => view! { <div class="document"><Markdown text /></div> }.into_any(),
        (_, output) => view! { <AnyTool arguments=call.parameters().clone() output /> }.into_any(),
    }
}

fn first_change(call: CallId) -> Option<FileChange> {
    use_store().changes_of(call).into_iter().flat_map(|entry| entry.files.changes).next()
}

#[component]
fn WrittenFile(id: CallId, path: Text, content: Text) -> impl IntoView {
    let file = move || view! { <TextFile path=path.clone() source=content.clone() /> };
    match first_change(id) {
        Some(change) => view! { <WithAuthors path=change.path version=change.after>{file()}</WithAuthors> }.into_any(),
        None => file().into_any(),
    }
}

/// The change as it was made, or as it was asked for if none was.
#[component]
fn Edit(id: CallId, path: Text, old: Text, new: Text) -> impl IntoView {
    match first_change(id) {
        Some(change) => view! { <DiffWithAuthors change /> }.into_any(),
        None => view! { <UnifiedDiff path diff=code::replacement(&old, &new) /> }.into_any(),
    }
}

#[component]
fn ReadFile(path: Text, output: Text) -> impl IntoView {
    let (first_line, content, note) = code::read_result(&output);
    view! {
        <div class="contents">
            {(!content.is_empty()).then(|| view! { <TextFile path source=content.into() first_line /> })}
            <p class="note plain" dir="auto">{note.to_owned()}</p>
        </div>
    }
}

/// The plan, with the file that the work had last produced by then.
#[component]
fn PlanUpdate(id: CallId, todos: Vec<Todo>) -> impl IntoView {
    let last_written = use_store().last_written(id).and_then(|FileChange { path, after, .. }| {
        let version = after?;
        Some(view! {
            <h3 dir="auto">{t!("Last written: {path}", path)}</h3>
            <StoredFile path version />
        })
    });
    view! {
        <div class="contents">
            <div class="document"><TodoList todos at_work=false /></div>
            {last_written}
        </div>
    }
}

#[component]
fn Delegation(id: CallId, brief: Text, report: Option<Text>) -> impl IntoView {
    view! {
        <div class="document">
            <a class="view" href=navigation::link(id.into(), None)>{t!("Open its trajectory →")}</a>
            <h3>{t!("Brief")}</h3>
            <Markdown text=brief />
            {report.map(|text| view! { <h3>{t!("Report")}</h3> <Markdown text /> })}
        </div>
    }
}

/// For a tool without a preview of its own.
#[component]
fn AnyTool(arguments: Arc<Value>, output: Option<Text>) -> impl IntoView {
    view! {
        <div class="contents">
            <h3>{t!("Arguments")}</h3>
            <Json value=arguments />
            {output.map(|source| view! { <h3>{t!("Result")}</h3> <Code source /> })}
        </div>
    }
}

#[component]
fn ResultImage(image: Attachment) -> impl IntoView {
    let extension = image.image.as_ref().and_then(|media_type| media_type.strip_prefix("image/")).unwrap_or("png");
    view! { <StoredFile path=format!("image.{extension}").into() version=files::version_of(&image) /> }
}

/// A call and its result as they are recorded.
#[component]
pub fn RawCall(call: Call) -> impl IntoView {
    let title = t!("Call {id} of {tool}", id = call.id(), tool = call.request.tool_name);
    let is_error = call.result.as_ref().is_some_and(|result| result.is_error);
    let result = match call.result {
        Some(result) => view! { <Code source=result.result.text() /> }.into_any(),
        None => view! { <Empty message=t!("There is none yet.") /> }.into_any(),
    };
    view! {
        <div class="contents">
            <h3 dir="auto">{title}</h3>
            <Json value=call.request.parameters />
            {call.edited.map(|value| view! { <h3>{t!("As you edited it")}</h3> <Json value /> })}
            <h3>{if is_error { t!("Error") } else { t!("Result") }}</h3>
            {result}
        </div>
    }
}
