//! Values that outlast a reload of this tab, and that no other tab sees.

use super::browser;
use web_sys::Storage;

fn storage() -> Option<Storage> {
    browser::window().session_storage().ok()?
}

/// What [`set`] kept under a key, or nothing.
pub fn get(key: &str) -> String {
    storage().and_then(|storage| storage.get_item(&["braid.", key].concat()).ok()?).unwrap_or_default()
}

/// Keeps a value, where the browser allows that.
pub fn set(key: &str, value: &str) {
    if let Some(storage) = storage() {
        let _ = storage.set_item(&["braid.", key].concat(), value);
    }
}
