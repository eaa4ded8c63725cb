//! Choosing a provider, its key and a model.

use crate::store::{commands, report_error, use_store};
use crate::view::form::{Form, TextField, entered};
use crate::view::reactive::{local_memo, local_signal};
use crate::view::widgets::Button;
use braid_shared::api::ProviderChoice;
use leptos::prelude::*;
use web_sys::Event;

#[component]
pub fn ProviderForm() -> impl IntoView {
    let store = use_store();
    let providers = store.setup()?.providers.clone();
    let provider = local_signal(providers.first()?.clone());
    let key = local_signal(String::new());
    let address = local_signal(provider.read_untracked().base_url.to_string());
    let model = local_signal(String::new());

    let options = providers.iter().map(|provider| option_view(&provider.id, &provider.name)).collect_view();
    let choose_provider = move |event: Event| {
        let Some(chosen) = providers.iter().find(|provider| *provider.id == event_target_value(&event)) else { return };
        // A key must never be sent to another provider than the one that it was typed for.
        key.set(String::new());
        address.set(chosen.base_url.to_string());
        provider.set(chosen.clone());
        commands::forget_models();
    };
    let key_hint = move || match (provider.read().has_key, provider.read().needs_key) {
        (true, _) => "Leave empty to use the stored key",
        (false, true) => "Paste your key",
        (false, false) => "Usually not needed",
    };
    let choice = move || ProviderChoice {
        provider: provider.get().id,
        base_url: entered(address),
        api_key: entered(key),
        model: entered(model).unwrap_or_default(),
    };
    let with_model = move |command: fn(&ProviderChoice)| match entered(model) {
        Some(_) => command(&choice()),
        None => report_error("Enter a model's name, or list the models and choose one."),
    };
    let other_buttons =
        move || view! { <Button on_click=move || with_model(commands::test_provider)>"Test connection"</Button> };
    let where_kept = format!(
        "The key is stored on the server at {}, for its owner only. It is never sent back.",
        store.api_address()
    );
    Some(view! {
        <Form submit_label="Save" on_submit=move || with_model(commands::save_provider) other_buttons>
            <label>
                <span>"Provider"</span>
                <select aria-label="Provider" on:change=choose_provider>{options}</select>
            </label>
            {move || view! { <TextField label="API key" kind="password" value=key placeholder=key_hint() /> }}
            <TextField label="Address" kind="url" value=address placeholder="https://…/v1" />
            <div class="beside">
                <ModelField model />
                <Button on_click=move || commands::list_models(&choice())>"List models"</Button>
            </div>
            <p class="muted">{where_kept}</p>
        </Form>
    })
}

/// A text field, which becomes a list once the provider's models have been listed.
#[component]
fn ModelField(model: RwSignal<String>) -> impl IntoView {
    let store = use_store();
    let models = local_memo(move || store.provider_models());
    // A new list shows its first model.
    Effect::new(move || model.set(models.read().first().cloned().unwrap_or_default()));
    move || {
        let models = models.get();
        if models.is_empty() {
            return view! { <TextField label="Model" value=model placeholder="Its name at this provider" /> }
                .into_any();
        }
        view! {
            <label>
                <span>"Model"</span>
                <select aria-label="Model" bind:value=model>
                    {models.iter().map(|name| option_view(name, name)).collect_view()}
                </select>
            </label>
        }
        .into_any()
    }
}

fn option_view(value: &str, label: &str) -> AnyView {
    view! { <option value=value.to_owned()>{label.to_owned()}</option> }.into_any()
}
