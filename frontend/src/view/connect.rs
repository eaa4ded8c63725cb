//! The screen that asks for the API's address and token, and says why the page could not connect.

use super::dialog::form::{field, form, value};
use super::reactive::live;
use super::widgets::{banner, brand, paragraph};
use crate::net::{api::Failure, browser};
use crate::store::{self, Access, Topic, access};
use leptos::prelude::*;

/// The screen.
pub fn screen() -> AnyView {
    let page = store::page(&[]);
    let static_host = page.access == Access::Denied(Failure::NotBraid) && page.named_api.is_empty();
    let address = if static_host { browser::stored("api") } else { page.api.base.clone() };
    let reason = move || match &store::page(&[Topic::Page]).access {
        Access::Denied(Failure::NotBraid) if store::page(&[]).named_api.is_empty() => Some(paragraph(
            "muted",
            "This page needs a Braid server. Enter the address and token that braid serve prints.",
        )),
        Access::Denied(failure @ Failure::NoToken) => Some(paragraph("muted", &failure.to_string())),
        Access::Denied(failure) => Some(banner("banner error", &failure.to_string(), Vec::new())),
        Access::Checking | Access::Granted => None,
    };
    let fields = vec![
        field("API address", "api", "url", &address, "https://braid.example.com"),
        field("Token", "token", "password", "", "Leave empty to use the one kept for this address"),
    ];
    let connect = || {
        // People paste the whole link that the server prints.
        let (api, token) = (value("api"), value("token"));
        let linked = |link: &str| crate::net::address::parameter(link.split_once('#')?.1, "token");
        let token = linked(&token).or(Some(token).filter(|token| !token.is_empty())).or_else(|| linked(&api));
        access::connect(api.split('#').next().filter(|api| !api.is_empty()).map(String::from), token);
    };
    let parts = vec![
        brand(),
        view! { <h2>"Connect to a server"</h2> }.into_any(),
        live(reason),
        form(fields, Vec::new(), "Connect", connect),
    ];
    view! { <main class="connect">{parts}</main> }.into_any()
}
