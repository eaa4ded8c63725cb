//! What the server found, and the list of shortcuts.

use crate::store::{Dialog, access, commands, use_store};
use crate::t;
use crate::view::input::SHORTCUTS;
use crate::view::widgets::{Banner, Button, DialogButton, Tone};
use braid_shared::{api::Found, text};
use leptos::prelude::*;

const DESCRIPTION_BYTES: usize = 240;

#[component]
pub fn Overview() -> impl IntoView {
    let store = use_store();
    commands::reload_setup();
    let found = move || {
        let setup = store.setup()?;
        let unused = Some(setup.unused.clone()).filter(|unused| !unused.is_empty());
        Some(view! {
            <FoundList
                title=t!("Instructions")
                items=setup.instructions.clone()
                if_none=t!("None found. Write them in AGENTS.md or CLAUDE.md.")
            />
            <FoundList
                title=t!("Agent types")
                items=setup.agents.clone()
                if_none=t!("Only general-purpose. For more, add Markdown files to .braid/agents or .claude/agents.")
            />
            <FoundList
                title=t!("Skills")
                items=setup.skills.clone()
                if_none=t!("None found. A skill is a folder with a SKILL.md.")
            />
            <FoundList
                title=t!("Commands")
                items=setup.commands.clone()
                if_none=t!("None found. Add Markdown files to .braid/commands or .claude/commands.")
            />
            <FoundList
                title=t!("Hooks")
                items=setup.hooks.clone()
                if_none=t!("None found. List them in .braid/hooks.json or .claude/settings.json.")
            />
            <FoundList
                title=t!("MCP servers")
                items=setup.mcp_servers.clone()
                if_none=t!("None found. List them in .mcp.json.")
            />
            {unused.map(|items| view! { <FoundList title=t!("Settings for other agents") items if_none="" /> })}
        })
    };
    view! {
        <div class="actions">
            <DialogButton dialog=Dialog::Provider>{t!("Connect a provider")}</DialogButton>
            <DialogButton dialog=Dialog::Options>{t!("Session settings")}</DialogButton>
            <DialogButton dialog=Dialog::Permissions>{t!("Permissions")}</DialogButton>
            <DialogButton dialog=Dialog::Shortcuts>{t!("Keyboard shortcuts")}</DialogButton>
        </div>
        {found}
        <h3>{t!("Server")}</h3>
        <div class="file-head">
            <span class="mono clip">{store.api_address()}</span>
            <Button on_click=access::disconnect>{t!("Forget the token")}</Button>
        </div>
    }
}

#[component]
fn FoundList(title: &'static str, items: Vec<Found>, if_none: &'static str) -> impl IntoView {
    view! {
        <h3>{title}</h3>
        {items.is_empty().then(|| view! { <p class="muted">{if_none}</p> })}
        {items.into_iter().map(|item| view! { <FoundItem item /> }).collect_view()}
    }
}

#[component]
fn FoundItem(item: Found) -> impl IntoView {
    let notes = item.notes.iter().map(|note| &**note).collect::<Vec<_>>().join(" ");
    view! {
        <div class="found">
            <div class="label">
                <span class="name" dir="auto">{item.name.to_string()}</span>
                <span class="meta mono clip" dir="auto">{item.source.to_string()}</span>
            </div>
            <p class="muted" dir="auto">{text::headline(&item.description, DESCRIPTION_BYTES)}</p>
            {item.error.map(|error| view! { <Banner tone=Tone::Error message=error.to_string() /> })}
            {(!notes.is_empty()).then(|| view! { <Banner tone=Tone::Warning message=notes /> })}
        </div>
    }
}

#[component]
pub fn Shortcuts() -> impl IntoView {
    let row = |key: &'static str, meaning: &'static str| {
        view! { <div class="shortcut"><span>{meaning}</span><span class="kbd">{key}</span></div> }
    };
    view! {
        {row("Enter", t!("Send the message"))}
        {row("Shift Enter", t!("Start a new line"))}
        {row("Esc", t!("Close a dialog, or leave the message box"))}
        {SHORTCUTS.iter().map(|shortcut| row(shortcut.key, shortcut.meaning)).collect_view()}
        <p class="muted">{t!("Single keys work outside text fields. Arrow keys move along tabs, sliders and pane edges.")}</p>
    }
}
