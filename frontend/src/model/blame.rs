//! Who wrote each line of a file, as HTML.

use super::code::{self, Line};
use super::escape;
use crate::t;
use braid_shared::api::Authorship;
use braid_shared::{AgentId, CallId, MAIN, State};

/// The step that wrote some lines.
#[derive(PartialEq, Debug)]
pub struct Author {
    /// Its agent.
    pub agent: AgentId,
    /// Its position among that agent's steps. Absent if the lines came with the merge of the agent's worktree.
    pub step: Option<usize>,
    /// Such as "North, step 2".
    pub label: String,
}

impl Author {
    /// There is none for lines that no agent wrote.
    pub fn of(run: &Authorship, state: &State) -> Option<Self> {
        Self::of_call(run.tool_call_id?, state)
    }

    /// The agent whose doing a call's changes are.
    pub fn of_call(call: CallId, state: &State) -> Option<Self> {
        let call = state.call(call)?;
        let (agent, step) = (call.writer(), call.step.filter(|_| !call.is_task()));
        let name = if agent == MAIN { t!("Main") } else { state.agent(agent)?.name() };
        let label = match step {
            Some(step) => t!("{name}, step {step}", name, step = step + 1),
            None => t!("{name}, merged", name),
        };
        Some(Self { agent, step, label })
    }
}

/// The first lines of a file in runs, each beside its author. `style` gives an author's colour class and link.
pub fn html(
    lines: &[Line],
    tokens: &[Vec<u32>],
    runs: &[Authorship],
    state: &State,
    style: &dyn Fn(&Author) -> (String, String),
) -> String {
    let (mut html, mut start) = (String::new(), 0);
    for run in runs {
        if start >= lines.len() {
            break;
        }
        match Author::of(run, state) {
            Some(author) => {
                let (class, link) = style(&author);
                html.extend(["<div class=\"run ", &class, "\"><div class=\"author\"><a dir=\"auto\" href=\""]);
                escape(&mut html, &link);
                html.push_str("\">");
                escape(&mut html, &author.label);
                html.push_str("</a>");
                if run.guessed {
                    html.extend([" <span class=\"tag\">", t!("guess"), "</span>"]);
                }
            }
            None => html.extend(["<div class=\"run\"><div class=\"author\">", t!("No agent")]),
        }
        let end = lines.len().min(start + run.lines);
        let code = code::html(&lines[start..end], tokens.get(start..).unwrap_or_default());
        html.extend(["</div><div>", &code, "</div></div>"]);
        start = end;
    }
    html
}
