//! A tab's step slider, with its marks and the buttons beside it.

use crate::model::charts;
use crate::store::{Dialog, navigation, open_dialog, use_store};
use crate::t;
use crate::view::reactive::Show;
use crate::view::widgets::{Button, SymbolButton};
use braid_shared::AgentId;
use leptos::{html, prelude::*};
use web_sys::Event;

#[component]
pub fn StepSlider(tab: AgentId) -> impl IntoView {
    let store = use_store();
    let steps = move || store.trajectory(tab).map_or(0, |trajectory| trajectory.executions.len());
    // The slider counts from 1, and the store from 0.
    let current = move || store.selection().step.map_or(0, |step| step + 1).min(steps());
    let pick = move |event: Event| {
        let number = event_target_value(&event).parse::<usize>().unwrap_or_default();
        navigation::pick(tab, number.checked_sub(1));
    };
    let caption = move || match steps() {
        0 => t!("No steps").to_owned(),
        steps => t!("Step {current} of {steps}", current = current(), steps),
    };
    let marks = move || {
        let Some(trajectory) = store.trajectory(tab) else { return String::new() };
        charts::slider_marks(current(), steps(), &trajectory.failed)
    };

    // A range clamps its value to its bounds, so the two are set in one effect, the bound first.
    let range = NodeRef::<html::Input>::new();
    Effect::new(move || {
        if let Some(range) = range.get() {
            range.set_max(&steps().max(1).to_string());
            range.set_value(&current().to_string());
        }
    });

    let can_retry = move || tab.task().is_some_and(|task| store.controls(task).retry) && steps() > 0;
    let retry = move || {
        if let Some(task) = tab.task() {
            open_dialog(Dialog::Retry(task, store.selection().step));
        }
    };
    view! {
        <div class="slider">
            <SymbolButton symbol="‹" name=t!("Previous step") on_click=|| navigation::move_step(-1) />
            <SymbolButton symbol="›" name=t!("Next step") on_click=|| navigation::move_step(1) />
            <div class="track">
                <div class="marks" inner_html=marks></div>
                <input
                    type="range"
                    aria-label=t!("Step")
                    aria-valuetext=caption
                    min="1"
                    disabled=move || steps() == 0
                    node_ref=range
                    on:input=pick
                />
            </div>
            <span class="meta caption">{caption}</span>
            <div class="actions">
                <SymbolButton symbol="#" name=t!("Copy a link to this step") on_click=navigation::copy_step_link />
                <Show when=can_retry>
                    <Button on_click=retry>{t!("Retry from here")}</Button>
                </Show>
                <div class="live">
                    <Show
                        when=move || store.selection().tab_picked
                        fallback=|| view! { <span class="meta">{t!("Following live")}</span> }
                    >
                        <Button on_click=navigation::jump_to_live>{t!("Jump to live")}</Button>
                    </Show>
                </div>
            </div>
        </div>
    }
}
