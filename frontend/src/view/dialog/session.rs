//! A session's own settings, its title, and deleting it.

use super::model_picker::{EffortPicker, ModelPicker};
use crate::store::{Dialog, close_dialog, commands, options, report_error, use_store};
use crate::t;
use crate::view::form::{Form, TextField, entered};
use crate::view::reactive::local_signal;
use crate::view::widgets::{Button, DialogButton};
use braid_shared::api::{DEMO_MODEL, SessionOptions};
use braid_shared::{Budget, money};
use leptos::prelude::*;

/// Model, effort, workspace and budget.
#[component]
pub fn OptionsForm() -> impl IntoView {
    let store = use_store();
    let settings = store.settings();
    let budget = settings.budget.without_zeros();
    let model = local_signal(settings.model.to_string());
    let effort = local_signal(settings.effort);
    let workspace = local_signal(settings.workspace.to_string());
    let tokens = local_signal(budget.tokens.map(|tokens| tokens.to_string()).unwrap_or_default());
    let dollars = local_signal(budget.micro_usd.map(money::exact).unwrap_or_default());

    let workspace_field = if store.has_begun() {
        let note = t!("The workspace is {path}. A new session can have another.", path = settings.workspace);
        view! { <p class="muted plain">{note}</p> }.into_any()
    } else {
        view! { <TextField label=t!("Workspace") value=workspace placeholder=t!("A folder on the server") /> }
            .into_any()
    };
    let save = move || {
        if entered(model).is_none() && !settings.model.is_empty() {
            return report_error(t!("Write the model as provider/name, such as ollama/qwen3."));
        }
        match parse_budget(entered(tokens).as_deref(), entered(dollars).as_deref()) {
            Ok(budget) => options::check_and_save(SessionOptions {
                model: entered(model).filter(|model| *model != settings.model),
                effort: Some(effort.get()).filter(|effort| *effort != settings.effort),
                workspace: entered(workspace).filter(|workspace| *workspace != settings.workspace),
                budget: Some(budget),
                ..SessionOptions::default()
            }),
            Err(problem) => report_error(problem),
        }
    };
    let other_buttons = || view! { <DialogButton dialog=Dialog::Provider>{t!("Connect a provider")}</DialogButton> };
    view! {
        <Form submit_label=t!("Save") on_submit=save other_buttons>
            <ModelPicker model />
            <EffortPicker effort />
            <p class="muted">{store.is_running().then(|| t!("The model and the effort apply from the next run."))}</p>
            {workspace_field}
            <TextField label=t!("Tokens a run may use") value=tokens placeholder=t!("No limit") />
            <TextField label=t!("Dollars a run may cost") value=dollars placeholder=t!("No limit") />
            <p class="muted">{t!("At either limit the run pauses and asks. Empty or 0 means no limit.")}</p>
        </Form>
    }
}

fn parse_budget(tokens: Option<&str>, dollars: Option<&str>) -> Result<Budget, &'static str> {
    let tokens = tokens.unwrap_or("0").parse().map_err(|_| t!("Write the tokens as digits, such as 500000."))?;
    let micro_usd = money::parse(dollars.unwrap_or("0")).ok_or(t!("Write the dollars as a number, such as 2.50."))?;
    Ok(Budget { tokens: Some(tokens), micro_usd: Some(micro_usd) }.without_zeros())
}

#[component]
pub fn RenameForm() -> impl IntoView {
    let title = local_signal(use_store().title().to_string());
    let save = move || commands::configure(SessionOptions { title: entered(title), ..SessionOptions::default() });
    view! {
        <Form submit_label=t!("Save") ready=move || entered(title).is_some() on_submit=save>
            <TextField label=t!("Title") value=title />
        </Form>
    }
}

/// The question before deleting.
#[component]
pub fn DeleteForm() -> impl IntoView {
    let consequences = if use_store().settings().model == DEMO_MODEL {
        t!("Its transcript, uploads and file history go for good. So does the demo's scratch folder, unless another \
            session uses it or it holds anything but this demo's own work.")
    } else {
        t!("Its transcript, uploads and file history go for good. The files in the workspace stay as they are.")
    };
    let other_buttons = || view! { <Button on_click=close_dialog>{t!("Cancel")}</Button> };
    view! {
        <Form submit_label=t!("Delete") on_submit=commands::delete other_buttons>
            <p>{consequences}</p>
            <p>{(!use_store().processes().is_empty()).then(|| t!("Its background processes are stopped."))}</p>
        </Form>
    }
}
