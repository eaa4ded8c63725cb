//! Which of an agent's images go into a request, scaled down to what providers take.

use super::context::calls_in_context;
use crate::blocking::blocking;
use crate::handle::Handle;
use braid_models::Image;
use braid_shared::api::MAX_IMAGE_BYTES;
use braid_shared::state::{Entry, in_force};
use braid_shared::{Attachment, Hash, State};
use std::collections::{HashMap, hash_map};
use tokio::sync::Semaphore;

/// What one request may hold: Anthropic's 100 images, and what leaves room for text in its 32 MB once in base64.
const MAX_COUNT: usize = 100;
const MAX_TOTAL_BYTES: u64 = 20 << 20;

/// An image's place: its entry, and how many images of that entry come before it.
pub type Place = (usize, usize);

/// An agent's images as they are sent with every request, or for each why it is not.
#[derive(Default)]
pub struct Images(HashMap<Hash, Result<Image, String>>);

/// The oldest images, which no longer fit a request.
#[derive(Default, Clone, Copy)]
pub struct Dropped {
    /// The first image that stays.
    pub before: Place,
    /// The latest entry whose images pushed out those of earlier ones.
    pub by_entry: Option<usize>,
}

impl Images {
    /// Reads those that a request from the agent's first `count` entries shows. The state is not locked meanwhile.
    pub async fn load(&mut self, handle: &Handle, count: usize) {
        let shown: HashMap<Hash, Attachment> = handle.read(|state, agent| {
            let all = in_context(state, &agent.entries[..count]);
            let first = dropped(&all).before;
            let shown = all.into_iter().filter(|(place, _)| *place >= first);
            shown.map(|(_, file)| (file.hash.clone(), file.clone())).collect()
        });
        self.0.retain(|hash, _| shown.contains_key(hash));
        for (hash, file) in shown {
            if let hash_map::Entry::Vacant(missing) = self.0.entry(hash) {
                missing.insert(fitted(handle, file).await);
            }
        }
    }

    pub fn get(&self, file: &Attachment) -> Result<&Image, &str> {
        self.0
            .get(&file.hash)
            .map_or(Err("it is no longer in the context"), |image| image.as_ref().map_err(|why| &**why))
    }

    /// What a request from these entries leaves out. Their images must have been loaded.
    pub fn dropped(&self, state: &State, entries: &[Entry]) -> Dropped {
        if self.0.is_empty() { Dropped::default() } else { dropped(&in_context(state, entries)) }
    }
}

async fn fitted(handle: &Handle, file: Attachment) -> Result<Image, String> {
    // A decoded photo can take hundreds of megabytes, and many agents can read one each at the same moment.
    static DECODER: Semaphore = Semaphore::const_new(1);
    if file.size > MAX_IMAGE_BYTES {
        return Err(format!("its file is over {} MiB", MAX_IMAGE_BYTES >> 20));
    }
    let _turn = DECODER.acquire().await;
    let data = handle.load(file.hash).await.map_err(|_| "its file could not be read")?;
    let image = Image { media_type: file.image.unwrap_or_default(), data: data.into() };
    blocking(move || Ok(image.fitted())).await.map_err(|_| "it could not be decoded")?
}

/// The images that neither a summary nor a clearing has taken away, the oldest first.
fn in_context<'a>(state: &'a State, entries: &'a [Entry]) -> Vec<(Place, &'a Attachment)> {
    let mut calls = calls_in_context(state, entries).into_iter().peekable();
    let mut found = Vec::new();
    for (at, entry) in in_force(entries) {
        // The user's task stays in its own words after a summary, and so do its images.
        let attached = if let Entry::Input(input) = entry { &input.attachments[..] } else { &[] };
        let of_entry = std::iter::from_fn(|| calls.next_if(|(place, _)| *place == at));
        let returned = of_entry.filter_map(|(_, call)| call.result.as_ref()).flat_map(|result| &result.images);
        let images = attached.iter().chain(returned).filter(|file| file.image.is_some());
        found.extend(images.enumerate().map(|(nth, file)| ((at, nth), file)));
    }
    found
}

/// Whenever an entry's images do not fit, earlier ones go until half of the room is free, so that the request's
/// prefix then holds for a while. This reads only the records, so any request can be built again.
fn dropped(images: &[(Place, &Attachment)]) -> Dropped {
    let weight = |file: &Attachment| file.size.min(Image::MAX_BYTES);
    let (mut dropped, mut first, mut end, mut bytes) = (Dropped::default(), 0, 0, 0);
    for of_entry in images.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
        let start = end;
        end += of_entry.len();
        bytes += of_entry.iter().map(|(_, file)| weight(file)).sum::<u64>();
        let is_over = |count: usize, bytes: u64| count > MAX_COUNT || bytes > MAX_TOTAL_BYTES;
        if !is_over(end - first, bytes) {
            continue;
        }
        while is_over(end - first, bytes) || first < start && is_over(2 * (end - first), 2 * bytes) {
            bytes -= weight(images[first].1);
            first += 1;
        }
        dropped = Dropped { before: images[first].0, by_entry: Some(images[start].0.0) };
    }
    dropped
}
