//! The Changes view: all that the session, a turn or an agent did to files, in one scrolling diff.

mod comment;
mod commit;
mod file;
mod followed;
mod footer;
mod lazy;
mod line;
mod place;
mod toolbar;
mod totals;
mod turn;

pub use commit::CommitForm;
pub use followed::{Followed, Retry};
pub use totals::{Counts, Totals};
pub use turn::TurnChanges;

use super::preview::changed::ChangeList;
use super::reactive::{For, Keyed, Show, local_memo};
use super::widgets::{Empty, NoChanges};
use crate::net::browser;
use crate::store::{changes, use_store};
use crate::t;
use braid_shared::api::{Changes, Scope};
use file::FileSection;
use footer::Footer;
use lazy::{Lazy, Viewport};
use leptos::{html, prelude::*};
use toolbar::Toolbar;

/// Files are mounted this many at a time, as they come into sight.
const GROUP_FILES: usize = 25;

#[component]
pub fn ChangesView() -> impl IntoView {
    let store = use_store();
    let scope = local_memo(move || store.changes().scope);
    let is_live = !store.is_read_only();
    let list =
        Followed::new(move || is_live.then(|| (changes::list_request(scope.get(), false), store.files_revision())));
    Effect::new(move || {
        if store.changes().wants_focus {
            changes::focus_taken();
            request_animation_frame(|| browser::focus(place::LIST));
        }
    });
    Effect::new(move || {
        list.read(|_| ());
        place::restore_soon();
    });
    view! {
        <section class="changes" aria-label=t!("Changes")>
            <Toolbar scope list />
            <Keyed key=move || scope.get() let:scope>
                {match is_live {
                    true => view! { <FileList scope list /> }.into_any(),
                    false => view! { <StepList scope /> }.into_any(),
                }}
            </Keyed>
            {is_live.then(Footer)}
        </section>
    }
}

#[component]
fn FileList(scope: Scope, list: Followed<Changes>) -> impl IntoView {
    let store = use_store();
    let scroller = NodeRef::<html::Div>::new();
    let viewport = Viewport::new(scroller);
    let count = local_memo(move || list.read(|list| list.files.len()));
    let groups = move || 0..count.get().unwrap_or(0).div_ceil(GROUP_FILES);
    let has_arrived = local_memo(move || count.get().is_some());
    let scroll_top = untrack(|| store.changes().scroll_top);
    Effect::new(move || {
        if has_arrived.get() {
            viewport.scroll_to(scroll_top);
        }
    });
    let on_scroll = move |_| {
        if let Some(scroller) = scroller.try_get().flatten().filter(|_| has_arrived.get()) {
            changes::remember_scroll(scroller.scroll_top());
        }
        viewport.look();
    };
    view! {
        <div class="change-list" tabindex="0" role="group" aria-label=t!("Changed files") node_ref=scroller on:scroll=on_scroll>
            <Retry followed=list />
            <Show when=move || list.is_loading()>
                <div class="loading"><Empty message=t!("Loading…") /></div>
            </Show>
            <Show when=move || count.get() == Some(0)>
                <Empty message=t!("There are no changes here.") />
            </Show>
            <For each=groups key=|group| *group let:group>
                <FileGroup scope list group viewport />
            </For>
        </div>
    }
}

#[component]
fn FileGroup(scope: Scope, list: Followed<Changes>, group: usize, viewport: Viewport) -> impl IntoView {
    let files = local_memo(move || {
        let files = list.read(|list| list.files.chunks(GROUP_FILES).nth(group).map(<[_]>::to_vec));
        files.flatten().unwrap_or_default()
    });
    let height = move || files.read().iter().map(file::height).sum::<usize>();
    view! {
        <Lazy viewport height>
            <For each=move || files.get() key=|file| file.path.clone() let:first>
                <FileSection scope first files viewport />
            </For>
        </Lazy>
    }
}

/// Without a server to trace lines, each step's own diff stands in.
#[component]
fn StepList(scope: Scope) -> impl IntoView {
    let changes = use_store().step_changes(scope);
    view! {
        <div class="change-list" tabindex="0" role="group" aria-label=t!("Changed files")>
            {changes.is_empty().then(|| view! { <NoChanges message=t!("There are no changes here.") /> })}
            <ChangeList changes />
        </div>
    }
}
