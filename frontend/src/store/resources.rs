//! What views fetch on demand: files, diffs, contexts, drawings and highlighting. Reading one
//! subscribes to its arrival.
//!
//! Two requests run at once, newest first, so that dragging a slider neither delays the step that it stops on nor
//! takes the connection that Stop needs.

use super::{Topic, announce, commands, data, is_read_only, page, session, watch};
use crate::model::apps::App;
use crate::net::api::{self, Failure};
use crate::net::browser;
use crate::t;
use braid_shared::api::{
    Blame, CallResult, Diff, DocumentPart, Draw, Drawing, Drawn, FileFacts, FindFiles, FoundFiles, FoundResults,
    Highlight, Highlighted, OpenPort, OpenedPort, blob_path, blob_text_path, diff_path, document_path,
};
use braid_shared::{CallId, FileChange, Hash, Millis, Text};
use gloo_net::http::Method;
use serde::de::DeserializeOwned;
use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;
use wasm_bindgen::JsValue;

const MAX_REQUESTS: usize = 2;
const MAX_CACHED_BYTES: usize = 32 * 1024 * 1024;
const MIN_CACHED_ENTRIES: usize = 32;
/// Past this size even those go, since one scanned page may have tens of megabytes.
const MAX_BYTES_OF_FEW: usize = 128 * 1024 * 1024;
const HIGHLIGHT_BYTES: usize = 128 * 1024;

/// How long to wait before asking again, after each failure in a row that may pass by itself.
const RETRY_MILLIS: [u64; 5] = [500, 2000, 5000, 15_000, 30_000];

/// Something that has not arrived yet, has, or cannot.
pub type Loaded<T> = Option<Result<T, Failure>>;

#[derive(Default)]
pub(super) struct Cache {
    entries: HashMap<u64, Loaded<Rc<[u8]>>>,
    sizes: VecDeque<(u64, usize)>,
    bytes: usize,
    queue: Vec<(u64, String, JsValue)>,
    workers: usize,
    failures: HashMap<u64, usize>,
    /// How often something was asked for that had not arrived.
    misses: usize,
}

impl Cache {
    pub(super) fn clear(&mut self) {
        *self = Self { workers: self.workers, misses: self.misses, ..Self::default() };
    }

    fn keep(&mut self, key: u64, answer: Result<Rc<[u8]>, Failure>) {
        let size = answer.as_ref().map_or(0, |bytes| bytes.len()) + 1024;
        self.entries.insert(key, Some(answer));
        self.sizes.push_back((key, size));
        self.bytes += size;
        while self.bytes > MAX_CACHED_BYTES
            && (self.sizes.len() > MIN_CACHED_ENTRIES || self.bytes > MAX_BYTES_OF_FEW)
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
    let known = cache.entries.get(&key).cloned();
    cache.misses = cache.misses.wrapping_add(usize::from(!matches!(known, Some(Some(_)))));
    if let Some(loaded) = known {
        return loaded;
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

/// What `read` gives, and how many of the things that it asked for have not arrived.
pub fn count_awaited<T>(read: impl FnOnce() -> T) -> (T, usize) {
    let before = data().resources.borrow().misses;
    let value = read();
    (value, data().resources.borrow().misses.wrapping_sub(before))
}

async fn work() {
    let next = || data().resources.borrow_mut().queue.pop();
    while let Some((key, path, body)) = next() {
        let (api, method) = (page().api.clone(), if body.is_null() { Method::GET } else { Method::POST });
        let answer = match api.send(method, &path, &body, None).await {
            Ok(response) => api::body(response.array_buffer()).await,
            Err(failure) => Err(failure),
        };
        match &answer {
            Err(failure) if may_pass(failure) => browser::spawn(retry_later(key)),
            _ => _ = data().resources.borrow_mut().failures.remove(&key),
        }
        data().resources.borrow_mut().keep(key, answer.map(|buffer| js_sys::Uint8Array::new(&buffer).to_vec().into()));
        announce(&[Topic::Resource(key)]);
    }
    data().resources.borrow_mut().workers -= 1;
}

fn may_pass(failure: &Failure) -> bool {
    !matches!(failure, Failure::Refused(400..=407 | 409..=428, _))
}

/// Forgets a failure after a while, so that a view which still shows it asks again.
async fn retry_later(key: u64) {
    let earlier = data().resources.borrow().failures.get(&key).copied().unwrap_or(0);
    let Some(millis) = RETRY_MILLIS.get(earlier) else { return };
    data().resources.borrow_mut().failures.insert(key, earlier + 1);
    browser::sleep(*millis).await;
    let entries = &mut data().resources.borrow_mut().entries;
    if matches!(entries.get(&key), Some(Some(Err(_)))) {
        entries.remove(&key);
        announce(&[Topic::Resource(key)]);
    }
}

/// Has the views ask again for what could not be fetched.
pub fn forget_failures() {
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

fn parsed<T: DeserializeOwned>(answer: Loaded<Rc<[u8]>>) -> Loaded<T> {
    Some(answer?.and_then(|answer| api::parse(&String::from_utf8_lossy(&answer))))
}

/// Where some content is to be had.
#[derive(Clone)]
pub enum Origin {
    /// Among what the session has kept.
    Stored(Hash),
    /// At a path in the workspace. The time of its last change tells one version from another.
    Workspace(Text, Millis),
}

/// The path, below the session's, that answers with a workspace file as it is now.
pub fn file_path(path: &str) -> String {
    format!("file?path={}", browser::encode(path))
}

fn of_workspace(request: &str, changed_at: Millis) -> Loaded<Rc<[u8]>> {
    let path = commands::path(&["/", request].concat());
    load(cache_key(&(&path, changed_at)), &|| (path.clone(), JsValue::NULL))
}

/// A file's content.
pub fn content(origin: &Origin) -> Loaded<Rc<[u8]>> {
    match origin {
        Origin::Stored(hash) => blob(hash),
        Origin::Workspace(path, changed_at) => of_workspace(&file_path(path), *changed_at),
    }
}

/// A file's text, which the server decodes. It holds a NUL if the file is not text.
pub fn text(origin: &Origin) -> Loaded<Text> {
    let utf8 = match origin {
        Origin::Stored(hash) => match of_session(&blob_text_path(hash))? {
            // An export has a decoded copy only of a file that needs one.
            Err(_) if page().api.exported.is_some() => blob(hash)?,
            answer => answer,
        },
        Origin::Workspace(path, changed_at) => of_workspace(&(file_path(path) + "&text=true"), *changed_at)?,
    };
    Some(utf8.map(|utf8| Text::from(&*String::from_utf8_lossy(&utf8))))
}

/// One page of a PDF or one sheet of a workbook, from 1.
pub fn document(origin: &Origin, part: usize) -> Loaded<DocumentPart> {
    parsed(match origin {
        Origin::Stored(hash) => of_session(&document_path(hash, part)),
        Origin::Workspace(path, changed_at) => {
            of_workspace(&format!("document?path={}&part={part}", browser::encode(path)), *changed_at)
        }
    })
}

/// What the workspace has at these paths. It is asked again for each `occasion`.
pub fn file_facts(paths: &[Text], occasion: u64) -> Loaded<Vec<Option<FileFacts>>> {
    if paths.is_empty() || is_read_only() || page().open.is_none() {
        return Some(Ok(Vec::new()));
    }
    let path = commands::path("/file/find");
    let request = || (path.clone(), api::json(&FindFiles { paths: paths.to_vec() }));
    Some(parsed::<FoundFiles>(load(cache_key(&(&path, paths, occasion)), &request))?.map(|found| found.files))
}

/// The markup of some formulas or diagrams, in order. There is none until it arrives.
pub fn drawn(drawings: &[Drawing]) -> Vec<Option<Text>> {
    if drawings.is_empty() || page().api.exported.is_some() {
        return Vec::new();
    }
    let request = || ("draw".into(), api::json(&Draw { drawings: drawings.to_vec() }));
    let answer = parsed::<Drawn>(load(cache_key(&drawings), &request));
    answer.and_then(Result::ok).map(|drawn| drawn.markup).unwrap_or_default()
}

/// The address at which a browser reaches an app.
pub fn app_address(App { process, port }: App) -> Loaded<Text> {
    let path = commands::path(&format!("/processes/{process}/open"));
    let request = || (path.clone(), api::json(&OpenPort { port }));
    Some(parsed::<OpenedPort>(load(cache_key(&(&path, port)), &request))?.map(|opened| opened.url))
}

/// Some stored content.
pub fn blob(hash: &Hash) -> Loaded<Rc<[u8]>> {
    of_session(&blob_path(hash))
}

/// The text of a result that the stream has left out.
pub fn result(call: CallId) -> Loaded<Text> {
    Some(parsed::<CallResult>(of_session(&format!("results/{call}")))?.map(|answer| answer.result))
}

/// The calls whose long result holds `query`. The server is asked again for each `occasion`.
pub fn find_results(query: &str, occasion: usize) -> Loaded<Vec<CallId>> {
    let path = commands::path(&format!("/results?q={}", browser::encode(query)));
    let answer = load(cache_key(&(&path, occasion)), &|| (path.clone(), JsValue::NULL));
    Some(parsed::<FoundResults>(answer)?.map(|found| found.tool_call_ids))
}

/// The diff of a change.
pub fn diff(change: &FileChange) -> Loaded<Diff> {
    let Some(path) = diff_path(change) else {
        return Some(Err(Failure::Refused(404, t!("This file's content was not kept, so there is no diff.").into())));
    };
    parsed(of_session(&path))
}

/// Who wrote each line of one version of a file.
pub fn blame(path: &str, hash: &Hash) -> Loaded<Blame> {
    let request = commands::path(&format!("/blame?path={}&hash={hash}", browser::encode(path)));
    // A later step can write the same content again, and is then its author.
    let revision = session().state.changes_to(path).next_back().map(|(entry, _)| entry.seq);
    parsed(load(cache_key(&(&request, revision)), &|| (request.clone(), JsValue::NULL)))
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
    let highlighted = parsed::<Highlighted>(load(cache_key(&(language, code)), &request)).and_then(Result::ok);
    highlighted.map(|highlighted| highlighted.lines).unwrap_or_default()
}
