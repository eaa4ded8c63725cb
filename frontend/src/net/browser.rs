//! The few things that the page asks of the browser, all of which also work over plain HTTP.

use js_sys::{JSON, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, Document, Element, Event, EventTarget, HtmlDocument, HtmlElement, HtmlTextAreaElement, Url, Window,
};

/// The window.
pub fn window() -> Window {
    js_sys::global().unchecked_into()
}

/// The document.
pub fn document() -> Document {
    window().document().unwrap_throw()
}

/// The first element that matches a selector.
pub fn find(selector: &str) -> Option<HtmlElement> {
    Some(document().query_selector(selector).ok()??.unchecked_into())
}

/// Gives the focus to the first element that matches a selector.
pub fn focus(selector: &str) {
    if let Some(element) = find(selector) {
        let _ = element.focus();
    }
}

/// The nearest element around an event's target that matches a selector.
pub fn closest(event: &Event, selector: &str) -> Option<Element> {
    event.target()?.dyn_into::<Element>().ok()?.closest(selector).ok()?
}

/// Whether the user has selected some text.
pub fn has_selected_text() -> bool {
    window().get_selection().ok().flatten().is_some_and(|selection| !selection.is_collapsed())
}

/// Milliseconds since the Unix epoch.
pub fn now() -> u64 {
    js_sys::Date::now() as u64
}

/// A name that nothing else will have. It is no secret.
pub fn unique_name() -> String {
    format!("{}-{}", now(), (js_sys::Math::random() * 9e15) as u64)
}

/// Runs a future in the background.
pub fn spawn(future: impl Future<Output = ()> + 'static) {
    wasm_bindgen_futures::spawn_local(future);
}

/// Waits, and lets the browser paint and handle input meanwhile.
pub async fn sleep(millis: u64) {
    let mut start = |wake, _| _ = window().set_timeout_with_callback_and_timeout_and_arguments_0(&wake, millis as i32);
    let _ = JsFuture::from(Promise::new(&mut start)).await;
}

/// Listens for as long as the page lives.
pub fn listen(target: &EventTarget, name: &str, listener: fn(Event)) {
    let listener = Closure::<dyn Fn(Event)>::new(listener).into_js_value();
    let _ = target.add_event_listener_with_callback(name, listener.unchecked_ref());
}

/// What [`store`] kept under a key, or nothing.
pub fn stored(key: &str) -> String {
    let storage = window().local_storage().ok().flatten();
    storage.and_then(|storage| storage.get_item(&["braid.", key].concat()).ok()?).unwrap_or_default()
}

/// The keys that [`store`] has values under, and that start with `prefix`, in order.
pub fn stored_keys(prefix: &str) -> Vec<String> {
    let Ok(Some(storage)) = window().local_storage() else { return Vec::new() };
    let key_at = |index| Some(storage.key(index).ok()??.strip_prefix("braid.")?.to_owned());
    let all = (0..storage.length().unwrap_or(0)).filter_map(key_at);
    let mut keys: Vec<String> = all.filter(|key| key.starts_with(prefix)).collect();
    keys.sort();
    keys
}

/// Keeps a value across reloads, where the browser allows that. An empty one is removed.
pub fn store(key: &str, value: &str) {
    if let (Ok(Some(storage)), key) = (window().local_storage(), ["braid.", key].concat()) {
        let _ = if value.is_empty() { storage.remove_item(&key) } else { storage.set_item(&key, value) };
    }
}

/// Text as one part of an address.
pub fn encode(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

/// One property of a JavaScript value, or `undefined`.
pub fn property(value: &JsValue, name: &str) -> JsValue {
    js_sys::Reflect::get(value, &name.into()).unwrap_or_default()
}

/// JSON, indented.
pub fn pretty(json: &str) -> String {
    indented(&JSON::parse(json).unwrap_or_default())
}

/// A JavaScript value as indented JSON, with its keys in their order.
pub fn indented(value: &JsValue) -> String {
    let text = JSON::stringify_with_replacer_and_space(value, &JsValue::NULL, &2.into());
    text.ok().and_then(|text| text.as_string()).unwrap_or_default()
}

/// Content as an address. Unlike a `blob:` address, it never gets the page's origin, even in a tab of its own.
pub fn data_url(media_type: &str, content: &[u8]) -> String {
    let encoded = window().btoa(&content.iter().copied().map(char::from).collect::<String>()).unwrap_or_default();
    ["data:", media_type, ";base64,", &encoded].concat()
}

/// Copies text. `navigator.clipboard` does not exist over plain HTTP, so this goes through a selection.
pub fn copy(text: &str) -> Option<()> {
    let focused = document().active_element();
    let field: HtmlTextAreaElement = document().create_element("textarea").ok()?.unchecked_into();
    field.set_class_name("hidden");
    field.set_value(text);
    find("dialog[open]").or_else(|| find("body"))?.append_child(&field).ok()?;
    field.select();
    let copied = document().unchecked_into::<HtmlDocument>().exec_command("copy") == Ok(true);
    field.remove();
    focused.map(|element| element.unchecked_into::<HtmlElement>().focus());
    copied.then_some(())
}

/// Saves a file, under a type that no browser renders.
pub async fn save(name: &str, content: Blob) -> Result<(), JsValue> {
    let content = content.slice_with_f64_and_f64_and_content_type(0.0, content.size(), "application/octet-stream")?;
    let (address, link) = (Url::create_object_url_with_blob(&content)?, document().create_element("a")?);
    link.set_attribute("href", &address)?;
    link.set_attribute("download", name)?;
    link.unchecked_into::<HtmlElement>().click();
    sleep(60_000).await;
    Url::revoke_object_url(&address)
}
