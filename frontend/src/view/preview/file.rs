//! A file, shown in the way that suits its kind. Nothing in it ever runs or is fetched.

use super::listing::{Code, Table, UnifiedDiff};
use super::prose::Markdown;
use crate::model::{files, format};
use crate::net::browser;
use crate::store::commands;
use crate::store::resources::{self, Loaded};
use crate::view::reactive::{Keyed, Show, local_signal};
use crate::view::widgets::{Button, Choice, Empty};
use braid_shared::api::{Diff, blob_path};
use braid_shared::{FileChange, FileVersion, Text};
use leptos::prelude::*;
use std::rc::Rc;
use web_sys::{Event, HtmlIFrameElement};

/// The largest file that is fetched to be shown.
pub const PREVIEW_BYTES: u64 = 8 * 1024 * 1024;

/// Something fetched on demand: a placeholder, then its children or the reason why it did not come.
#[component]
pub fn Fetched<T, LoadFn, ChildrenFn, V>(load: LoadFn, children: ChildrenFn) -> impl IntoView
where
    T: 'static,
    LoadFn: Fn() -> Loaded<T> + Clone + Send + Sync + 'static,
    ChildrenFn: Fn(T) -> V + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let outcome = {
        let load = load.clone();
        move || load().map(|loaded| loaded.is_ok())
    };
    let content = move |_| match load() {
        None => view! { <div class="loading"><Empty message="Loading…" /></div> }.into_any(),
        Some(Ok(value)) => children(value).into_any(),
        Some(Err(failure)) => view! { <Empty message=failure.to_string() /> }.into_any(),
    };
    view! { <Keyed key=outcome children=content /> }
}

/// Saves a version of a file. There is no button if its content was not kept.
#[component]
pub fn DownloadButton(#[prop(optional)] class: &'static str, path: Text, version: FileVersion) -> impl IntoView {
    let hash = version.hash?;
    let download = move || commands::download(&blob_path(&hash), files::name(&path).into());
    Some(view! { <Button class on_click=download>"Download"</Button> })
}

/// One version of a file that the session has kept.
#[component]
pub fn StoredFile(path: Text, version: FileVersion) -> impl IntoView {
    let size = format::bytes(version.size);
    let Some(hash) = version.hash else {
        return view! { <Empty message=format!("This file's content ({size}) was not kept.") /> }.into_any();
    };
    if version.size > PREVIEW_BYTES {
        let message = format!("At {size} this file is too large to preview. Download it instead.");
        return view! { <Empty message /> }.into_any();
    }
    let is_link = version.link;
    let show = move |content: Rc<[u8]>| {
        if is_link {
            view! { <Empty message=format!("A link to {}", String::from_utf8_lossy(&content)) /> }.into_any()
        } else if let Some(media_type) = files::bitmap_type(&path) {
            image(&path, media_type, &content)
        } else if content.contains(&0) {
            view! { <Empty message="This file is not text. Download it to open it." /> }.into_any()
        } else {
            view! { <TextFile path=path.clone() source=Text::from(&*String::from_utf8_lossy(&content)) /> }.into_any()
        }
    };
    view! { <Fetched load=move || resources::blob(&hash) children=show /> }.into_any()
}

/// What a change did to its file.
#[component]
pub fn ChangeDiff(change: FileChange) -> impl IntoView {
    let FileChange { path, after, .. } = change.clone();
    let show = move |diff: Diff| match after.clone() {
        Some(version) if diff.binary => view! { <StoredFile path=path.clone() version /> }.into_any(),
        _ if diff.unified.is_empty() => view! { <Empty message="No line of text changed." /> }.into_any(),
        after => view! { <UnifiedDiff path=path.clone() diff=diff.unified after /> }.into_any(),
    };
    view! { <Fetched load=move || resources::diff(&change) children=show /> }
}

/// A text file, or its lines from `first_line` on. A whole one that can be rendered has a switch to its source.
#[component]
pub fn TextFile(path: Text, source: Text, #[prop(default = 1)] first_line: usize) -> impl IntoView {
    let source = files::without_bom(source);
    let language = files::extension(&path);
    if source.is_empty() {
        return view! { <Empty message="This file is empty." /> }.into_any();
    }
    let Some(render) = renderer(&language).filter(|_| first_line <= 1) else {
        return view! { <Code language source first_line /> }.into_any();
    };
    let shows_source = local_signal(false);
    let rendered = {
        let source = source.clone();
        move || render(path.clone(), source.clone())
    };
    view! {
        <div class="rendered">
            <div class="segments">
                <Choice pressed=move || !shows_source.get() on_click=move || shows_source.set(false)>"Rendered"</Choice>
                <Choice pressed=move || shows_source.get() on_click=move || shows_source.set(true)>"Source"</Choice>
            </div>
            <Show when=move || shows_source.get() fallback=rendered>
                <Code language=language.clone() source=source.clone() />
            </Show>
        </div>
    }
    .into_any()
}

/// How to show a file with this extension, given its path and source, if there is a better way than as code.
fn renderer(extension: &str) -> Option<fn(Text, Text) -> AnyView> {
    Some(match extension {
        "md" | "markdown" => |path, text| view! { <div class="document"><Markdown text path /></div> }.into_any(),
        "csv" => |_, source| view! { <Table source delimiter=b',' /> }.into_any(),
        "tsv" => |_, source| view! { <Table source delimiter=b'\t' /> }.into_any(),
        "svg" => |path, source| image(&path, "image/svg+xml", source.as_bytes()),
        "html" | "htm" => |_, source| view! { <WebPage source /> }.into_any(),
        _ => return None,
    })
}

/// In an `img` element, an SVG's scripts do not run and its references are not followed.
fn image(path: &str, media_type: &str, content: &[u8]) -> AnyView {
    let address = browser::data_url(media_type, content);
    view! { <div class="picture"><img src=address alt=path.to_owned() /></div> }.into_any()
}

/// `preview.html` runs without the page's origin, and shows the text in a further frame that has no scripts.
#[component]
fn WebPage(source: Text) -> impl IntoView {
    let address = browser::find("#preview").and_then(|link| link.get_attribute("href")).unwrap_or_default();
    let send_source = move |event: Event| {
        if let Some(frame) = event_target::<HtmlIFrameElement>(&event).content_window() {
            let _ = frame.post_message(&(*source).into(), "*");
        }
    };
    view! { <iframe title="HTML preview" sandbox="allow-scripts" src=address on:load=send_source></iframe> }
}
