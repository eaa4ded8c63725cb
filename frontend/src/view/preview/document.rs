//! A PDF, a page at a time, and a workbook, a sheet at a time. The server reads both.

use super::file::{Fetched, image};
use super::listing::Table;
use crate::store::resources::{self, Origin};
use crate::t;
use crate::view::reactive::{Keyed, local_signal};
use crate::view::widgets::{Choice, Empty, SymbolButton};
use braid_shared::Text;
use braid_shared::api::{DocumentPart, Unreadable};
use leptos::prelude::*;
use web_sys::Event;

#[component]
pub fn Document(origin: Origin) -> impl IntoView {
    let first = origin.clone();
    // The first part says how many there are. The controls then stay, and keep the focus, while others load.
    let show = move |first: DocumentPart| {
        let (shown, origin) = (local_signal(1), origin.clone());
        let controls = match first {
            DocumentPart::Page { pages, .. } if pages > 1 => view! { <Pager pages shown /> }.into_any(),
            DocumentPart::Sheet { sheets, hidden, .. } => view! { <SheetChoices sheets hidden shown /> }.into_any(),
            _ => ().into_any(),
        };
        let part = move |number| {
            let origin = origin.clone();
            let load = move || resources::document(&origin, number);
            view! { <Fetched load children=move |part| part_view(part, number) /> }
        };
        view! { <div class="parts">{controls} <Keyed key=move || shown.get() children=part /></div> }
    };
    view! { <Fetched load=move || resources::document(&first, 1) children=show /> }
}

fn part_view(part: DocumentPart, number: usize) -> AnyView {
    let message = match part {
        DocumentPart::Page { svg, .. } => return image(&t!("Page {number}", number), "image/svg+xml", svg.as_bytes()),
        DocumentPart::Sheet { csv, is_cut, .. } if is_cut || !csv.is_empty() => {
            let note = t!("This is only the start of the sheet. Download the file for the rest.");
            return view! {
                {is_cut.then(|| view! { <p class="note">{note}</p> })}
                <Table source=csv delimiter=b',' />
            }
            .into_any();
        }
        DocumentPart::Sheet { .. } => t!("This sheet is empty."),
        DocumentPart::Unreadable(Unreadable::Encrypted) => t!("This file needs a password. Download it to open it."),
        DocumentPart::Unreadable(Unreadable::Damaged) => t!("This file is damaged, or is not what its name says."),
        DocumentPart::Unreadable(Unreadable::TooLarge) => t!("This is too large to preview. Download it instead."),
    };
    view! { <Empty message /> }.into_any()
}

#[component]
fn Pager(pages: usize, shown: RwSignal<usize>) -> impl IntoView {
    let go = move |page: usize| shown.set(page.clamp(1, pages));
    let go_to_entered = move |event: Event| go(event_target_value(&event).parse().unwrap_or(shown.get()));
    view! {
        <div class="actions pager">
            <SymbolButton symbol="‹" name=t!("Previous page") on_click=move || go(shown.get() - 1) />
            <input
                inputmode="numeric"
                aria-label=t!("Page")
                prop:value=move || shown.get().to_string()
                on:change=go_to_entered
            />
            <span class="meta">{format!("/ {pages}")}</span>
            <SymbolButton symbol="›" name=t!("Next page") on_click=move || go(shown.get() + 1) />
        </div>
    }
}

#[component]
fn SheetChoices(sheets: Vec<Text>, hidden: Vec<usize>, shown: RwSignal<usize>) -> impl IntoView {
    let choice = |(name, number): (Text, usize)| {
        let pressed = move || shown.get() == number;
        let label = if hidden.contains(&number) { t!("{name} (hidden)", name) } else { name.to_string() };
        view! { <Choice pressed on_click=move || shown.set(number)>{label}</Choice> }
    };
    view! {
        <div class="segments" role="group" aria-label=t!("Sheets")>
            {sheets.into_iter().zip(1..).map(choice).collect_view()}
        </div>
    }
}
