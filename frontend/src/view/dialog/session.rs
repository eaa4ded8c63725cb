//! A session's own settings, its title, and deleting it.

use super::form::{field, form, given, refuse};
use crate::store::{self, Dialog, commands};
use crate::view::chat::composer::MODES;
use crate::view::widgets::{button, opener, paragraph};
use braid_shared::Budget;
use braid_shared::api::{DEMO_MODEL, SessionOptions};
use leptos::prelude::*;

/// Model, workspace and budget.
pub fn options() -> Vec<AnyView> {
    let settings = store::settings();
    let begun = !store::session(&[]).state.main.entries.is_empty();
    let workspace = if begun {
        paragraph("muted", &format!("The workspace is {}. A new session can have another.", settings.workspace))
    } else {
        field("Workspace", "workspace", "text", &settings.workspace, "A folder on the server")
    };
    let (Budget { tokens, micro_usd }, (mode, meaning)) = (settings.budget, MODES[settings.mode as usize]);
    let controls = vec![
        field("Model", "model", "text", &settings.model, "provider/name"),
        workspace,
        field(
            "Tokens a run may use",
            "tokens",
            "text",
            &tokens.map(|it| it.to_string()).unwrap_or_default(),
            "No limit",
        ),
        field(
            "Dollars a run may cost",
            "dollars",
            "text",
            &micro_usd.map(braid_shared::money::exact).unwrap_or_default(),
            "No limit",
        ),
        paragraph("muted", "At either limit the run pauses and asks. Cost counts only where a price is known."),
        paragraph("muted", &format!("Mode: {mode}. {meaning}")),
    ];
    let save = move || {
        let tokens = given("tokens").map(|tokens| tokens.parse().ok());
        let micro_usd = given("dollars").map(|dollars| braid_shared::money::parse(&dollars));
        if tokens == Some(None) || micro_usd == Some(None) {
            return refuse("Write tokens as digits, such as 500000, and dollars such as 2.50.");
        }
        commands::configure(SessionOptions {
            model: given("model").filter(|model| *model != settings.model),
            workspace: given("workspace").filter(|workspace| *workspace != settings.workspace),
            budget: Some(Budget { tokens: tokens.flatten(), micro_usd: micro_usd.flatten() }),
            ..SessionOptions::default()
        });
    };
    vec![form(controls, vec![opener("", "Connect a provider", Dialog::Provider)], "Save", save)]
}

/// A new title.
pub fn rename() -> Vec<AnyView> {
    let title = field("Title", "title", "text", &store::session(&[]).state.title, "");
    let save = || commands::configure(SessionOptions { title: given("title"), ..SessionOptions::default() });
    vec![form(vec![title], Vec::new(), "Save", save)]
}

/// The question before deleting.
pub fn delete() -> Vec<AnyView> {
    let files = if store::settings().model == DEMO_MODEL {
        "So does the demo's scratch folder, unless another session uses it or it holds anything but this demo's own work."
    } else {
        "The files in the workspace stay as they are."
    };
    let warning = ["Its transcript, uploads and file history go for good. ", files].concat();
    let cancel = button("", "Cancel", || store::show_dialog(None));
    vec![form(vec![paragraph("", &warning)], vec![cancel], "Delete", commands::delete)]
}
