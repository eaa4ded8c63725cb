//! The lists from which a model and an effort are chosen.

use crate::model::effort::effort_name;
use crate::model::format;
use crate::store::options::{self, Offer};
use crate::store::use_store;
use crate::t;
use crate::view::form::TextField;
use crate::view::reactive::{For, Show, local_signal};
use braid_shared::{Effort, ListedModel};
use leptos::prelude::*;
use web_sys::Event;

/// The model in use, those of the providers that are set up, and a field for any other.
#[component]
pub fn ModelPicker(model: RwSignal<String>) -> impl IntoView {
    options::list_offers();
    view! { <ModelSelect label=t!("Model") model /> <OfferNotes /> }
}

/// The list and the field alone, for a form that has several. That form asks for the offers.
#[component]
pub fn ModelSelect(#[prop(into)] label: String, model: RwSignal<String>) -> impl IntoView {
    let store = use_store();
    let current = model.get_untracked();
    let is_typed = local_signal(current.is_empty());
    let choose = move |event: Event| {
        let chosen = event_target_value(&event);
        is_typed.set(chosen.is_empty());
        model.set(chosen);
    };
    let first = (!current.is_empty()).then(|| view! { <option value=current.clone()>{current.clone()}</option> });
    let listed = move || store.offers().into_iter().filter(|offer| matches!(offer.models, Some(Ok(_))));
    view! {
        <label>
            <span>{label}</span>
            <select on:change=choose>
                {first}
                <option value="">{t!("Type another name…")}</option>
                <For each=listed key=|offer| offer.provider.id.to_string() let:offer>
                    <ProviderModels offer />
                </For>
            </select>
        </label>
        <Show when=move || is_typed.get()>
            <TextField label=t!("Name, as provider/name") value=model />
        </Show>
    }
}

/// Says which providers' models are missing from the list.
#[component]
pub fn OfferNotes() -> impl IntoView {
    let note = |offer: Offer| {
        let provider = offer.provider.name;
        let note = match offer.models {
            None => t!("Asking {provider} for its models…", provider),
            Some(Err(_)) => t!("{provider} did not list its models. You can still type a name.", provider),
            Some(Ok(_)) => return None,
        };
        Some(view! { <p class="meta">{note}</p> })
    };
    move || use_store().offers().into_iter().filter_map(note).collect_view()
}

#[component]
fn ProviderModels(offer: Offer) -> impl IntoView {
    let option = |model: ListedModel| {
        let label =
            format::join(&[model.name.to_string(), model.context_window.map(format::tokens).unwrap_or_default()]);
        view! { <option value=format!("{}/{}", offer.provider.id, model.name)>{label}</option> }
    };
    let options = offer.models.clone().and_then(Result::ok).into_iter().flatten().map(option).collect_view();
    view! { <optgroup label=offer.provider.name.to_string()>{options}</optgroup> }
}

#[component]
pub fn EffortPicker(effort: RwSignal<Effort>) -> impl IntoView {
    let current = effort.get_untracked();
    let option =
        |level: Effort| view! { <option value=level.name() selected=level == current>{effort_name(level)}</option> };
    view! {
        <label>
            <span>{t!("Effort")}</span>
            <select on:change=move |event| effort.set(event_target_value(&event).parse().unwrap_or_default())>
                {Effort::ALL.map(option).into_iter().collect_view()}
            </select>
        </label>
    }
}
