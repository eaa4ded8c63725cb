//! Reading where the user is: the project and its branch, the sessions by project, and their news.

use super::Store;
use crate::model::format;
use crate::model::projects::{self, Group, Project};
use crate::net::api::Failure;
use crate::store::{Topic, news, watch};
use braid_shared::SessionId;
use braid_shared::api::{Folders, SessionSummary};

impl Store {
    /// The project of the open session, or the one that a new session would start in.
    pub fn project(self) -> Project {
        let settings = self.settings();
        Project::of(&settings.workspace, &settings.model)
    }

    /// Such as "notes · feature/pins · $0.42".
    pub fn whereabouts(self) -> String {
        let project = self.project();
        let (workspace, checkout) = &self.page(&[Topic::Projects]).projects.checkout;
        let branch = projects::describe_checkout(checkout).filter(|_| project.folder() == Some(workspace));
        let name = if project == Project::Other { "" } else { project.name() };
        let cost = self.session(&[Topic::Usage, Topic::Session]).cost();
        format::join(&[name.into(), branch.unwrap_or_default(), cost])
    }

    /// The listed sessions by project.
    pub fn session_groups(self) -> Vec<Group> {
        self.sessions().map(|listed| projects::group(&listed)).unwrap_or_default()
    }

    /// What the list says of one session.
    pub fn session_summary(self, id: &SessionId) -> Option<SessionSummary> {
        self.sessions()?.iter().find(|summary| summary.id == *id).cloned()
    }

    /// Whether a session's run has ended, or it has asked something, since the user last looked at it.
    pub fn is_unread(self, summary: &SessionSummary) -> bool {
        watch(&[Topic::News]);
        news::is_unread(summary)
    }

    /// Whether the browser is to notify the user of such news.
    pub fn are_notifications_on(self) -> bool {
        watch(&[Topic::News]);
        news::are_notifications_on()
    }

    /// The folders that the picker offers, once they have arrived.
    pub fn folders(self) -> Option<Result<Folders, Failure>> {
        self.page(&[Topic::Projects]).projects.folders.clone()
    }
}
