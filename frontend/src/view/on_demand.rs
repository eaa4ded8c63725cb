//! Views whose code is fetched when they are first shown, and so is no part of the first load.
//!
//! Code that several parts share becomes a further file, so a few large parts take fewer requests than many small ones.

use super::reactive::{Keyed, local_signal};
use super::widgets::{Banner, Button, Tone};
use crate::net::browser;
use crate::t;
use leptos::prelude::*;
use std::pin::Pin;
use wasm_split_helpers::SplitLoaderError;

/// Shows a view whose code is in the named part of the page: `on_demand!(dialogs, |dialog: Dialog| view! { … })`.
///
/// The view can use no variables but those that it lists, which it takes by name from around it.
macro_rules! on_demand {
    ($part:ident, || $view:expr) => {
        $crate::view::on_demand::on_demand!($part, | | $view)
    };
    ($part:ident, |$($variable:ident: $type:ty),*| $view:expr) => {{
        #[wasm_split_helpers::wasm_split($part, fallible)]
        fn $part($($variable: $type),*) -> Result<ViewFn, wasm_split_helpers::SplitLoaderError> {
            Ok(ViewFn::from(move || {
                $(let $variable = <$type>::clone(&$variable);)*
                $view
            }))
        }
        $crate::view::on_demand::once_arrived(Callback::new(move |()| {
            Box::pin($part($(<$type>::clone(&$variable)),*)) as $crate::view::on_demand::Arriving
        }))
    }};
}

pub(crate) use on_demand;

/// A view whose code may still be on its way.
pub type Arriving = Pin<Box<dyn Future<Output = Result<ViewFn, SplitLoaderError>>>>;

/// Nothing until the view has arrived. Code that was fetched before is there by the next paint.
pub fn once_arrived(fetch: Callback<(), Arriving>) -> AnyView {
    let arrived = local_signal(None::<ViewFn>);
    view! { <Keyed key=move || arrived.read().is_some() children=move |_| content(fetch, arrived) /> }.into_any()
}

fn content(fetch: Callback<(), Arriving>, arrived: RwSignal<Option<ViewFn>>) -> AnyView {
    if let Some(view) = arrived.get() {
        return view.run();
    }
    let arriving = fetch.run(());
    browser::spawn(async move {
        let view = arriving.await.unwrap_or_else(|_| ViewFn::from(move || failure(arrived)));
        arrived.try_set(Some(view));
    });
    ().into_any()
}

fn failure(arrived: RwSignal<Option<ViewFn>>) -> impl IntoView {
    let message = t!("This part of the page could not be fetched. If Braid was updated meanwhile, reload the page.");
    view! {
        <Banner tone=Tone::Error message>
            <Button on_click=move || arrived.set(None)>{t!("Try again")}</Button>
        </Banner>
    }
}
