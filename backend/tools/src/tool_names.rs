//! What Claude Code, Codex and opencode call Braid's tools.

use braid_shared::{ASK_USER, BASH, BASH_OUTPUT, BASH_STOP, BATCH, PROPOSE_PLAN, TASK, WRITE_TODOS};

/// Codex's one tool for writing and editing.
pub(crate) const APPLY_PATCH: &str = "apply_patch";

/// Each of Braid's names, with Claude Code's present name first among the others.
const NAMES: [(&str, &[&str]); 17] = [
    ("read_file", &["Read"]),
    ("write_file", &["Write", APPLY_PATCH]),
    ("edit_file", &["Edit", "MultiEdit", "patch", APPLY_PATCH]),
    ("ls", &["LS", "list"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    (BASH, &["Bash", "shell"]),
    (BASH_OUTPUT, &["BashOutput", "TaskOutput"]),
    (BASH_STOP, &["KillShell", "KillBash", "TaskStop"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    (WRITE_TODOS, &["TodoWrite"]),
    (ASK_USER, &["AskUserQuestion"]),
    (PROPOSE_PLAN, &["ExitPlanMode"]),
    (crate::SKILL, &["Skill"]),
    (TASK, &["Agent", "Task", "subagent"]),
    // They have none like it. Whatever guards or grants `task` holds for it too.
    (BATCH, &[BATCH, TASK, "Agent", "Task", "subagent"]),
];

/// The other names of one of Braid's tools.
pub(crate) fn aliases(tool: &str) -> &'static [&'static str] {
    NAMES.iter().find(|(ours, _)| *ours == tool).map_or(&[], |(_, theirs)| theirs)
}

/// Braid's names for the tools that have others.
pub(crate) fn built_in() -> impl Iterator<Item = &'static str> {
    NAMES.iter().map(|(ours, _)| *ours)
}

/// Whether a tool is one of Braid's own for files, commands, the web, the plan, questions, skills or sub-agents.
pub fn is_built_in(tool: &str) -> bool {
    built_in().any(|name| name == tool)
}
