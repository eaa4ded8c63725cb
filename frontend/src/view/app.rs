//! The App view.

use leptos::prelude::*;

#[component]
pub fn AppView() -> impl IntoView {}
