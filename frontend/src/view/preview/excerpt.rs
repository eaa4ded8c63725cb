//! A text file, opened at some of its lines.

use crate::model::links::Lines;
use crate::model::{code, files};
use crate::net::browser;
use crate::store::resources;
use crate::t;
use crate::view::reactive::{Show, local_memo, local_signal};
use crate::view::widgets::Button;
use braid_shared::Text;
use leptos::{html, prelude::*};

/// How many lines show on each side at first, and by what each "Show more" multiplies that.
const FIRST_REACH: usize = 100;
const GROWTH: usize = 4;

#[component]
pub fn Excerpt(path: Text, source: Text, lines: Lines) -> impl IntoView {
    let (source, language) = (files::without_bom(source), files::extension(&path));
    let is_past_end = source.lines().nth(lines.0 - 1).is_none();
    let (before, after) = (local_signal(FIRST_REACH), local_signal(FIRST_REACH));
    let excerpt = local_memo(move || {
        code::excerpt(&source, lines, (before.get(), after.get()), &resources::tokens(&language, &source))
    });
    let picked = NodeRef::<html::Div>::new();
    Effect::new(move || {
        let Some(picked) = picked.get() else { return };
        // The dialog is not yet laid out while it opens.
        browser::spawn(async move {
            browser::sleep(0).await;
            picked.scroll_into_view();
        });
    });
    let more = |reach: RwSignal<usize>| move || reach.set(reach.get().saturating_mul(GROWTH));
    view! {
        <div class="listing excerpt">
            <Show when=move || excerpt.read().has_earlier>
                <Button class="more" on_click=more(before)>{t!("Show earlier lines")}</Button>
            </Show>
            <div class="code">
                <div inner_html=move || excerpt.read().before.clone()></div>
                <div class="picked" node_ref=picked inner_html=move || excerpt.read().picked.clone()></div>
                <div inner_html=move || excerpt.read().after.clone()></div>
            </div>
            {is_past_end.then(|| view! { <p class="note">{t!("This file has no line {line}.", line = lines.0)}</p> })}
            <Show when=move || excerpt.read().has_later>
                <Button class="more" on_click=more(after)>{t!("Show later lines")}</Button>
            </Show>
        </div>
    }
}
