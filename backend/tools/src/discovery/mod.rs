//! Finds the instructions, agent files, skills and commands of a project and of the user.

mod agent_file;
mod agent_tools;
mod arguments;
pub(crate) mod codex;
mod expansion;
mod front_matter;
mod instructions;
mod mentioned;
mod mentions;
pub(crate) mod opencode;
mod project;
mod registry;
mod roots;
mod skill;
mod skill_tool;
mod slash_command;
mod unused;

pub use instructions::Instruction;
pub use mentioned::{AGENT_PREFIX, GENERAL_PURPOSE, Mentioned};
pub use mentions::mention_of;
pub use project::Project;
pub use registry::find_named;
pub use skill::Skill;
pub use skill_tool::skill_tool;
pub use slash_command::SlashCommand;
pub use unused::users_unused_settings;

use crate::SubAgent;
use crate::folder::{Folder, has_extension};
use braid_shared::Text;
use braid_shared::api::Found;
use instructions::Loader;
use registry::Registry;
use roots::Roots;
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The name of the tool that loads a skill.
pub const SKILL: &str = "skill";

const FOLDER_DEPTH: usize = 3;

/// What [`discover`] found. Each list of reports has every file, with what is wrong with it or not honoured.
#[derive(Debug, Default)]
pub struct Discovery {
    /// The instructions.
    pub project: Project,
    /// The usable types of sub-agent, in order of name.
    pub agents: Vec<SubAgent>,
    /// The names of those that the project defines, not the user.
    pub workspace_agent_names: Vec<String>,
    /// The usable skills, in order of name.
    pub skills: Vec<Skill>,
    /// The commands, and then the skills that a person may start.
    pub commands: Vec<SlashCommand>,
    /// The reports on files of instructions.
    pub found_instructions: Vec<Found>,
    /// The reports on agent files.
    pub found_agents: Vec<Found>,
    /// The reports on skills.
    pub found_skills: Vec<Found>,
    /// The reports on commands.
    pub found_commands: Vec<Found>,
    /// The project's settings for other agents that Braid does not honour.
    pub unused: Vec<Found>,
}

/// Looks in the workspace, in the folders above it, and in `home`. A broken file stops nothing else.
///
/// Nothing of the project's is read from `hidden`, whose paths are absolute, below `~` or relative to the workspace.
/// This blocks while it reads.
pub fn discover(workspace: &Path, home: Option<&Path>, hidden: &[PathBuf]) -> Discovery {
    let roots = Roots::new(workspace, home, hidden);
    let (projects, users, settings) = (roots.project_places(), roots.users_places(), opencode::settings(&roots));

    let mut agents = project_agents(&roots, &settings);
    let workspace_agent_names = agents.names();
    agent_file::search(&roots.users, &users, &mut agents);

    let mut skills = Registry::new();
    skill::search(&roots.project, &projects, &mut skills);
    skills.usable_mut().for_each(|(skill, file)| skill.command.base = roots.way_up_to(file));
    skill::search(&roots.users, &users, &mut skills);

    let mut commands = Registry::new();
    slash_command::search(&roots.project, &projects, &mut commands);
    settings.iter().for_each(|settings| settings.add_commands(&mut commands));
    commands.usable_mut().for_each(|(command, file)| command.base = roots.way_up_to(file));
    slash_command::search(&roots.users, &users, &mut commands);

    let mut loader = Loader::new(&roots, Default::default());
    loader.add_from_above();
    settings.iter().rev().for_each(|settings| settings.add_instructions(&mut loader));

    let ((agents, found_agents), (skills, found_skills)) = (agents.finish(), skills.finish());
    let (mut commands, found_commands) = commands.finish();
    let is_free = |skill: &&Skill| skill.for_user && commands.iter().all(|command| command.name != skill.name);
    let of_skills: Vec<_> = skills.iter().filter(is_free).map(|skill| skill.command.clone()).collect();
    commands.extend(of_skills);
    Discovery {
        found_instructions: std::mem::take(&mut loader.found),
        project: Project::new(&roots, loader),
        agents,
        workspace_agent_names,
        skills,
        commands,
        found_agents,
        found_skills,
        found_commands,
        unused: unused::unused(&roots),
    }
}

/// The usable types of sub-agent that a project's own files define. This blocks while it reads.
pub fn workspace_agents(workspace: &Path, home: Option<&Path>) -> Vec<SubAgent> {
    let roots = Roots::new(workspace, home, &[]);
    project_agents(&roots, &opencode::settings(&roots)).finish().0
}

/// The project's folders above the workspace, the outermost first. This blocks while it reads.
pub fn folders_above(workspace: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = Roots::new(workspace, home, &[]).levels().skip(1).map(PathBuf::from).collect();
    folders.reverse();
    folders
}

fn project_agents(roots: &Roots, settings: &[opencode::Settings<'_>]) -> Registry<SubAgent> {
    let mut agents = Registry::new();
    agent_file::search(&roots.project, &roots.project_places(), &mut agents);
    settings.iter().for_each(|settings| settings.add_agents(&mut agents));
    agents
}

/// The Markdown files below a folder, and those with one of the `other` extensions, less any `README`.
fn markdown_files(root: &Folder, folder: &Path, other: &[&str]) -> Vec<PathBuf> {
    let mut files = root.walk(folder, FOLDER_DEPTH);
    files.retain(|path| has_extension(path, &["md"]) || has_extension(path, other));
    files.retain(|path| !path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("README")));
    files
}

/// Reports a file, or a part of one, that cannot be used.
pub(crate) fn broken(name: &str, path: &Path, why: impl Display) -> Found {
    let (source, error) = (path.display().to_string().into(), Some(format!("Not used: {why}.").into()));
    Found { name: name.into(), source, error, ..Found::default() }
}

/// Reports something that is not used, though it is no mistake.
pub(crate) fn passed_over(name: &str, path: &Path, why: impl Display) -> Found {
    let Found { name, source, error, .. } = broken(name, path, why);
    Found { name, source, notes: error.iter().map(|text| note(text)).collect(), ..Found::default() }
}

/// Notes are shown as plain text, while many begin as errors that put names in backticks.
fn note(text: &str) -> Text {
    text.replace('`', "").into()
}
