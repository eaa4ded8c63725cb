//! Projects: their names, the sessions in each, and the path that is typed to choose one.

use super::files;
use crate::t;
use braid_shared::api::{Checkout, DEMO_MODEL, SessionSummary};
use braid_shared::{SessionId, Text, text};
use std::collections::HashMap;

/// As many digits as git shows of a commit's id.
const SHORT_ID_BYTES: usize = 7;

/// What sessions are grouped by.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Project {
    /// A folder of the user's.
    Folder(Text),
    /// The demo, which has a scratch folder for each session.
    Demo,
    /// Nowhere, as for a session that was imported or cannot be read.
    Other,
}

impl Project {
    /// The project of a session with these settings.
    pub fn of(workspace: &Text, model: &str) -> Self {
        if model == DEMO_MODEL {
            Self::Demo
        } else if workspace.is_empty() {
            Self::Other
        } else {
            Self::Folder(workspace.clone())
        }
    }

    /// Its folder, if a new session can start there.
    pub fn folder(&self) -> Option<&Text> {
        if let Self::Folder(path) = self { Some(path) } else { None }
    }

    /// Its name for people.
    pub fn name(&self) -> &str {
        match self {
            Self::Folder(path) if *path == "/" => path,
            Self::Folder(path) => files::name(path),
            Self::Demo => t!("Demo"),
            Self::Other => t!("Other sessions"),
        }
    }
}

/// One project's part of the list of sessions.
#[derive(Clone, PartialEq, Debug)]
pub struct Group {
    /// The project.
    pub project: Project,
    /// Its name, with as much of its path as tells it from the others.
    pub name: String,
    /// Its sessions.
    pub sessions: Vec<SessionId>,
}

/// The sessions by project, all in the order of the list.
pub fn group(sessions: &[SessionSummary]) -> Vec<Group> {
    let (mut groups, mut places) = (Vec::<Group>::new(), HashMap::new());
    for session in sessions {
        let project = Project::of(&session.workspace, &session.model);
        let place = *places.entry(project.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Group { name: project.name().into(), project, sessions: Vec::new() });
        }
        groups[place].sessions.push(session.id.clone());
    }
    let folders: Vec<&Text> = places.keys().filter_map(Project::folder).collect();
    for group in &mut groups {
        if let Some(folder) = group.project.folder() {
            group.name = distinct_end(folder, &folders).into();
        }
    }
    groups
}

/// The fewest last parts of a path that none of the others ends with.
fn distinct_end<'a>(path: &'a str, all: &[&Text]) -> &'a str {
    let is_distinct = |end: &&str| end.len() > 1 && all.iter().all(|other| **other == path || !other.ends_with(end));
    path.rmatch_indices('/').map(|(at, _)| &path[at..]).find(is_distinct).map_or(path, |end| &end[1..])
}

/// Puts a fresh list in the order of the one on show, below any newcomers, so that no two rows change places.
pub fn keep_order(fresh: &mut [SessionSummary], shown: &[SessionSummary]) {
    let places: HashMap<&SessionId, usize> = shown.iter().map(|session| &session.id).zip(0..).collect();
    // Older sessions that come with a further page belong at the end.
    let known = fresh.iter().rposition(|session| places.contains_key(&session.id)).map_or(0, |last| last + 1);
    fresh[..known].sort_by_key(|session| places.get(&session.id).copied());
}

/// A branch's name, or which commit is checked out without one.
pub fn describe_checkout(checkout: &Checkout) -> Option<String> {
    let detached = |commit: &Text| t!("detached at {commit}", commit = text::head(commit, SHORT_ID_BYTES));
    checkout.branch.as_ref().map(Text::to_string).or_else(|| checkout.commit.as_ref().map(detached))
}

/// A path that is being typed, as the folder to look in and the beginning of a name there.
pub fn split_typed(path: &str) -> (&str, &str) {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    if path == "~" || name == ".." { (path, "") } else { (folder, name) }
}

/// A folder's path as it stands in the picker, ready for a name to follow.
pub fn with_slash(folder: &str) -> String {
    format!("{}/", folder.trim_end_matches('/'))
}

/// The folder above a real path, unless that is the root.
pub fn parent(folder: &str) -> Option<String> {
    folder.trim_end_matches('/').rsplit_once('/').map(|(above, _)| with_slash(above))
}
