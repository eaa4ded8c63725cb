//! What the server found, the choice of a provider, and the list of shortcuts.

use super::form::{field, form, given, labelled, options, refuse, value};
use crate::store::{self, Dialog, Topic, access, commands};
use crate::view::input::SHORTCUTS;
use crate::view::reactive::{Local, live, switch};
use crate::view::widgets::{banner, button, group, heading, maybe, opener, paragraph, span};
use braid_shared::api::{Found, ProviderChoice};
use leptos::prelude::*;

/// The settings.
pub fn overview() -> Vec<AnyView> {
    commands::load_setup(true);
    let buttons = vec![
        opener("", "Connect a provider", Dialog::Provider),
        opener("", "Session settings", Dialog::Options),
        opener("", "Keyboard shortcuts", Dialog::Shortcuts),
    ];
    let found = live(|| {
        let page = store::page(&[Topic::Page]);
        let setup = page.setup.as_ref()?;
        let sections = [
            (
                "Agent types",
                &setup.agents,
                "Only general-purpose. For more, add Markdown files to .braid/agents or .claude/agents.",
            ),
            ("Skills", &setup.skills, "None found. A skill is a folder with a SKILL.md."),
            ("MCP servers", &setup.mcp_servers, "None found. List them in .mcp.json."),
        ];
        let sections = sections.into_iter().flat_map(|(title, items, hint)| {
            let hint = items.is_empty().then(|| paragraph("muted", hint));
            [heading(title), group("contents", items.iter().map(found).chain(hint).collect())]
        });
        Some(group("contents", sections.collect()))
    });
    let server =
        vec![span("mono clip", &store::page(&[]).api.base), button("", "Forget the token", access::disconnect)];
    vec![group("actions", buttons), found, heading("Server"), group("file-head", server)]
}

fn found(item: &Found) -> AnyView {
    let error = item.error.as_ref().map(|error| banner("banner error", error, Vec::new()));
    let name = group("label", vec![span("name", &item.name), span("meta mono clip", &item.source)]);
    group("found", vec![name, paragraph("muted", &braid_shared::text::headline(&item.description, 240)), maybe(error)])
}

fn choice() -> ProviderChoice {
    let (base_url, api_key) = (given("address"), given("key"));
    ProviderChoice { provider: value("provider").into(), base_url, api_key, model: value("model").into() }
}

fn with_model(act: fn(&ProviderChoice)) {
    if given("model").is_some() {
        act(&choice())
    } else {
        refuse("Enter a model's name, or list the models and choose one.")
    }
}

/// Choosing a provider, its key and a model.
pub fn provider() -> Option<Vec<AnyView>> {
    let page = store::page(&[]);
    let providers = page.setup.as_ref()?.providers.clone();
    let names = options(&mut providers.iter().map(|provider| (&*provider.id, &*provider.name)));
    let chosen = Local::new(0);
    let ids: Vec<_> = providers.iter().map(|provider| provider.id.clone()).collect();
    let choose = move |_: web_sys::Event| {
        commands::forget_models();
        chosen.set(ids.iter().position(|id| **id == *value("provider")).unwrap_or_default());
    };
    let details = switch(
        move || Some(chosen.get()),
        move |at| {
            let provider = providers.get(at)?;
            let hint = match (provider.has_key, provider.needs_key) {
                (true, _) => "Leave empty to use the stored key",
                (false, true) => "Paste your key",
                (false, false) => "Usually not needed",
            };
            let key = field("API key", "key", "password", "", hint);
            Some(group("contents", vec![key, field("Address", "address", "url", &provider.base_url, "https://…/v1")]))
        },
    );
    let model = switch(
        || Some(store::page(&[Topic::Dialog]).models.clone()),
        |models| {
            let names = options(&mut models.iter().map(|name| (&**name, &**name)));
            Some(match names.is_empty() {
                true => field("Model", "model", "text", "", "Its name at this provider"),
                false => {
                    labelled("Model", view! { <select name="model" aria-label="Model">{names}</select> }.into_any())
                }
            })
        },
    );
    let custody =
        format!("The key is stored on the server at {}, for its owner only. It is never sent back.", page.api.base);
    let controls = vec![
        labelled(
            "Provider",
            view! { <select name="provider" aria-label="Provider" on:change=choose>{names}</select> }.into_any(),
        ),
        details,
        group("beside", vec![model, button("", "List models", || commands::list_models(&choice()))]),
        paragraph("muted", &custody),
    ];
    let test = button("", "Test connection", || with_model(commands::test_provider));
    Some(vec![form(controls, vec![test], "Save", || with_model(commands::save_provider))])
}

/// The shortcuts.
pub fn shortcuts() -> Vec<AnyView> {
    let in_fields = [
        ("Enter", "Send the message"),
        ("Shift Enter", "Start a new line"),
        ("Esc", "Close a dialog, or leave the message box"),
    ];
    let keys = in_fields.into_iter().chain(SHORTCUTS.iter().map(|(key, meaning, _)| (*key, *meaning)));
    let mut rows: Vec<_> =
        keys.map(|(key, meaning)| group("shortcut", vec![span("", meaning), span("kbd", key)])).collect();
    rows.push(paragraph(
        "muted",
        "Single keys work outside text fields. Arrow keys move along tabs, sliders and pane edges.",
    ));
    rows
}
