//! Input that concerns the whole page: shortcuts, links, copy buttons and dropped files.

use crate::model::files;
use crate::net::browser::{self, closest};
use crate::store::{self, Access, Dialog, Pane, composer, navigation};
use wasm_bindgen::JsCast;
use web_sys::{DragEvent, Event, KeyboardEvent, MouseEvent};

/// Each key that works outside text fields, what it does, and how.
pub const SHORTCUTS: [(&str, &str, fn()); 9] = [
    ("/", "Write a message", write),
    ("n", "New session", new_session),
    ("f", "Find a step", || store::show_dialog(Some(Dialog::Search))),
    ("[", "Previous tab", || navigation::move_tab(-1)),
    ("]", "Next tab", || navigation::move_tab(1)),
    (",", "Previous step", || navigation::move_step(-1)),
    (".", "Next step", || navigation::move_step(1)),
    ("l", "Jump to live", navigation::jump_to_live),
    ("?", "Show these shortcuts", || store::show_dialog(Some(Dialog::Shortcuts))),
];

fn write() {
    navigation::show_pane(Pane::Chat);
    browser::focus(".composer textarea");
}

/// Opens a new session, ready to type.
pub fn new_session() {
    navigation::go(&navigation::session_link(None));
    write();
}

/// Starts listening.
pub fn listen() {
    let document = browser::document();
    browser::listen(&document, "keydown", |event| _ = key(&event));
    browser::listen(&document, "click", |event| _ = click(&event));
    for name in ["dragover", "drop"] {
        browser::listen(&document, name, |event| _ = drag(&event));
    }
}

fn key(event: &Event) -> Option<()> {
    let pressed: &KeyboardEvent = event.dyn_ref()?;
    let typing = closest(event, "textarea, select, input:not([type=range]), dialog[open]").is_some();
    if !(typing || pressed.ctrl_key() || pressed.meta_key()) && store::page(&[]).access == Access::Granted {
        let (_, _, action) = SHORTCUTS.iter().find(|(key, ..)| *key == pressed.key())?;
        event.prevent_default();
        action();
    }
    Some(())
}

fn click(event: &Event) -> Option<()> {
    if let Some(button) = closest(event, "[data-copy]") {
        store::copy(&button.parent_element()?.next_element_sibling()?.text_content()?);
    }
    if let Some(button) = closest(event, "[data-file]") {
        let (path, version) = files::linked(&store::session(&[]).state, "", &button.get_attribute("data-file")?)?;
        store::show_dialog(Some(Dialog::File(path, version)));
    }
    let (link, mouse) = (closest(event, "a[href^='#']")?, event.unchecked_ref::<MouseEvent>());
    if !(mouse.ctrl_key() || mouse.meta_key() || mouse.shift_key()) {
        event.prevent_default();
        navigation::go(&link.get_attribute("href")?);
    }
    Some(())
}

fn drag(event: &Event) -> Option<()> {
    let carried = event.unchecked_ref::<DragEvent>().data_transfer()?;
    // Left to itself, the browser would leave the page to show the file.
    if carried.types().includes(&"Files".into(), 0) {
        event.prevent_default();
        if event.type_() == "drop" && !store::read_only() {
            composer::attach(&carried.files()?);
        }
    }
    Some(())
}

/// Whether a key press sends a message: Enter, unless it breaks a line or confirms what an input method composed.
pub fn sends(event: &KeyboardEvent) -> bool {
    event.key() == "Enter" && !event.shift_key() && !composes(event)
}

/// Whether a key press leaves the message box, so that the shortcuts work: Escape, unless an input method takes it.
pub fn leaves(event: &KeyboardEvent) -> bool {
    event.key() == "Escape" && !composes(event)
}

fn composes(event: &KeyboardEvent) -> bool {
    // Safari ends a composition before this event, and marks it only by its key code.
    event.is_composing() || event.key_code() == 229
}
