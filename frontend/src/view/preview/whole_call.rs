//! Fetches a result that the stream has left out, so that previews need not know of that.

use super::file::Fetched;
use crate::store::resources;
use braid_shared::Text;
use braid_shared::event::ToolCallResult;
use braid_shared::state::Call;
use leptos::prelude::*;

/// Shows a call once it has all of its result.
pub fn with_whole_call(call: Call, show: fn(Call) -> AnyView) -> AnyView {
    let Some(result) = call.result.clone().filter(|result| result.left_out) else { return show(call) };
    let id = call.id();
    let show_with = move |text: Text| {
        let result = ToolCallResult { result: text.into(), left_out: false, ..result.clone() };
        show(Call { result: Some(result), ..call.clone() })
    };
    view! { <Fetched load=move || resources::result(id) children=show_with /> }.into_any()
}
