//! A draft's attachments, kept in IndexedDB so that they outlast a reload. Where the browser refuses that, they do not.
//!
//! The browser serves requests in the order in which they were made, so a read sees every earlier write.

use super::browser;
use idb::{DatabaseEvent, Factory, ObjectStore, ObjectStoreParams, TransactionMode};
use std::cell::RefCell;
use std::collections::BTreeMap;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, File};

const DATABASE: &str = "braid";
const OBJECT_STORE: &str = "files";

thread_local! {
    /// Those that were attached since the page loaded, which can be sent whatever the database does.
    static AT_HAND: RefCell<BTreeMap<String, File>> = const { RefCell::new(BTreeMap::new()) };
}

/// Keeps a file under an id.
pub fn save(id: &str, file: File) {
    AT_HAND.with_borrow_mut(|files| files.insert(id.into(), file.clone()));
    browser::spawn(write(id.into(), Some(file)));
}

/// Forgets a file.
pub fn remove(id: &str) {
    AT_HAND.with_borrow_mut(|files| files.remove(id));
    browser::spawn(write(id.into(), None));
}

/// The file with an id, if it can still be read. A browser cannot read a folder, or a file that has changed on disk.
pub async fn load(id: &str) -> Option<File> {
    let file = match AT_HAND.with_borrow(|files| files.get(id).cloned()) {
        Some(file) => file,
        None => open().await.ok()?.get(JsValue::from(id)).ok()?.await.ok()??.dyn_into().ok()?,
    };
    // An empty slice is read without a look at the disk.
    let start: Blob = if file.size() > 0.0 { file.slice_with_i32_and_i32(0, 1).ok()? } else { file.clone().into() };
    JsFuture::from(start.array_buffer()).await.ok().map(|_| file)
}

/// Gives each file of the list that version 0.1.0 kept under a key an id of its own. One transaction does that and
/// removes the list, so that a reload meanwhile neither loses the files nor finds them twice.
pub async fn split_list(key: &str) -> Result<Vec<(String, File)>, idb::Error> {
    let Some(list) = open().await?.get(JsValue::from(key))?.await? else { return Ok(Vec::new()) };
    let files = js_sys::Array::from(&list);
    let files: Vec<(String, File)> = files.iter().map(|file| (browser::unique_name(), file.unchecked_into())).collect();
    let store = open().await?;
    for (id, file) in &files {
        store.put(file, Some(&id.into()))?;
    }
    store.delete(JsValue::from(key))?;
    Ok(if store.transaction().await?.is_committed() { files } else { Vec::new() })
}

async fn write(id: JsValue, file: Option<File>) {
    let Ok(store) = open().await else { return };
    let _ = match file {
        Some(file) => store.put(&file, Some(&id)).map(drop),
        None => store.delete(id).map(drop),
    };
}

async fn open() -> Result<ObjectStore, idb::Error> {
    let mut request = Factory::new()?.open(DATABASE, None)?;
    request.on_upgrade_needed(|event| {
        if let Ok(database) = event.database() {
            let _ = database.create_object_store(OBJECT_STORE, ObjectStoreParams::new());
        }
    });
    let database = request.await?;
    let transaction = database.transaction(&[OBJECT_STORE], TransactionMode::ReadWrite);
    // The connection only closes once the transaction has ended.
    database.close();
    transaction?.object_store(OBJECT_STORE)
}
