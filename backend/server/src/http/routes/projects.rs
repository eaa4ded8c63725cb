//! Routes for choosing a folder to work in, and for telling where one stands.

use crate::app::App;
use crate::http::extract::Query;
use crate::http::problem::{Answer, Refusal};
use axum::{Json, extract::State};
use braid_shared::api::{Checkout, Folders, MAX_FOLDERS};
use std::fs::{self, DirEntry};
use std::io;
use std::path::Path;
use tokio::task::spawn_blocking;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FoldersQuery {
    /// The folder to look in: absolute, below `~`, or relative to the default workspace. By default, that workspace.
    path: Option<String>,
    /// What the names begin with, in any letter case. Names that begin with a dot are listed only if this does.
    prefix: Option<String>,
}

/// Lists the folders in a folder. It names no file.
#[utoipa::path(get, path = "/api/folders", params(FoldersQuery), responses((status = OK, body = Folders)))]
pub async fn list_folders(State(app): State<App>, Query(query): Query<FoldersQuery>) -> Answer<Json<Folders>> {
    let list = move || {
        let folder = app.host.workspace(query.path.as_deref())?;
        folders_in(&folder, &query.prefix.unwrap_or_default())
            .map_err(|error| Refusal::invalid(format!("Cannot list {}: {error}", folder.display())))
    };
    Ok(Json(spawn_blocking(list).await??))
}

fn folders_in(folder: &Path, prefix: &str) -> io::Result<Folders> {
    let prefix = prefix.to_lowercase();
    let is_wanted =
        |name: &String| name.to_lowercase().starts_with(&prefix) && (prefix.starts_with('.') || !name.starts_with('.'));
    // A workspace's path must be UTF-8, so other names are of no use.
    let names = fs::read_dir(folder)?.flatten().filter(is_folder).flat_map(|entry| entry.file_name().into_string());
    let mut names: Vec<String> = names.filter(is_wanted).collect();
    names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
    Ok(Folders {
        path: folder.display().to_string().into(),
        more: names.len() > MAX_FOLDERS,
        names: names.into_iter().take(MAX_FOLDERS).map(Into::into).collect(),
    })
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CheckoutQuery {
    /// A workspace other than the default one.
    workspace: Option<String>,
}

/// Says which git branch a workspace is on. The answer is empty if it has no repository, or no longer exists.
#[utoipa::path(get, path = "/api/checkout", params(CheckoutQuery), responses((status = OK, body = Checkout)))]
pub async fn checkout(State(app): State<App>, Query(query): Query<CheckoutQuery>) -> Answer<Json<Checkout>> {
    let read = move || braid_workspace::checkout(&app.host.workspace(query.workspace.as_deref()).ok()?);
    Ok(Json(spawn_blocking(read).await?.unwrap_or_default()))
}
