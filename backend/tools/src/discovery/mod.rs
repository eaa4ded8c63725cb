//! Finds the agent files, skills and `AGENTS.md` of a workspace and of the user.

mod agent_file;
mod front_matter;
mod skill;

pub use skill::{Skill, skill_tool};

use crate::SubAgent;
use crate::folder::{self, Folder};
use braid_shared::api::Found;
use std::{
    collections::BTreeMap,
    error::Error,
    fmt::Display,
    path::{Path, PathBuf},
};

/// Of two definitions with one name, the one found first is used.
const PLACES: [&str; 2] = [".braid", ".claude"];
const AGENT_FOLDER_DEPTH: usize = 3;

/// The most agent files, or skills, that are read from one folder.
/// With links, a small repository could otherwise make Braid read a large file any number of times.
const MAX_DEFINITIONS: usize = 1000;

/// What [`discover`] found.
#[derive(Debug, Clone, Default)]
pub struct Discovery {
    /// The usable types of sub-agent, in order of name.
    pub agents: Vec<SubAgent>,
    /// The names of those that the workspace defines, not the user.
    pub workspace_agent_names: Vec<String>,
    /// The usable skills, in order of name.
    pub skills: Vec<Skill>,
    /// The user's and then the workspace's `AGENTS.md`, to add to the system prompt. Empty if there is none.
    pub instructions: String,
    /// Every agent file with its error, if any, and each `AGENTS.md` that could not be read.
    pub found_agents: Vec<Found>,
    /// Every skill with its error, if any.
    pub found_skills: Vec<Found>,
}

/// Looks in `.braid` and `.claude`, in the workspace and then in `home`. A broken file stops nothing else.
///
/// This blocks while it reads.
pub fn discover(workspace: &Path, home: Option<&Path>) -> Discovery {
    let (workspace, home) = (Folder::new(workspace, true), home.map(|home| Folder::new(home, false)));
    let (mut agents, mut skills) = (Catalog::default(), Catalog::default());
    agents.search(&workspace, "agents", agents_in);
    skills.search(&workspace, "skills", skills_in);
    let workspace_agent_names = agents.usable.keys().cloned().collect();
    if let Some(home) = home.as_ref().filter(|home| home.path != workspace.path) {
        agents.search(home, "agents", agents_in);
        skills.search(home, "skills", skills_in);
    }
    let mut sections = Vec::new();
    let users = home.iter().map(|home| (home, home.path.join(".braid"), "The user's own AGENTS.md"));
    for (root, folder, heading) in users.chain([(&workspace, workspace.path.clone(), "The workspace's AGENTS.md")]) {
        let Some(path) = folder::find(&folder, "AGENTS.md") else { continue };
        match root.read(&path) {
            Ok(text) if text.trim().is_empty() => {}
            Ok(text) => sections.push(format!("# {heading}\n\n{}", text.trim())),
            Err(error) => agents.found.push(broken("AGENTS.md", &path, error)),
        }
    }
    Discovery {
        agents: agents.usable.into_values().map(|(agent, _)| agent).collect(),
        workspace_agent_names,
        skills: skills.usable.into_values().map(|(skill, _)| skill).collect(),
        instructions: sections.join("\n\n"),
        found_agents: agents.found,
        found_skills: skills.found,
    }
}

/// The usable types of sub-agent that a workspace's own files define. This blocks while it reads.
pub fn workspace_agents(workspace: &Path) -> Vec<SubAgent> {
    let mut agents = Catalog::default();
    agents.search(&Folder::new(workspace, true), "agents", agents_in);
    agents.usable.into_values().map(|(agent, _)| agent).collect()
}

fn agents_in(root: &Folder, folder: &Path, catalog: &mut Catalog<SubAgent>) {
    let mut files = root.walk(folder, AGENT_FOLDER_DEPTH);
    files.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")));
    for path in catalog.admit(folder, files) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let read = || Ok(agent_file::parse(&root.read(&path)?, &stem)?);
        catalog.add(&stem, &path, read(), |agent| (&agent.name, &agent.description));
    }
}

fn skills_in(root: &Folder, folder: &Path, catalog: &mut Catalog<Skill>) {
    let files = folder::entries(folder).iter().filter_map(|skill| folder::find(skill, "SKILL.md")).collect();
    for path in catalog.admit(folder, files) {
        let name = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        catalog.add(&name, &path, Skill::read(root, &path, &name), |skill| (&skill.name, &skill.description));
    }
}

/// The definitions of one kind by name, each with its file, and a report on every file.
struct Catalog<T> {
    usable: BTreeMap<String, (T, String)>,
    found: Vec<Found>,
}

impl<T> Default for Catalog<T> {
    fn default() -> Self {
        Self { usable: BTreeMap::new(), found: Vec::new() }
    }
}

impl<T> Catalog<T> {
    fn search(&mut self, root: &Folder, kind: &str, search: fn(&Folder, &Path, &mut Self)) {
        for place in PLACES.map(|place| Path::new(place).join(kind)) {
            let path = root.path.join(&place);
            match root.resolve(&place) {
                Ok(_) => search(root, &path, self),
                Err(error) if path.exists() => self.found.push(broken(&place.to_string_lossy(), &path, error)),
                Err(_) => {}
            }
        }
    }

    /// The first files of a folder, as many as are read. The rest are reported.
    fn admit(&mut self, folder: &Path, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        if let Some(extra) = files.len().checked_sub(MAX_DEFINITIONS).filter(|extra| *extra > 0) {
            let why = format!("only the first {MAX_DEFINITIONS} in this folder are read");
            self.found.push(broken(&format!("{extra} more"), folder, why));
            files.truncate(MAX_DEFINITIONS);
        }
        files
    }

    fn add(&mut self, file: &str, path: &Path, read: Result<T, Box<dyn Error>>, label: fn(&T) -> (&str, &str)) {
        let item = match read {
            Ok(item) => item,
            Err(error) => return self.found.push(broken(file, path, error)),
        };
        let ((name, description), source) = (label(&item), path.display().to_string());
        let error = self.usable.get(name).map(|(_, first)| format!("Not used: {first} has the same name.").into());
        self.found.push(Found { name: name.into(), description: description.into(), source: (*source).into(), error });
        self.usable.entry(name.to_owned()).or_insert((item, source));
    }
}

/// Reports a file, or a part of one, that cannot be used.
pub(crate) fn broken(name: &str, path: &Path, why: impl Display) -> Found {
    let (source, error) = (path.display().to_string().into(), Some(format!("Not used: {why}.").into()));
    Found { name: name.into(), source, error, ..Found::default() }
}
