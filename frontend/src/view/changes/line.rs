//! One line of a diff: its number, which starts a comment, its author's colour, which leads to the step, and its text.

use super::comment::CommentBox;
use crate::model::blame::Author;
use crate::model::changes;
use crate::net::browser;
use crate::store::comments::{self, Anchor};
use crate::store::{StepView, navigation, use_store};
use crate::t;
use crate::view::reactive::{Show, local_memo};
use crate::view::widgets::{Button, hue_class};
use braid_shared::Text;
use braid_shared::api::{DiffRow, RowKind};
use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent};

/// The row that was `first` among `rows`, as it is there now.
#[component]
pub fn DiffLine(
    path: Text,
    first: DiffRow,
    rows: Memo<Vec<DiffRow>>,
    tokens: Memo<Vec<Vec<u32>>>,
    #[prop(into)] on_revert: Callback<(Text,)>,
) -> impl IntoView {
    let kind = match first.kind {
        RowKind::Gap => return view! { <div class="diff-gap"></div> }.into_any(),
        RowKind::Same => "is-same",
        RowKind::Added => "is-added",
        RowKind::Removed => "is-removed",
    };
    let store = use_store();
    let is_changed = first.kind != RowKind::Same;
    let anchor = Anchor { path, row: first.id.clone() };
    let id = first.id.clone();
    let place = local_memo(move || rows.read().iter().position(|row| row.id == id));
    let row =
        local_memo(move || place.get().and_then(|at| rows.read().get(at).cloned()).unwrap_or_else(|| first.clone()));
    let html = move || changes::html(&row.read(), tokens.read().get(place.get().unwrap_or(usize::MAX)));
    let remarks = move || {
        changes::remarks(&row.read()).into_iter().map(|it| view! { <span class="tag">{it}</span> }).collect_view()
    };
    let author = move || {
        store.author(row.read().tool_call_id).filter(|_| is_changed).map(|author| view! { <AuthorBar author /> })
    };
    let name = move || match (row.read().number, row.read().kind) {
        (Some(number), RowKind::Added) => t!("Comment on added line {number}", number),
        (Some(number), _) => t!("Comment on line {number}", number),
        (None, _) => t!("Comment on a removed line").into(),
    };

    let element = NodeRef::<html::Div>::new();
    let focus = move |selector: &'static str| focus_soon(element, selector);
    let (has_comment, edit) = {
        let (read, opened) = (anchor.clone(), anchor.clone());
        let edit = Callback::new(move |()| {
            comments::open(&opened, &row.read());
            focus("textarea");
        });
        (move || store.comment_on(&read).is_some(), edit)
    };
    // Tab goes from hunk to hunk, and the arrow keys from line to line.
    let tab_index = move || if row.read().hunk.is_some() || place.get() == Some(0) { "0" } else { "-1" };
    view! {
        <div class="diff-row" node_ref=element>
            <div class=format!("diff-line {kind}")>
                <button type="button" class="number" tabindex=tab_index aria-label=name on:click=move |_| edit.run(())>
                    {move || row.read().number}
                </button>
                {author}
                <span class="text"><span inner_html=html></span>{remarks}</span>
                <Show when=move || row.read().hunk.is_some()>
                    <Button class="revert-hunk" on_click=move || row.get().hunk.into_iter().for_each(|hunk| on_revert.run((hunk,)))>
                        {t!("Revert hunk")}
                    </Button>
                </Show>
            </div>
            <Show when=has_comment>
                <CommentBox anchor=anchor.clone() on_edit=edit on_close=move || focus(".number") />
            </Show>
        </div>
    }
    .into_any()
}

/// The keyboard reaches the same step through the line's comment box.
#[component]
fn AuthorBar(author: Author) -> impl IntoView {
    view! {
        <a
            class=format!("author-bar {}", hue_class(author.agent))
            href=navigation::link(author.agent, author.step)
            tabindex="-1"
            title=author.label.clone()
            aria-label=author.label
            on:click=|_| navigation::show_step_view(StepView::Preview)
        ></a>
    }
}

/// Gives the focus to a part of a row, once that has been drawn.
fn focus_soon(row: NodeRef<html::Div>, selector: &'static str) {
    browser::spawn(async move {
        browser::sleep(0).await;
        if let Some(row) = row.try_get_untracked().flatten() {
            focus_within(&row, selector);
        }
    });
}

fn focus_within(row: &Element, selector: &str) -> Option<()> {
    row.query_selector(selector).ok()??.unchecked_into::<HtmlElement>().focus().ok()
}

type Neighbour = fn(&Element) -> Option<Element>;

/// Moves from one line's number to the next with the arrow keys, over gaps and from page to page.
pub fn move_focus(event: KeyboardEvent) {
    let (sibling, at_edge): (Neighbour, Neighbour) = match &*event.key() {
        "ArrowDown" => (Element::next_element_sibling, Element::first_element_child),
        "ArrowUp" => (Element::previous_element_sibling, Element::last_element_child),
        _ => return,
    };
    let Some(row) = browser::closest(&event, ".number").and_then(|_| browser::closest(&event, ".diff-row")) else {
        return;
    };
    let on_next_page = row.parent_element().and_then(|page| at_edge(&sibling(&page)?));
    let mut rows = std::iter::successors(sibling(&row), sibling).chain(std::iter::successors(on_next_page, sibling));
    if rows.any(|row| focus_within(&row, ".number").is_some()) {
        event.prevent_default();
    }
}
