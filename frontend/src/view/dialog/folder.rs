//! Choosing a folder of the server for a new session.

use crate::model::projects::{parent, with_slash};
use crate::net::browser;
use crate::store::{projects, use_store};
use crate::t;
use crate::view::form::{Form, TextField};
use crate::view::input::move_in_list;
use crate::view::reactive::{Keyed, local_signal};
use crate::view::widgets::{Button, Empty};
use braid_shared::api::Folders;
use leptos::prelude::*;

/// A path that can be typed, above the folders that it may go on to.
#[component]
pub fn FolderPicker() -> impl IntoView {
    let store = use_store();
    let path = local_signal(with_slash(store.project().folder().map_or("~", |folder| folder)));
    projects::forget_folders();
    Effect::new(move || projects::browse(path.get()));
    view! {
        <div class="contents" on:keydown=move_in_list>
            <Form submit_label=t!("Open") on_submit=move || projects::open_folder(path.read().trim())>
                <TextField label=t!("Folder on the server") value=path />
                <div class="results folders" role="group" aria-label=t!("Folders")>
                    // A new list gets new buttons, so that a press which began on one folder cannot end on another.
                    <Keyed key=move || store.folders().map(|it| it.map(|it| (it.path, it.names))) let:_listed>
                        {store.folders().map(|folders| match folders {
                            Ok(folders) => view! { <FolderList folders path /> }.into_any(),
                            Err(failure) => view! { <Empty message=failure.to_string() /> }.into_any(),
                        })}
                    </Keyed>
                </div>
            </Form>
        </div>
    }
}

#[component]
fn FolderList(folders: Folders, path: RwSignal<String>) -> impl IntoView {
    let row = move |class: &'static str, label: String, target: String| {
        let enter = move || {
            path.set(target.clone());
            browser::focus("dialog input");
        };
        view! { <Button class on_click=enter><span class="clip" dir="auto">{label}</span></Button> }
    };
    let inner = |name: &str| format!("{}{name}/", with_slash(&folders.path));
    let note = match (folders.names.is_empty(), folders.more) {
        (true, _) => Some(t!("No folders to go on to.")),
        (_, true) => Some(t!("There may be more. Type further to narrow the list.")),
        _ => None,
    };
    view! {
        {parent(&folders.path).map(|above| row("result up", t!("Parent folder").into(), above))}
        {folders.names.iter().map(|name| row("result folder", name.to_string(), inner(name))).collect_view()}
        {note.map(|message| view! { <Empty message /> })}
    }
}
