//! Tells a document, however deep in a preview, at which step to look for its images and links.

use crate::model::links::Moment;
use crate::store::use_store;
use crate::view::reactive::local_memo;
use braid_shared::{FileVersion, Text};
use leptos::context::Provider;
use leptos::prelude::*;

#[derive(Clone)]
struct Context(ArcSignal<Moment>);

/// The moment that has been set around this component, or else the present.
pub fn use_moment() -> ArcSignal<Moment> {
    use_context::<Context>().map_or_else(|| ArcSignal::stored(Moment::Now), |context| context.0)
}

/// Has the previews below the calling component follow the step on show.
pub fn follow_shown_step() {
    let moment = local_memo(|| use_store().shown_moment());
    provide_context(Context(ArcSignal::derive(move || moment.get())));
}

#[component]
pub fn AtMoment(moment: Moment, children: Children) -> impl IntoView {
    view! { <Provider value=Context(ArcSignal::stored(moment))>{children()}</Provider> }
}

/// Sets the moment that a version of a file belongs to, unless one has been set.
#[component]
pub fn AtVersion(path: Text, version: FileVersion, children: Children) -> impl IntoView {
    match use_context::<Context>() {
        Some(_) => children(),
        None => view! { <AtMoment moment=use_store().moment_of(&path, &version) children /> }.into_any(),
    }
}
