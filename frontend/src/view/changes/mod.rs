//! The Changes view.

use leptos::prelude::*;

#[component]
pub fn ChangesView() -> impl IntoView {}
