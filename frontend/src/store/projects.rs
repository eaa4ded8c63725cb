//! The git branch of the folder that is worked in, and the folders that the picker offers.

use super::{Topic, commands, edit, is_read_only, navigation, page, settings};
use crate::model::projects::split_typed;
use crate::net::api::{Failure, parse};
use crate::net::browser::{self, encode};
use crate::t;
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
    let listed = folder.to_owned();
    let (api, path) = (page().api.clone(), format!("folders?path={}&prefix={}", encode(folder), encode(prefix)));
    edit(&[]).projects.typed.clone_from(&typed);
    browser::spawn(async move {
        let answer = api.call(Method::GET, &path, &JsValue::NULL).await;
        let folders = folders_at(&listed, answer);
        if page().projects.typed == typed {
            edit(&[Topic::Projects]).projects.folders = Some(folders);
        }
    });
}

/// Reads the server's answer about a path. It refuses one only if it finds no folder there that it can list.
fn folders_at(path: &str, answer: Result<String, Failure>) -> Result<Folders, Failure> {
    match answer {
        Err(Failure::Refused(400, _)) => {
            Err(Failure::Refused(400, t!("The server has no folder at {path} that Braid can read.", path)))
        }
        answer => parse(&answer?),
    }
}

/// Forgets that list, as the picker opens anew.
pub fn forget_folders() {
    edit(&[]).projects.folders = None;
}

/// Begins a new session in a folder as the user typed it, if the server has such a folder.
pub fn open_folder(typed: &str) {
    let path = typed.to_owned();
    let open = move |answer: Result<String, Failure>| {
        navigation::go(&navigation::new_session_link(folders_at(&path, answer)?.path));
        Ok(())
    };
    commands::send(Method::GET, format!("folders?path={}", encode(typed)), JsValue::NULL, Box::new(open));
}
