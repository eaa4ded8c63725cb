//! Skills: instructions that a model knows by name and description, and loads when it needs them.

use super::front_matter::Document;
use crate::folder::Folder;
use crate::{Context, Intent, Output, Tool, ToolError, parse, schema};
use async_trait::async_trait;
use braid_shared::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::{error::Error, sync::Arc};
use tokio::task::spawn_blocking;

const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_LISTED_FILES: usize = 50;

/// A folder with a `SKILL.md`.
#[derive(Debug, Clone, PartialEq)]
pub struct Skill {
    /// What the model loads it by.
    pub name: String,
    /// Tells the model when to load it.
    pub description: String,
    body: String,
    folder: Folder,
    in_workspace: bool,
}

impl Skill {
    pub(super) fn read(root: &Folder, path: &Path, default_name: &str) -> Result<Self, Box<dyn Error>> {
        let text = root.read(path)?;
        let file = Document::parse(&text, &["name", "description"])?;
        Ok(Self {
            name: file.text("name")?.unwrap_or_else(|| default_name.to_owned()),
            description: file.description()?,
            body: file.body.to_owned(),
            folder: Folder { path: root.resolve(path.parent().unwrap_or(path))?, confined: true },
            in_workspace: root.confined,
        })
    }

    fn instructions(&self) -> String {
        let root = &self.folder.path;
        let paths = self.folder.walk(root, 2);
        let names = paths.iter().filter_map(|path| path.strip_prefix(root).ok()?.to_str());
        let names: Vec<_> =
            names.filter(|name| !name.eq_ignore_ascii_case("SKILL.md")).take(MAX_LISTED_FILES).collect();
        if names.is_empty() {
            return self.body.clone();
        }
        let (body, root, names) = (&self.body, root.display(), names.join(", "));
        format!("{body}\n\nThis skill is in {root}. Its other files, which `skill` reads with `file`: {names}")
    }

    async fn file(self, name: PathBuf, cx: &Context) -> Result<String, Box<dyn Error + Send + Sync>> {
        if self.in_workspace {
            // What the file tools may not read stays hidden here too.
            let (folder, name) = (self.folder.clone(), name.clone());
            let path = spawn_blocking(move || folder.resolve(&name)).await??;
            cx.workspace.resolve(path).await?;
        }
        Ok(spawn_blocking(move || self.folder.read(&name)).await??)
    }
}

/// The `skill` tool, whose description lists these skills. There is none without a skill.
pub fn skill_tool(skills: Vec<Skill>) -> Option<Arc<dyn Tool>> {
    let mut description = String::from("Load a skill's instructions before a task that it covers. Skills:");
    for skill in &skills {
        let about = skill.description.replace('\n', " ");
        description += &format!("\n- {}: {}", skill.name, text::headline(&about, MAX_DESCRIPTION_BYTES));
    }
    (!skills.is_empty()).then(|| Arc::new(Skills { skills, description }) as _)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    name: String,
    /// Another file in the skill's folder
    file: Option<PathBuf>,
}

struct Skills {
    skills: Vec<Skill>,
    description: String,
}

#[async_trait]
impl Tool for Skills {
    fn name(&self) -> &str {
        "skill"
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn parameters(&self) -> Value {
        schema::<Arguments>()
    }

    fn intent(&self, _: &Value, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::Read { path: None })
    }

    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError> {
        let Arguments { name, file } = parse(arguments)?;
        let Some(skill) = self.skills.iter().find(|skill| skill.name == name).cloned() else {
            let names: Vec<_> = self.skills.iter().map(|skill| skill.name.as_str()).collect();
            return Err(ToolError::Arguments(format!("name: `{name}` is none of {}", names.join(", "))));
        };
        let text = match file.filter(|file| !file.as_os_str().is_empty()) {
            Some(file) => {
                let failed = |why| ToolError::failed(format!("Cannot load {}: {why}.", file.display()));
                skill.file(file.clone(), cx).await.map_err(failed)?
            }
            None => spawn_blocking(move || skill.instructions()).await.map_err(ToolError::failed)?,
        };
        Ok(text.into())
    }
}
