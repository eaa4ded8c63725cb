//! Input that concerns the whole page: shortcuts, links, copy buttons and dropped files.

use crate::net::browser::{self, closest};
use crate::store::{self, Access, Dialog, Pane, composer, navigation, open_dialog, use_store};
use crate::t;
use braid_shared::Text;
use std::sync::LazyLock;
use wasm_bindgen::JsCast;
use web_sys::{DragEvent, Element, Event, HtmlElement, KeyboardEvent, MouseEvent};

/// A key that works outside text fields.
pub struct Shortcut {
    pub key: &'static str,
    pub meaning: &'static str,
    action: fn(),
}

pub static SHORTCUTS: LazyLock<[Shortcut; 9]> = LazyLock::new(|| {
    [
        Shortcut { key: "/", meaning: t!("Write a message"), action: focus_composer },
        Shortcut { key: "n", meaning: t!("New session"), action: new_session },
        Shortcut { key: "f", meaning: t!("Find a step"), action: || open_dialog(Dialog::Search) },
        Shortcut { key: "[", meaning: t!("Previous tab"), action: || navigation::move_tab(-1) },
        Shortcut { key: "]", meaning: t!("Next tab"), action: || navigation::move_tab(1) },
        Shortcut { key: ",", meaning: t!("Previous step"), action: || navigation::move_step(-1) },
        Shortcut { key: ".", meaning: t!("Next step"), action: || navigation::move_step(1) },
        Shortcut { key: "l", meaning: t!("Jump to live"), action: navigation::jump_to_live },
        Shortcut { key: "?", meaning: t!("Show these shortcuts"), action: || open_dialog(Dialog::Shortcuts) },
    ]
});

fn focus_composer() {
    navigation::show_pane(Pane::Chat);
    browser::focus(".composer textarea");
}

/// Opens a new session, ready to type.
pub fn new_session() {
    navigation::go(&navigation::session_link(None));
    focus_composer();
}

/// The same, in a folder.
pub fn new_session_in(workspace: Text) {
    navigation::go(&navigation::new_session_link(workspace));
    focus_composer();
}

/// Starts listening. Clicks are heard on the document, because rendered Markdown has no handlers of its own.
pub fn listen() {
    let document = browser::document();
    browser::listen(&document, "keydown", run_shortcut);
    browser::listen(&document, "click", copy_code_block);
    browser::listen(&document, "click", follow_link);
    browser::listen(&document, "dragover", accept_files);
    browser::listen(&document, "drop", accept_files);
    composer::listen();
}

fn run_shortcut(event: Event) {
    let Some(pressed) = event.dyn_ref::<KeyboardEvent>() else { return };
    let is_typing = closest(&event, "textarea, select, input:not([type=range]), dialog[open]").is_some();
    // In the inbox, a key is more likely the start of an answer than a shortcut.
    let is_answering = closest(&event, ".inbox").is_some() && pressed.key() != "/";
    if is_typing || is_answering || pressed.ctrl_key() || pressed.meta_key() || use_store().access() != Access::Granted
    {
        return;
    }
    if let Some(shortcut) = SHORTCUTS.iter().find(|shortcut| shortcut.key == pressed.key()) {
        event.prevent_default();
        (shortcut.action)();
    }
}

fn copy_code_block(event: Event) {
    let header = closest(&event, "[data-copy]").and_then(|button| button.parent_element());
    if let Some(code) = header.and_then(|header| header.next_element_sibling()?.text_content()) {
        store::copy(&code);
    }
}

fn follow_link(event: Event) {
    let Some(href) = closest(&event, "a[href^='#']").and_then(|link| link.get_attribute("href")) else { return };
    let mouse = event.unchecked_ref::<MouseEvent>();
    let opens_elsewhere = mouse.ctrl_key() || mouse.meta_key() || mouse.shift_key();
    if !opens_elsewhere {
        event.prevent_default();
        navigation::go(&href);
    }
}

fn accept_files(event: Event) {
    let Some(dragged) = event.unchecked_ref::<DragEvent>().data_transfer() else { return };
    if !dragged.types().includes(&"Files".into(), 0) {
        return;
    }
    // Left to itself, the browser would leave the page to show the file.
    event.prevent_default();
    if event.type_() == "drop"
        && !use_store().is_read_only()
        && let Some(files) = dragged.files()
    {
        composer::attach(&files);
    }
}

/// Has the up and down arrows lead from a dialog's field through the results below it, and back.
pub fn move_in_list(event: KeyboardEvent) {
    let result = closest(&event, ".result");
    let next = match (event.key().as_str(), result) {
        _ if is_composing(&event) => return,
        ("ArrowDown", None) => browser::find("dialog .result").map(Element::from),
        ("ArrowDown", Some(result)) => result.next_element_sibling(),
        ("ArrowUp", Some(result)) => {
            result.previous_element_sibling().or_else(|| browser::find("dialog input").map(Element::from))
        }
        _ => return,
    };
    event.prevent_default();
    if let Some(next) = next {
        let _ = next.unchecked_into::<HtmlElement>().focus();
    }
}

/// Whether a key press sends a message: Enter, unless it breaks a line or confirms what an input method composed.
pub fn is_send_key(event: &KeyboardEvent) -> bool {
    event.key() == "Enter" && !event.shift_key() && !is_composing(event)
}

/// Whether a key press leaves the message box, so that the shortcuts work: Escape, unless an input method takes it.
pub fn is_leave_key(event: &KeyboardEvent) -> bool {
    event.key() == "Escape" && !is_composing(event)
}

/// Whether a key press belongs to an input method.
pub fn is_composing(event: &KeyboardEvent) -> bool {
    // Safari ends a composition before this event, and marks it only by its key code.
    event.is_composing() || event.key_code() == 229
}
