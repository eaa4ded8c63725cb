//! The git branch of the folder that is worked in, and the folders that the picker offers.

use super::{Topic, commands, edit, is_read_only, navigation, page, settings};
use crate::model::projects::split_typed;
use crate::net::api::{Failure, parse};
use crate::net::browser::{self, encode};
use braid_shared::Text;
use braid_shared::api::{Checkout, Folders};
use gloo_net::http::Method;
use wasm_bindgen::JsValue;

/// What the server last said about folders.
#[derive(Default)]
pub(super) struct Projects {
    /// A workspace, and what is checked out there.
    pub(super) checkout: (Text, Checkout),
    /// What is typed in the picker.
    typed: String,
    /// The folders that match it, once they have arrived.
    pub(super) folders: Option<Result<Folders, Failure>>,
}

/// Asks again which branch the current workspace is on. A command or the user's own terminal may have changed it.
pub(super) async fn refresh_checkout() {
    let (api, workspace) = (page().api.clone(), settings().workspace);
    if workspace.is_empty() || is_read_only() {
        return;
    }
    let answer = api.call(Method::GET, &format!("checkout?workspace={}", encode(&workspace)), &JsValue::NULL).await;
    if let Ok(checkout) = answer.and_then(|answer| parse(&answer)).map(|checkout| (workspace, checkout))
        && checkout != page().projects.checkout
    {
        edit(&[Topic::Projects]).projects.checkout = checkout;
    }
}

/// Lists the folders that a path may go on to.
pub fn browse(typed: String) {
    let (folder, prefix) = split_typed(&typed);
    let (api, path) = (page().api.clone(), format!("folders?path={}&prefix={}", encode(folder), encode(prefix)));
    edit(&[]).projects.typed.clone_from(&typed);
    browser::spawn(async move {
        let folders = api.call(Method::GET, &path, &JsValue::NULL).await.and_then(|answer| parse(&answer));
        if page().projects.typed == typed {
            edit(&[Topic::Projects]).projects.folders = Some(folders);
        }
    });
}

/// Forgets that list, as the picker opens anew.
pub fn forget_folders() {
    edit(&[]).projects.folders = None;
}

/// Begins a new session in a folder as the user typed it, if the server has such a folder.
pub fn open_folder(typed: &str) {
    let open = |answer: Result<String, Failure>| {
        navigation::go(&navigation::new_session_link(parse::<Folders>(&answer?)?.path));
        Ok(())
    };
    commands::send(Method::GET, format!("folders?path={}", encode(typed)), JsValue::NULL, Box::new(open));
}
