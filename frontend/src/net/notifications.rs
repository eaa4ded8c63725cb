//! The browser's notifications.

use super::browser::{property, window};
use wasm_bindgen::{JsCast, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Notification, NotificationOptions, NotificationPermission};

/// Whether this page could have them. Browsers keep them to HTTPS and localhost, and some phones have none.
pub fn are_possible() -> bool {
    window().is_secure_context() && property(&window(), "Notification").is_function()
}

/// Whether the user has let this page show them.
pub fn are_allowed() -> bool {
    are_possible() && Notification::permission() == NotificationPermission::Granted
}

/// Has the browser ask the user, unless they have answered before.
pub async fn ask_permission() {
    if let Ok(answer) = Notification::request_permission() {
        let _ = JsFuture::from(answer).await;
    }
}

/// Shows one, in place of any with the same `tag` from any tab. A click brings this tab forward, then calls back.
pub fn show(title: &str, body: &str, tag: &str, on_click: impl FnOnce() + 'static) -> Option<()> {
    let options = NotificationOptions::new();
    options.set_body(body);
    options.set_tag(tag);
    let notification = Notification::new_with_options(title, &options).ok()?;
    let clicked = notification.clone();
    let listener = Closure::once_into_js(move || {
        clicked.close();
        let _ = window().focus();
        on_click();
    });
    notification.set_onclick(Some(listener.unchecked_ref()));
    Some(())
}
