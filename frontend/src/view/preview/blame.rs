//! Who wrote each line of a text file, as another side of its preview.

use super::{file, listing};
use crate::model::files;
use crate::net::browser;
use crate::store::{self, Aspect, navigation, resources};
use crate::view::reactive::{Local, Render, switch};
use crate::view::widgets::{choice, group, span};
use braid_shared::api::Authorship;
use braid_shared::{FileChange, FileVersion, Hash, Text};
use leptos::prelude::*;

/// One version of a file, with a switch to its authors.
pub fn version(path: &Text, version: &FileVersion) -> AnyView {
    let (name, content) = (path.clone(), version.clone());
    with_authors(path, Some(version), move || file::stored(name.clone(), &content))
}

/// What a change did to its file, with a switch to the authors of the result.
pub fn change(change: &FileChange) -> AnyView {
    let shown = change.clone();
    with_authors(&change.path, change.after.as_ref(), move || file::change(&shown))
}

/// Any preview of a version of a file. It has the switch only where a server can trace that version.
pub fn with_authors(path: &Text, version: Option<&FileVersion>, preview: impl Render<AnyView>) -> AnyView {
    let version = version.filter(|version| version.size <= file::PREVIEW_BYTES && !store::read_only());
    let hash = version.and_then(|version| files::traceable(&store::session(&[]).state, path, version));
    let Some(hash) = hash else { return preview() };
    let (path, tracing) = (path.clone(), Local::new(0));
    let toggle = choice(span("", "Who wrote each line"), move || tracing.is_on(), move || tracing.toggle());
    let content = switch(
        move || Some(tracing.is_on()),
        move |tracing| Some(if tracing { authors(path.clone(), hash.clone()) } else { preview() }),
    );
    group("contents", vec![group("blame-switch", vec![toggle]), content])
}

fn authors(path: Text, hash: Hash) -> AnyView {
    let language = files::extension(&path);
    let load = move || {
        let (blame, content) = (resources::blame(&path, &hash), resources::blob(&hash));
        let (blame, content) = (blame?, content?);
        Some(blame.and_then(|blame| Ok((blame.runs, content?))))
    };
    let lines = file::loaded(load, move |(runs, content): (Vec<Authorship>, std::rc::Rc<[u8]>)| {
        let source = String::from_utf8_lossy(&content);
        listing::blamed(&language, source.trim_start_matches('\u{feff}').into(), runs)
    });
    // The link picks the step. The Files view would go on showing the same file.
    let show_step = |event: web_sys::MouseEvent| {
        if browser::closest(&event, "a").is_some() {
            navigation::show_aspect(Aspect::Preview);
        }
    };
    view! { <div class="blame" on:click=show_step>{lines}</div> }.into_any()
}
