//! Files that outlast a reload, in IndexedDB. Where the browser refuses that, nothing is kept.
//!
//! The browser serves requests in the order in which they were made, so a read sees every earlier write.

use super::browser;
use js_sys::{Array, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{File, IdbDatabase, IdbObjectStore, IdbRequest, IdbTransactionMode};

const STORE: &str = "files";

async fn answer(request: &IdbRequest) -> Option<JsValue> {
    let mut listen = |succeed, fail| {
        request.set_onsuccess(Some(&succeed));
        request.set_onerror(Some(&fail));
    };
    JsFuture::from(Promise::new(&mut listen)).await.ok()?;
    request.result().ok()
}

/// Makes one request of the store.
async fn ask(request: &dyn Fn(&IdbObjectStore) -> Result<IdbRequest, JsValue>) -> Option<JsValue> {
    let opening = browser::window().indexed_db().ok()??.open("braid").ok()?;
    let create = Closure::<dyn Fn(JsValue)>::new(|event: JsValue| {
        let database: IdbDatabase = browser::property(&browser::property(&event, "target"), "result").unchecked_into();
        let _ = database.create_object_store(STORE);
    });
    opening.set_onupgradeneeded(Some(create.as_ref().unchecked_ref()));
    let database: IdbDatabase = answer(&opening).await?.unchecked_into();
    let transaction = database.transaction_with_str_and_mode(STORE, IdbTransactionMode::Readwrite);
    // Closing waits for the transaction.
    database.close();
    answer(&request(&transaction.ok()?.object_store(STORE).ok()?).ok()?).await
}

/// Keeps these files under a key, in place of any others.
pub fn keep(key: &str, files: &[File]) {
    let (key, files) = (JsValue::from(key), files.iter().collect::<Array>());
    browser::spawn(async move {
        ask(&|store| if files.length() == 0 { store.delete(&key) } else { store.put_with_key(&files, &key) }).await;
    });
}

/// What [`keep`] kept under a key.
pub async fn kept(key: &str) -> Vec<File> {
    let files = ask(&|store| store.get(&key.into())).await.and_then(|files| files.dyn_into::<Array>().ok());
    files.iter().flat_map(Array::iter).map(JsCast::unchecked_into).collect()
}
