//! A file, shown in the way that suits its kind. Nothing in it ever runs or is fetched.

use super::document::Document;
use super::excerpt::Excerpt;
use super::listing::{Code, Table, UnifiedDiff};
use super::moment::AtVersion;
use super::prose::Markdown;
use super::web_page::WebPage;
use crate::model::links::Lines;
use crate::model::{files, format};
use crate::net::browser;
use crate::store::resources::{self, Loaded, Origin};
use crate::store::{commands, use_store};
use crate::t;
use crate::view::on_demand::on_demand;
use crate::view::reactive::{Keyed, Show, local_signal};
use crate::view::widgets::{Button, Choice, Empty};
use braid_shared::api::{Diff, blob_path};
use braid_shared::{FileChange, FileVersion, Text};
use leptos::prelude::*;
use std::rc::Rc;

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
        None => view! { <div class="loading"><Empty message=t!("Loading…") /></div> }.into_any(),
        Some(Ok(value)) => children(value).into_any(),
        Some(Err(failure)) => view! { <NotFetched reason=failure.to_string() /> }.into_any(),
    };
    view! { <Keyed key=outcome children=content /> }
}

#[component]
fn NotFetched(reason: String) -> impl IntoView {
    let retry = || view! { <Button on_click=resources::forget_failures>{t!("Try again")}</Button> };
    view! { <div class="not-fetched"><Empty message=reason /> {(!use_store().is_export()).then(retry)}</div> }
}

/// Saves a version of a file. There is no button if its content was not kept.
#[component]
pub fn DownloadButton(#[prop(optional)] class: &'static str, path: Text, version: FileVersion) -> impl IntoView {
    let hash = version.hash?;
    let download = move || commands::download(&blob_path(&hash), files::name(&path).into());
    Some(view! { <Button class on_click=download>{t!("Download")}</Button> })
}

/// One version of a file that the session has kept.
#[component]
pub fn StoredFile(path: Text, version: FileVersion, #[prop(optional_no_strip)] lines: Option<Lines>) -> impl IntoView {
    let size = version.size;
    let Some(hash) = version.hash.clone() else {
        let message = t!("This file's content ({size}) was not kept.", size = format::bytes(size));
        return view! { <Empty message /> }.into_any();
    };
    if version.link {
        let show = |target: Rc<[u8]>| {
            view! { <Empty message=t!("A link to {target}", target = String::from_utf8_lossy(&target)) /> }
        };
        return view! { <Fetched load=move || resources::blob(&hash) children=show /> }.into_any();
    }
    view! { <AtVersion path=path.clone() version><AnyFile path size origin=Origin::Stored(hash) lines /></AtVersion> }
        .into_any()
}

/// A file of any kind. A text file opens at `lines`, if there are any.
#[component]
pub fn AnyFile(path: Text, size: u64, origin: Origin, lines: Option<Lines>) -> impl IntoView {
    if files::is_document(&path) {
        if use_store().is_export() {
            let message = t!("An exported page cannot preview a PDF or a workbook. Download it to open it.");
            return view! { <Empty message /> }.into_any();
        }
        return on_demand!(previews, |origin: Origin| view! { <Document origin /> });
    }
    if size > PREVIEW_BYTES {
        let message =
            t!("At {size} this file is too large to preview. Download it instead.", size = format::bytes(size));
        return view! { <Empty message /> }.into_any();
    }
    if let Some(media_type) = files::bitmap_type(&path) {
        let show = move |content: Rc<[u8]>| image(&path, media_type, &content);
        return view! { <Fetched load=move || resources::content(&origin) children=show /> }.into_any();
    }
    let show = move |source: Text| {
        if source.contains('\0') {
            return view! { <Empty message=t!("This file is not text. Download it to open it.") /> }.into_any();
        }
        let path = path.clone();
        match lines {
            Some(lines) => view! { <Excerpt path source lines /> }.into_any(),
            None => view! { <TextFile path source /> }.into_any(),
        }
    };
    view! { <Fetched load=move || resources::text(&origin) children=show /> }.into_any()
}

/// What a change did to its file.
#[component]
pub fn ChangeDiff(change: FileChange) -> impl IntoView {
    let FileChange { path, after, .. } = change.clone();
    let show = move |diff: Diff| match after.clone() {
        Some(version) if diff.binary || files::is_document(&path) => {
            view! { <StoredFile path=path.clone() version /> }.into_any()
        }
        _ if diff.unified.is_empty() => view! { <Empty message=t!("No line of text changed.") /> }.into_any(),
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
        return view! { <Empty message=t!("This file is empty.") /> }.into_any();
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
                <Choice pressed=move || !shows_source.get() on_click=move || shows_source.set(false)>
                    {t!("Rendered")}
                </Choice>
                <Choice pressed=move || shows_source.get() on_click=move || shows_source.set(true)>
                    {t!("Source")}
                </Choice>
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
        // The byte order mark overrules the encoding that the file names, which it no longer has.
        "svg" => |path, source| image(&path, "image/svg+xml", ["\u{feff}", &source].concat().as_bytes()),
        "html" | "htm" => {
            |path, source| on_demand!(previews, |path: Text, source: Text| view! { <WebPage path source /> })
        }
        _ => return None,
    })
}

/// In an `img` element, an SVG's scripts do not run and its references are not followed.
pub(super) fn image(path: &str, media_type: &str, content: &[u8]) -> AnyView {
    let address = browser::data_url(media_type, content);
    view! { <div class="picture"><img src=address alt=path.to_owned() /></div> }.into_any()
}
