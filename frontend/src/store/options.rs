//! Choosing a session's settings: the models on offer, checking a choice, and keeping it for a new session.

use super::composer::outbox;
use super::{Topic, close_dialog, commands, edit, navigation, page, report_error, settings};
use crate::net::api::{Failure, json, parse};
use crate::net::{browser, tab_storage};
use crate::t;
use braid_shared::api::{Provider, ProviderChoice, SessionOptions, SettingsCheck, SettingsProblem};
use braid_shared::{ListedModel, Mode, Text};
use gloo_net::http::Method;

/// What one provider offers.
#[derive(Clone)]
pub struct Offer {
    /// The provider.
    pub provider: Provider,
    /// Its models, or why they could not be listed. Absent until it has answered.
    pub models: Option<Result<Vec<ListedModel>, Failure>>,
}

/// Asks each provider that the user has set up for its models.
pub fn list_offers() {
    let providers = page().setup.as_ref().map(|setup| setup.providers.clone()).unwrap_or_default();
    let configured = providers.into_iter().filter(|provider| provider.is_configured);
    let offers: Vec<Offer> = configured.map(|provider| Offer { provider, models: None }).collect();
    edit(&[Topic::Offers]).offers.clone_from(&offers);
    for Offer { provider, .. } in offers {
        let api = page().api.clone();
        let choice = ProviderChoice { provider: provider.id.clone(), ..ProviderChoice::default() };
        browser::spawn(async move {
            let models = api.call(Method::POST, "provider/limits", &json(&choice)).await.and_then(|it| parse(&it));
            if let Some(offer) = edit(&[Topic::Offers]).offers.iter_mut().find(|it| it.provider.id == provider.id) {
                offer.models = Some(models);
            }
        });
    }
}

/// Saves the options that are present and closes the dialog, unless a run could not start with them.
pub fn check_and_save(options: SessionOptions) {
    let current = settings();
    // A model that has stopped working is no reason to refuse a change that has nothing to do with it.
    let needs_prices = options.budget.is_some_and(|budget| budget.micro_usd.is_some());
    let model = options.model.clone().or(needs_prices.then_some(current.model)).unwrap_or_default();
    let workspace = options.workspace.clone().unwrap_or(current.workspace);
    let body =
        json(&SessionOptions { model: Some(model.clone()), workspace: Some(workspace.clone()), ..options.clone() });
    let on_answer = move |answer: Result<String, Failure>| {
        match parse::<SettingsCheck>(&answer?)?.problem {
            Some(problem) => report_error(explain(problem, &model, &workspace)),
            None => commands::configure(options),
        }
        Ok(())
    };
    commands::send(Method::POST, "settings/check".into(), body, Box::new(on_answer));
}

/// Changes the open session's settings, or what a new session will start with. `typed` is the command that asks for it.
pub(super) fn change(options: SessionOptions, typed: &str) {
    if page().open.is_some() || outbox::is_creating_session() {
        return outbox::configure(options, typed);
    }
    // The address keeps the folder.
    if let Some(workspace) = options.workspace.filter(|workspace| *workspace != settings().workspace) {
        navigation::go(&navigation::new_session_link(workspace));
    }
    let earlier = page().options.clone();
    keep(SessionOptions {
        model: options.model.or(earlier.model),
        effort: options.effort.or(earlier.effort),
        mode: options.mode.or(earlier.mode),
        budget: options.budget.or(earlier.budget),
        ..earlier
    });
    close_dialog();
    commands::ensure_setup();
}

fn storage_key() -> String {
    format!("options {}", page().api.base)
}

/// Sets what a new session will start with. Like its draft, that outlasts a reload of this tab.
pub(super) fn keep(options: SessionOptions) {
    tab_storage::set(&storage_key(), &serde_json::to_string(&options).unwrap_or_default());
    edit(&[Topic::Page]).options = options;
}

/// Forgets that, once a session has got it.
pub(super) fn forget() {
    keep(SessionOptions::default());
}

/// Takes up what was chosen for a new session. Full access lapses once the user goes to another session or folder.
pub(super) fn restore() {
    let kept: SessionOptions = serde_json::from_str(&tab_storage::get(&storage_key())).unwrap_or_default();
    let workspace = page().options.workspace.clone();
    let is_same_place = page().open.is_none() && kept.workspace == workspace;
    keep(SessionOptions { mode: kept.mode.filter(|mode| *mode != Mode::Full || is_same_place), workspace, ..kept });
}

fn explain(problem: SettingsProblem, model: &Text, workspace: &Text) -> String {
    let provider = model.split('/').next().unwrap_or_default();
    match problem {
        SettingsProblem::NoFolder => t!("There is no folder {workspace} on the server.", workspace),
        SettingsProblem::ModelName => t!("Write the model as provider/name, such as ollama/qwen3.").into(),
        SettingsProblem::UnknownProvider => {
            t!("There is no provider called {provider}. “Connect a provider” lists them.", provider)
        }
        SettingsProblem::NotConnected => t!("{provider} is not connected yet. Choose “Connect a provider”.", provider),
        SettingsProblem::NoPrices => t!("The prices of {model} are not known. Limit tokens instead of dollars.", model),
    }
}
