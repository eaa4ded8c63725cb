//! Parts of a long list that are mounted only while they are in or near sight.

use crate::net::browser;
use crate::store::{Pane, use_store};
use crate::view::reactive::{Show, local_signal};
use leptos::{ev, html, prelude::*};
use web_sys::Element;

/// A part is mounted within this many pixels of the visible area, and unmounted at twice that.
const MARGIN: f64 = 900.0;

/// The scrolling element that lazy parts lie in.
#[derive(Clone, Copy)]
pub struct Viewport {
    scroller: NodeRef<html::Div>,
    /// Counts the times that the parts were told to check where they are.
    looks: RwSignal<u32>,
    is_look_due: RwSignal<bool>,
}

impl Viewport {
    pub fn new(scroller: NodeRef<html::Div>) -> Self {
        let viewport = Self { scroller, looks: local_signal(0), is_look_due: local_signal(false) };
        let on_resize = window_event_listener(ev::resize, move |_| viewport.look());
        on_cleanup(move || on_resize.remove());
        // On a narrow screen the list has no size until its pane shows.
        Effect::new(move || {
            if use_store().pane() == Pane::Trajectory {
                viewport.look();
            }
        });
        viewport
    }

    /// Has every part check where it is, once what is pending has been drawn.
    pub fn look(self) {
        if self.is_look_due.try_update_untracked(|is_due| std::mem::replace(is_due, true)) != Some(false) {
            return;
        }
        request_animation_frame(move || {
            self.is_look_due.try_set(false);
            self.looks.try_update(|looks| *looks += 1);
        });
    }

    pub fn scroll_to(self, top: i32) {
        request_animation_frame(move || {
            if let Some(scroller) = self.scroller.try_get_untracked().flatten() {
                scroller.set_scroll_top(top);
            }
        });
    }

    /// How many pixels an element lies above or below what is visible. There is no telling while that is hidden.
    fn distance_to(self, element: &Element) -> Option<f64> {
        let visible = self.scroller.try_get_untracked()??.get_bounding_client_rect();
        let part = element.get_bounding_client_rect();
        (visible.width() > 0.0).then(|| (visible.top() - part.bottom()).max(part.top() - visible.bottom()))
    }
}

/// Its children, or empty room. That is as high as they last were, and before then `height` pixels.
#[component]
pub fn Lazy(viewport: Viewport, #[prop(into)] height: ArcSignal<usize>, children: ChildrenFn) -> impl IntoView {
    let element = NodeRef::<html::Div>::new();
    let (is_mounted, measured) = (local_signal(false), local_signal(None::<usize>));
    viewport.look();
    Effect::new(move |_| {
        viewport.looks.try_get()?;
        let element = element.try_get_untracked()??;
        let distance = viewport.distance_to(&element)?;
        let has_focus = || browser::document().active_element().is_some_and(|it| element.contains(Some(&it)));
        match is_mounted.get_untracked() {
            false if distance < MARGIN => is_mounted.set(true),
            true if distance > 2.0 * MARGIN && !has_focus() => {
                measured.set(Some(element.offset_height() as usize));
                is_mounted.set(false);
            }
            _ => {}
        }
        Some(())
    });
    let height = Signal::derive(move || measured.get().unwrap_or_else(|| height.get()));
    view! {
        <div node_ref=element>
            <Show when=move || is_mounted.get() fallback=move || view! { <div style:height=move || format!("{}px", height.get())></div> }>
                {children()}
            </Show>
        </div>
    }
}
