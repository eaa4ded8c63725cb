//! Finds the files that a document refers to, in the history and else in the workspace, and fetches those inside it.

use super::resources::{self, Loaded, Origin};
use super::{Topic, page, session, watch};
use crate::model::links::{self, FileLink, Moment, Source};
use crate::net::browser;
use braid_shared::Text;
use braid_shared::api::MAX_FOUND_FILES;
use std::collections::{BTreeSet, HashMap};

/// The most bytes of files inside one document. They must fit in the cache together.
const MAX_EMBEDDED_BYTES: u64 = 16 * 1024 * 1024;

/// Tells one look at the workspace from another. It moves on when the session changes a file or a dialog opens.
pub fn occasion() -> u64 {
    session().state.history.len() as u64 + u64::from(page().dialog_generation)
}

/// The files that a document's links lead to, as far as they are known.
pub struct Targets {
    by_link: HashMap<Text, (Text, Source)>,
    is_complete: bool,
}

/// The files inside a document, as far as they have arrived.
pub struct Embedded {
    /// A `data:` address for each link.
    pub addresses: HashMap<Text, String>,
    /// Whether nothing more is on its way.
    pub is_complete: bool,
}

/// Follows the links in the file `document`. With `follows_changes`, the present is read again as files change.
pub fn find(document: &str, links: &[Text], moment: Moment, occasion: u64, follows_changes: bool) -> Targets {
    if follows_changes && moment == Moment::Now {
        watch(&[Topic::Files]);
    }
    let state = &session().state;
    let candidates = |link: &Text| {
        let decoded = js_sys::decode_uri_component(link).map_or_else(|_| link.to_string(), String::from);
        (link.clone(), links::candidates(&state.settings.workspace, document, &decoded))
    };
    let candidates: Vec<(Text, Vec<Text>)> = links.iter().map(candidates).collect();
    let paths = candidates.iter().flat_map(|(_, paths)| paths);
    let unknown: BTreeSet<&Text> = paths.filter(|path| links::recorded(state, path, moment).is_none()).collect();
    let unknown: Vec<Text> = unknown.into_iter().take(MAX_FOUND_FILES).cloned().collect();
    let answer = resources::file_facts(&unknown, occasion);
    let is_complete = answer.is_some();
    let facts = answer.and_then(Result::ok).unwrap_or_default();
    let target = |path: Text| {
        let facts = unknown.binary_search(&path).ok().and_then(|at| *facts.get(at)?);
        links::source(state, &path, moment, facts).map(|source| (path, source))
    };
    let found = candidates.into_iter().filter_map(|(link, paths)| Some((link, paths.into_iter().find_map(target)?)));
    Targets { by_link: found.collect(), is_complete }
}

impl Targets {
    /// The workspace path that a link leads to.
    pub fn path(&self, link: &str) -> Option<Text> {
        self.by_link.get(link).map(|(path, _)| path.clone())
    }

    /// Fetches the images, style sheets and fonts among these links.
    pub fn embed(&self, links: &[Text]) -> Embedded {
        let mut embedded = Embedded { addresses: HashMap::new(), is_complete: self.is_complete };
        let mut room = MAX_EMBEDDED_BYTES;
        for link in BTreeSet::from_iter(links) {
            let Some((path, source)) = self.by_link.get(link) else { continue };
            let (origin, size) = match source {
                Source::Stored(version) => (version.hash.clone().map(Origin::Stored), version.size),
                Source::Workspace(facts) => (Some(Origin::Workspace(path.clone(), facts.changed_at)), facts.size),
                Source::ChangedSince(_) => continue,
            };
            let Some((origin, media_type)) = origin.zip(links::embedded_type(path)).filter(|_| size <= room) else {
                continue;
            };
            room -= size;
            match data_url(media_type, &origin) {
                Some(Ok(address)) => _ = embedded.addresses.insert(link.clone(), address),
                Some(Err(_)) => {}
                None => embedded.is_complete = false,
            }
        }
        embedded
    }
}

/// A style sheet is given in UTF-8, as `preview.html` reads it.
fn data_url(media_type: &str, origin: &Origin) -> Loaded<String> {
    Some(match media_type {
        "text/css" => resources::text(origin)?.map(|text| browser::data_url(media_type, text.as_bytes())),
        _ => resources::content(origin)?.map(|content| browser::data_url(media_type, &content)),
    })
}

/// What to show for a link that was followed, if there is any such file.
pub fn follow(FileLink { path, moment, .. }: &FileLink, occasion: u64) -> Loaded<Option<Source>> {
    let state = &session().state;
    let recorded = links::recorded(state, path, *moment);
    if *moment != Moment::Now && recorded.is_some() {
        return Some(Ok(links::source(state, path, *moment, None)));
    }
    let answer = resources::file_facts(std::slice::from_ref(path), occasion)?;
    Some(answer.map(|facts| match (moment, facts.first()) {
        (Moment::Now, Some(facts)) => facts.map(|facts| links::present_source(state, path, facts)),
        // A read-only session has no workspace to ask.
        (_, facts) => links::source(state, path, *moment, facts.copied().flatten()),
    }))
}
