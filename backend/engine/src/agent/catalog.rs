//! Fits agent types, skills and MCP tools into a fixed share of each request. What does not fit is found on demand.

use super::lookup::{self, CallTool, Entry, SEARCH_CATALOG, SearchCatalog};
use braid_models::ToolSpec;
use braid_shared::text;
use braid_tools::{Skill, SubAgent, Tool, skill_tool};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The catalogue gets a tenth of the window, at four bytes a token, and never more than this.
const MAX_BYTES: u64 = 40_000;
const ASSUMED_WINDOW: u64 = 64_000;

/// Providers refuse more than 128 tools. This leaves room for the engine's five, `skill` and the two for look-up.
const MAX_TOOLS: usize = 120;

/// Descriptions are cut to the first of these lengths at which all fit.
const DESCRIPTION_BYTES: [usize; 5] = [1024, 400, 200, 100, 50];

const MCP_PREFIX: &str = "mcp__";

pub struct Catalog {
    /// What `task` says of the types of sub-agent.
    pub agent_types: String,
    /// The tools that the request describes.
    pub offered: Vec<Arc<dyn Tool>>,
    /// The tools that it only names.
    pub on_demand: Vec<Arc<dyn Tool>>,
}

/// Names with descriptions, in so many bytes.
struct Listing {
    text: String,
    /// Whether it has every entry, at the greatest length.
    is_whole: bool,
}

/// How many bytes the catalogue may take in a window of so many tokens.
pub fn share(window: Option<u64>) -> usize {
    (window.unwrap_or(ASSUMED_WINDOW).saturating_mul(4) / 10).min(MAX_BYTES) as usize
}

pub fn spec(tool: &dyn Tool) -> ToolSpec {
    ToolSpec { name: tool.name().into(), description: tool.description().into(), parameters: tool.parameters() }
}

impl Catalog {
    pub fn new(agents: &[SubAgent], skills: &Arc<[Skill]>, tools: Vec<Arc<dyn Tool>>, share: usize) -> Self {
        let agent_entries: Vec<_> = agents.iter().map(Entry::of_agent).collect();
        let skill_entries: Vec<_> = skills.iter().filter(|skill| skill.for_model).map(Entry::of_skill).collect();
        let (mcp, mut offered): (Vec<_>, Vec<_>) = tools.into_iter().partition(|it| it.name().starts_with(MCP_PREFIX));
        let whole = |entries| lines(entries, DESCRIPTION_BYTES[0]).len();
        let [for_agents, for_skills, for_tools] =
            divide(share, [whole(&agent_entries), whole(&skill_entries), bytes(&mcp)]);

        let (agent_types, skill_list) = (listing(&agent_entries, for_agents), listing(&skill_entries, for_skills));
        let (direct, on_demand) = choose_servers(mcp.clone(), for_tools, MAX_TOOLS.saturating_sub(offered.len()));
        let tool_entries: Vec<_> = on_demand.iter().map(|tool| Entry::of_tool(&**tool)).collect();
        let tool_list = listing(&tool_entries, for_tools.saturating_sub(bytes(&direct)));

        if !skill_entries.is_empty() {
            offered.push(skill_tool(skills.clone(), &skill_list.text));
        }
        offered.extend(direct);
        if !on_demand.is_empty() {
            offered.push(Arc::new(CallTool::new(mcp, &(servers(&on_demand) + &tool_list.text))));
        }
        if !(agent_types.is_whole && skill_list.is_whole && on_demand.is_empty()) {
            offered.push(Arc::new(SearchCatalog([agent_entries, skill_entries, tool_entries].concat())));
        }
        Self { agent_types: agent_types.text, offered, on_demand }
    }
}

/// Equal parts, where what one does not need goes to the others.
fn divide(share: usize, needs: [usize; 3]) -> [usize; 3] {
    let (mut order, mut parts, mut left) = ([0, 1, 2], [0; 3], share);
    order.sort_by_key(|kind| needs[*kind]);
    for (served, kind) in order.into_iter().enumerate() {
        parts[kind] = needs[kind].min(left / (needs.len() - served));
        left -= parts[kind];
    }
    parts
}

fn bytes(tools: &[Arc<dyn Tool>]) -> usize {
    tools.iter().map(|tool| serde_json::to_vec(&spec(&**tool)).map_or(0, |json| json.len())).sum()
}

fn server_of(tool: &dyn Tool) -> &str {
    let rest = tool.name().strip_prefix(MCP_PREFIX).unwrap_or_default();
    rest.split_once("__").map_or(rest, |(server, _)| server)
}

type Tools = Vec<Arc<dyn Tool>>;

/// The tools to describe, and the rest. A server's tools stay together, and the smallest servers go first.
fn choose_servers(tools: Tools, room: usize, mut places: usize) -> (Tools, Tools) {
    if bytes(&tools) <= room && tools.len() <= places {
        return (tools, Vec::new());
    }
    let mut servers: BTreeMap<String, Tools> = BTreeMap::new();
    for tool in tools {
        servers.entry(server_of(&*tool).into()).or_default().push(tool);
    }
    let mut servers: Vec<_> = servers.into_values().map(|tools| (bytes(&tools), tools)).collect();
    servers.sort_by_key(|(size, _)| *size);
    // The last third is for naming the rest.
    let (mut room, mut direct, mut on_demand) = (room / 3 * 2, Vec::new(), Vec::new());
    for (size, tools) in servers {
        if size <= room && tools.len() <= places {
            (room, places) = (room - size, places - tools.len());
            direct.extend(tools);
        } else {
            on_demand.extend(tools);
        }
    }
    (direct, on_demand)
}

/// Names every server, since a listing may end before it has reached them all.
fn servers(tools: &[Arc<dyn Tool>]) -> String {
    let mut names: Vec<&str> = tools.iter().map(|tool| server_of(&**tool)).collect();
    names.dedup();
    format!(" They come from {}:", names.join(", "))
}

fn lines(entries: &[Entry], length: usize) -> String {
    let line = |entry: &Entry| format!("\n- {}: {}", entry.name, text::headline(&entry.description, length));
    entries.iter().map(line).collect()
}

fn listing(entries: &[Entry], room: usize) -> Listing {
    let mut attempts = DESCRIPTION_BYTES.iter().map(|length| (*length, lines(entries, *length)));
    let text = match attempts.find(|(_, text)| text.len() <= room) {
        Some((length, text)) if length == DESCRIPTION_BYTES[0] => return Listing { text, is_whole: true },
        Some((_, text)) => text,
        None => format!(" {}", lookup::names(entries.iter(), room)),
    };
    Listing { text: format!("{text}\n{SEARCH_CATALOG} finds and describes any of them."), is_whole: false }
}

#[test]
fn what_one_kind_does_not_need_goes_to_the_others() {
    assert_eq!(divide(900, [5000, 100, 5000]), [400, 100, 400]);
    assert_eq!(divide(900, [10, 0, 20]), [10, 0, 20]);
}
