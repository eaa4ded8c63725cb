//! Which language the page is in: the one that the user chose, or else the browser's.

use super::{api, browser};
use crate::model::language::{self, Language};
use js_sys::{Array, Object};
use wasm_bindgen::JsCast;

const STORAGE_KEY: &str = "language";

/// The language that the page is to be in.
pub fn current() -> Language {
    let of_browser = browser::window().navigator().languages();
    let tags = [browser::stored(STORAGE_KEY)].into_iter().chain(of_browser.iter().filter_map(|tag| tag.as_string()));
    Language::preferred(&tags.collect::<Vec<_>>())
}

/// Changes the language. Text is translated as it is drawn, so the page loads again.
pub fn choose(language: Language) {
    browser::store(STORAGE_KEY, language.tag());
    let _ = browser::window().location().reload();
}

/// Fetches the translations that the page needs. If they do not arrive, it stays in English.
pub async fn load() -> Option<()> {
    let tag = current().tag();
    let address = browser::find(&format!("link[hreflang={tag}]"))?.get_attribute("href")?;
    let translations = Object::entries(api::static_json(&address).await?.unchecked_ref());
    let pair = |entry: Array| Some((entry.get(0).as_string()?, entry.get(1).as_string()?));
    language::install(translations.iter().filter_map(|entry| pair(entry.unchecked_into())));
    browser::document().document_element()?.set_attribute("lang", tag).ok()
}
