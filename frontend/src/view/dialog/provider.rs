//! Choosing a provider, its key and a model.

use crate::model::address::with_scheme;
use crate::model::provider::{in_use, key_hint};
use crate::model::words;
use crate::store::{dismiss_feedback, provider, use_store};
use crate::t;
use crate::view::chat_focus;
use crate::view::form::{Form, TextField, entered};
use crate::view::reactive::{Keyed, local_signal};
use crate::view::widgets::Button;
use braid_shared::api::{Provider, ProviderChoice};
use leptos::prelude::*;
use web_sys::Event;

/// What has been entered for one provider. Each has its own, so a key never goes to another than it was typed for.
#[derive(Clone, Copy)]
struct Entry {
    provider: StoredValue<Provider>,
    key: RwSignal<String>,
    address: RwSignal<String>,
    model: RwSignal<String>,
    listed_models: RwSignal<Vec<String>>,
}

impl Entry {
    fn new(provider: &Provider) -> Self {
        Self {
            provider: StoredValue::new(provider.clone()),
            key: local_signal(String::new()),
            address: local_signal(provider.base_url.to_string()),
            model: local_signal(String::new()),
            listed_models: local_signal(Vec::new()),
        }
    }

    fn choice(self) -> ProviderChoice {
        ProviderChoice {
            provider: self.provider.get_value().id,
            base_url: entered(self.address).map(|address| with_scheme(&address).into()),
            api_key: entered(self.key),
            model: entered(self.model).unwrap_or_default(),
        }
    }
}

#[component]
pub fn ProviderForm() -> impl IntoView {
    let store = use_store();
    let (providers, default_model) = store.setup().map(|it| (it.providers.clone(), it.defaults.model.clone()))?;
    let session_model = store.settings().model;
    let (place, model) = in_use(&providers, &[&default_model, &session_model]).unwrap_or_default();
    let entries: Vec<Entry> = providers.iter().map(Entry::new).collect();
    entries.get(place)?.model.set(model.into());
    let (entries, chosen) = (StoredValue::new(entries), local_signal(place));
    let entry = move || entries.read_value()[chosen.get()];

    let options = providers
        .iter()
        .enumerate()
        .map(|(at, it)| option_view(&it.id, words::provider_name(it), at == place))
        .collect_view();
    let choose = move |event: Event| {
        if let Some(place) = providers.iter().position(|provider| *provider.id == event_target_value(&event)) {
            chosen.set(place);
            dismiss_feedback();
        }
    };
    Effect::watch(move || entry().choice(), |_, _, _| provider::forget_success(), false);
    let test = move || {
        let tested = entry().choice();
        provider::test(&tested.clone(), move || entry().choice() == tested);
    };
    let other_buttons = move || view! { <Button on_click=test>{t!("Test connection")}</Button> };
    let where_kept = t!(
        "The key is stored on the server at {address}, for its owner only. It is never sent back.",
        address = store.api_address()
    );
    Some(view! {
        <Form submit_label=t!("Save") on_submit=move || provider::save(&entry().choice(), chat_focus::move_on_soon) other_buttons>
            <label>
                <span>{t!("Provider")}</span>
                <select aria-label=t!("Provider") on:change=choose>{options}</select>
            </label>
            <Keyed key=move || chosen.get() let:_place>
                <Fields entry=entry() />
            </Keyed>
            <p class="muted">{where_kept}</p>
        </Form>
    })
}

#[component]
fn Fields(entry: Entry) -> impl IntoView {
    let Entry { provider, key, address, model, listed_models } = entry;
    let hint = move || key_hint(&provider.read_value(), &with_scheme(address.read().trim()));
    let list = move || provider::list_models(&entry.choice(), move |names| listed_models.set(names));
    view! {
        {move || view! { <TextField label=t!("API key") kind="password" value=key placeholder=hint() /> }}
        <TextField label=t!("Address") kind="url" value=address placeholder="https://…/v1" />
        <div class="beside">
            <TextField label=t!("Model") value=model placeholder=t!("Its name at this provider") />
            <Button on_click=list>{t!("List models")}</Button>
        </div>
        <Keyed key=move || listed_models.get() let:names>
            {(!names.is_empty()).then(|| view! { <ListedModels names model /> })}
        </Keyed>
    }
}

/// A way to fill in the model's name. A provider may have models that it does not list, so the field stays.
#[component]
fn ListedModels(names: Vec<String>, model: RwSignal<String>) -> impl IntoView {
    let options = names.iter().map(|name| option_view(name, name, false)).collect_view();
    let shown = move || Some(model.get()).filter(|typed| names.contains(typed)).unwrap_or_default();
    let pick = move |event: Event| model.set(event_target_value(&event));
    view! {
        <label>
            <span>{t!("Listed by the provider")}</span>
            <select aria-label=t!("Listed by the provider") prop:value=shown on:change=pick>
                <option value="" disabled>{t!("Choose…")}</option>
                {options}
            </select>
        </label>
    }
}

fn option_view(value: &str, label: &str, selected: bool) -> AnyView {
    view! { <option value=value.to_owned() selected=selected>{label.to_owned()}</option> }.into_any()
}
