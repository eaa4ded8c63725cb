//! Braid's page. Dependencies point one way: `view` → `store` → `model` and `net`.
#![warn(missing_docs)]

pub mod model;
#[cfg(target_arch = "wasm32")]
mod net;
#[cfg(target_arch = "wasm32")]
mod store;
#[cfg(target_arch = "wasm32")]
mod view;

/// Runs once the browser has loaded the module.
#[cfg(target_arch = "wasm32")]
#[wasm_bindgen::prelude::wasm_bindgen(start)]
pub fn start() {
    net::browser::spawn(async {
        net::language::load().await;
        leptos::mount::mount_to_body(view::App);
        store::access::start();
    });
}
