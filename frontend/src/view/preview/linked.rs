//! The dialog of a file that a link leads to.

use super::blame::WithAuthors;
use super::file::{AnyFile, DownloadButton, Fetched, StoredFile};
use super::moment::AtMoment;
use crate::model::files;
use crate::model::links::{FileLink, Moment, Source};
use crate::store::resources::{self, Origin};
use crate::store::{commands, links};
use crate::t;
use crate::view::widgets::{Button, Empty};
use braid_shared::FileVersion;
use braid_shared::api::FileFacts;
use leptos::prelude::*;

#[component]
pub fn LinkedFile(link: FileLink) -> impl IntoView {
    let (followed, occasion) = (link.clone(), links::occasion());
    let show = move |source| {
        let link = link.clone();
        match source {
            Some(Source::Stored(version)) => view! { <KeptFile link version /> }.into_any(),
            Some(Source::Workspace(facts)) => view! { <WorkspaceFile link facts /> }.into_any(),
            Some(Source::ChangedSince(facts)) => view! {
                <p class="note">{t!("This file has changed since that step. This is how it is now.")}</p>
                <WorkspaceFile link=FileLink { moment: Moment::Now, ..link } facts />
            }
            .into_any(),
            None => view! { <Empty message=t!("This file is no longer in the workspace.") /> }.into_any(),
        }
    };
    view! { <Fetched load=move || links::follow(&followed, occasion) children=show /> }
}

#[component]
fn KeptFile(link: FileLink, version: FileVersion) -> impl IntoView {
    let FileLink { path, lines, moment } = link;
    let download = view! { <DownloadButton class="primary" path=path.clone() version=version.clone() /> };
    view! {
        {(moment != Moment::Now).then(|| view! { <p class="note">{t!("As it was at that step.")}</p> })}
        <div class="step-body" tabindex="0">
            <AtMoment moment>
                <WithAuthors path=path.clone() version=Some(version.clone())>
                    <StoredFile path=path.clone() version=version.clone() lines />
                </WithAuthors>
            </AtMoment>
        </div>
        <div class="actions end">{download}</div>
    }
}

#[component]
fn WorkspaceFile(link: FileLink, facts: FileFacts) -> impl IntoView {
    let FileLink { path, lines, moment } = link;
    let origin = Origin::Workspace(path.clone(), facts.changed_at);
    let (request, name) = (resources::file_path(&path), files::name(&path).to_owned());
    let download = move || commands::download(&request, name.clone());
    view! {
        <div class="step-body" tabindex="0">
            <AtMoment moment><AnyFile path size=facts.size origin lines /></AtMoment>
        </div>
        <div class="actions end">
            <Button class="primary" on_click=download>{t!("Download")}</Button>
        </div>
    }
}
