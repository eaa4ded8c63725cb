//! Noticing that an element has changed size.

use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Element, ResizeObserver};

/// Calls back whenever an element or its content changes size, until it is dropped.
pub struct ResizeWatcher {
    observer: ResizeObserver,
    _callback: Closure<dyn Fn()>,
}

impl ResizeWatcher {
    pub fn new(element: &Element, on_resize: impl Fn() + 'static) -> Option<Self> {
        let callback = Closure::<dyn Fn()>::new(on_resize);
        let observer = ResizeObserver::new(callback.as_ref().unchecked_ref()).ok()?;
        observer.observe(element);
        if let Some(content) = element.first_element_child() {
            observer.observe(&content);
        }
        Some(Self { observer, _callback: callback })
    }
}

impl Drop for ResizeWatcher {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}
