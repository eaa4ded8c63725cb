//! The chat's header: the session's title and usage, and its menus.

use crate::store::{Dialog, commands, use_store};
use crate::view::reactive::Show;
use crate::view::widgets::{Button, DialogButton, Menu};
use braid_shared::text::headline;
use leptos::prelude::*;

const FILE_NAME_BYTES: usize = 60;

#[component]
pub fn ChatHeader() -> impl IntoView {
    let store = use_store();
    let title = move || match store.title() {
        _ if store.open_session().is_none() => "New session".to_owned(),
        title if title.is_empty() => "Untitled".to_owned(),
        title => title.to_string(),
    };
    let export = move |format: &str, extension: &str| {
        let name = format!("{}.{extension}", headline(&title(), FILE_NAME_BYTES));
        commands::download(&format!("export?format={format}"), name);
    };
    view! {
        <div class="pane-head">
            <div class="titles">
                <h2 class="clip" dir="auto">{title}</h2>
                <span class="meta clip">{move || store.total_usage()}</span>
            </div>
            <Show when=move || store.is_loaded() && !store.is_export()>
                <div class="actions">
                    <Menu id="export" label="Export">
                        <Button on_click=move || export("html", "html")>"HTML page"</Button>
                        <Button on_click=move || export("markdown", "md")>"Markdown"</Button>
                        <Button on_click=move || export("atif", "json")>"ATIF"</Button>
                    </Menu>
                    <Menu id="more" label="More">
                        <DialogButton dialog=Dialog::Rename>"Rename"</DialogButton>
                        <DialogButton dialog=Dialog::Delete>"Delete"</DialogButton>
                    </Menu>
                </div>
            </Show>
        </div>
    }
}
