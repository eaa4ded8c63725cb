//! What views fetch on demand: files, diffs, contexts and highlighting. Reading one subscribes to its arrival.
//!
//! Two requests run at once, newest first, so that dragging a slider neither delays the step that it stops on nor
//! takes the connection that Stop needs.

use super::{Topic, announce, commands, data, page, session, watch};
use crate::net::api::{self, Failure};
use crate::net::browser;
use braid_shared::api::{Blame, Diff, Highlight, Highlighted, blob_path, diff_path};
use braid_shared::{FileChange, Hash, Text};
use gloo_net::http::Method;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;
use wasm_bindgen::JsValue;

const MAX_REQUESTS: usize = 2;
const MAX_CACHED_BYTES: usize = 32 * 1024 * 1024;
const MIN_CACHED_ENTRIES: usize = 32;
const HIGHLIGHT_BYTES: usize = 128 * 1024;

/// Something that has not arrived yet, has, or cannot.
pub type Loaded<T> = Option<Result<T, Failure>>;

#[derive(Default)]
pub(super) struct Cache {
    entries: HashMap<u64, Loaded<Rc<[u8]>>>,
    sizes: VecDeque<(u64, usize)>,
    bytes: usize,
    queue: Vec<(u64, String, JsValue)>,
    workers: usize,
}

impl Cache {
    pub(super) fn clear(&mut self) {
        *self = Self { workers: self.workers, ..Self::default() };
    }

    fn keep(&mut self, key: u64, answer: Result<Rc<[u8]>, Failure>) {
        let size = answer.as_ref().map_or(0, |bytes| bytes.len()) + 1024;
        self.entries.insert(key, Some(answer));
        self.sizes.push_back((key, size));
        self.bytes += size;
        while self.bytes > MAX_CACHED_BYTES
            && self.sizes.len() > MIN_CACHED_ENTRIES
            && let Some((oldest, size)) = self.sizes.pop_front()
        {
            self.entries.remove(&oldest);
            self.bytes -= size;
        }
    }
}

/// A request's key in the cache. It is a number so that a topic can hold it.
fn cache_key(request: &impl std::hash::Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    request.hash(&mut hasher);
    hasher.finish()
}

fn load(key: u64, request: &dyn Fn() -> (String, JsValue)) -> Loaded<Rc<[u8]>> {
    watch(&[Topic::Resource(key)]);
    let mut cache = data().resources.borrow_mut();
    if let Some(loaded) = cache.entries.get(&key) {
        return loaded.clone();
    }
    let (path, body) = request();
    cache.entries.insert(key, None);
    cache.queue.push((key, path, body));
    if cache.workers < MAX_REQUESTS {
        cache.workers += 1;
        browser::spawn(work());
    }
    None
}

async fn work() {
    let next = || data().resources.borrow_mut().queue.pop();
    while let Some((key, path, body)) = next() {
        let (api, method) = (page().api.clone(), if body.is_null() { Method::GET } else { Method::POST });
        let answer = match api.send(method, &path, &body, None).await {
            Ok(response) => api::body(response.array_buffer()).await,
            Err(failure) => Err(failure),
        };
        data().resources.borrow_mut().keep(key, answer.map(|buffer| js_sys::Uint8Array::new(&buffer).to_vec().into()));
        announce(&[Topic::Resource(key)]);
    }
    data().resources.borrow_mut().workers -= 1;
}

/// Has the views ask again for what could not be fetched.
pub(super) fn forget_failures() {
    data().resources.borrow_mut().entries.retain(|key, loaded| {
        let failed = matches!(loaded, Some(Err(_)));
        if failed {
            announce(&[Topic::Resource(*key)]);
        }
        !failed
    });
}

fn of_session(path: &str) -> Loaded<Rc<[u8]>> {
    let path = commands::path(&["/", path].concat());
    load(cache_key(&path), &|| (path.clone(), JsValue::NULL))
}

/// Some stored content.
pub fn blob(hash: &Hash) -> Loaded<Rc<[u8]>> {
    of_session(&blob_path(hash))
}

/// The diff of a change.
pub fn diff(change: &FileChange) -> Loaded<Diff> {
    let Some(path) = diff_path(change) else {
        return Some(Err(Failure::Refused(404, "This file's content was not kept, so there is no diff.".into())));
    };
    Some(of_session(&path)?.and_then(|answer| api::parse(&String::from_utf8_lossy(&answer))))
}

/// Who wrote each line of one version of a file.
pub fn blame(path: &str, hash: &Hash) -> Loaded<Blame> {
    let request = commands::path(&format!("/blame?path={}&hash={hash}", browser::encode(path)));
    // A later step can write the same content again, and is then its author.
    let revision = session().state.changes_to(path).next_back().map(|(entry, _)| entry.seq);
    let answer = load(cache_key(&(&request, revision)), &|| (request.clone(), JsValue::NULL))?;
    Some(answer.and_then(|answer| api::parse(&String::from_utf8_lossy(&answer))))
}

/// The request that gave the reply in some record, as indented JSON: its tools, and all the rest.
pub fn context(seq: u64) -> Loaded<(Text, Text)> {
    let answer = of_session(&format!("context?seq={seq}"))?;
    Some(answer.map(|answer| {
        let request =
            browser::property(&js_sys::JSON::parse(&String::from_utf8_lossy(&answer)).unwrap_or_default(), "request");
        let tools = browser::indented(&browser::property(&request, "tools"));
        let _ = js_sys::Reflect::set(&request, &"tools".into(), &JsValue::UNDEFINED);
        (tools.into(), browser::indented(&request).into())
    }))
}

/// The tokens of some code. There are none until they arrive, nor for plain text.
pub fn tokens(language: &str, code: &str) -> Vec<Vec<u32>> {
    let plain = matches!(language, "" | "txt" | "text" | "csv" | "tsv" | "log") || code.is_empty();
    if plain || code.len() > HIGHLIGHT_BYTES || page().api.exported.is_some() {
        return Vec::new();
    }
    let request = || ("highlight".into(), api::json(&Highlight { language: language.into(), code: code.into() }));
    let answer = load(cache_key(&(language, code)), &request).and_then(Result::ok);
    let highlighted = answer.and_then(|answer| api::parse::<Highlighted>(&String::from_utf8_lossy(&answer)).ok());
    highlighted.map(|highlighted| highlighted.lines).unwrap_or_default()
}
