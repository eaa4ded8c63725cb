//! Reading what agents have made: their apps, and the moment at which a preview shows their files.

use super::Store;
use crate::model::apps::{self, App};
use crate::model::files;
use crate::model::links::{self, Moment};
use crate::store::Topic;
use braid_shared::{CallId, FileVersion, MAIN};

impl Store {
    /// Every port that a background process listens on, those of the oldest process first.
    pub fn apps(self) -> Vec<App> {
        let apps_of = |process| self.ports(process).into_iter().flatten().map(move |port| App { process, port });
        self.processes().into_iter().flat_map(apps_of).collect()
    }

    /// The app that the user chose while it runs, or else the first.
    pub fn shown_app(self) -> Option<App> {
        let (apps, picked) = (self.apps(), self.page(&[Topic::SideView]).picked_app);
        picked.filter(|picked| apps.contains(picked)).or(apps.first().copied())
    }

    /// A process's ports, who started it and how long it has run, in a line.
    pub fn process_facts(self, process: CallId) -> Option<String> {
        let call = self.call(process)?;
        let sub_agent = (call.agent != MAIN).then(|| self.agent_name(call.agent));
        Some(apps::process_facts(&self.ports(process)?, sub_agent, self.now().saturating_sub(call.started_at?)))
    }

    /// The moment of the step on show.
    pub fn shown_moment(self) -> Moment {
        self.shown_call().filter(|_| self.shown_seq() != files::NOW).map_or(Moment::Now, Moment::After)
    }

    /// The moment that a version of a file belongs to.
    pub fn moment_of(self, path: &str, version: &FileVersion) -> Moment {
        links::moment_of(&self.session(&[]).state, path, version)
    }
}
