//! The chat's header: the session's title, where it works and what it has cost, and its menus.

use crate::model::run;
use crate::store::{Dialog, commands, use_store};
use crate::t;
use crate::view::reactive::Show;
use crate::view::widgets::{Button, DialogButton, Menu};
use braid_shared::text::headline;
use leptos::prelude::*;

const FILE_NAME_BYTES: usize = 60;

#[component]
pub fn ChatHeader() -> impl IntoView {
    let store = use_store();
    let title = move || match store.open_session() {
        Some(_) => run::title(&store.title()),
        None => t!("New session").into(),
    };
    let export = move |format: &str, extension: &str| {
        let name = format!("{}.{extension}", headline(&title(), FILE_NAME_BYTES));
        commands::download(&format!("export?format={format}"), name);
    };
    let workspace = move || store.settings().workspace.to_string();
    view! {
        <div class="pane-head">
            <div class="titles">
                <h2 class="clip" dir="auto">{title}</h2>
                <span class="meta clip" title=workspace>{move || store.whereabouts()}</span>
            </div>
            <Show when=move || store.is_loaded() && !store.is_export()>
                <div class="actions">
                    <Menu id="share" label=t!("Share")>
                        <Button on_click=move || export("html", "html")>{t!("HTML page")}</Button>
                        <Button on_click=move || export("markdown", "md")>"Markdown"</Button>
                        <Button on_click=move || export("atif", "json")>"ATIF"</Button>
                    </Menu>
                    <Menu id="more" label=t!("More")>
                        <DialogButton dialog=Dialog::Rename>{t!("Rename")}</DialogButton>
                        <Show when=move || !store.is_read_only()>
                            <DialogButton dialog=Dialog::Options>{t!("Session settings")}</DialogButton>
                        </Show>
                        <DialogButton dialog=Dialog::Delete>{t!("Delete")}</DialogButton>
                        <p class="meta">{move || store.total_usage()}</p>
                    </Menu>
                </div>
            </Show>
        </div>
    }
}
