//! Which changes to files a reader most wants, for an export that has no room for all.

use braid_shared::state::HistoryEntry;
use braid_shared::{FileChange, State};
use std::collections::{HashMap, HashSet};

/// One call that changes more files than this below one top folder has installed, unpacked or generated them.
const MAX_FILES_BY_HAND: usize = 100;

/// A session's changes to files. Each list has the session's net changes first, then each agent's, then each step's.
#[derive(Debug, Default)]
pub struct ChangesByWorth {
    /// Those to files that a reply names, or that some call changed along with few others.
    pub deliverables: Vec<FileChange>,
    /// All others. Files that were there before, and then those nearer the top, come first.
    pub bulk: Vec<FileChange>,
}

/// Sorts every change that a viewer can show.
pub fn changes_by_worth(state: &State) -> ChangesByWorth {
    let agents = || state.sub_agents.iter().filter_map(|task| state.agent(*task)).chain([&state.main]);
    let root = format!("{}/", state.settings.workspace);
    let words = agents().flat_map(|agent| agent.replies()).flat_map(|reply| paths_in(&reply.message.text));
    let named = words.map(|word| word.strip_prefix(&root).or(word.strip_prefix("./")).unwrap_or(word));
    let wanted: HashSet<&str> = named.chain(changed_with_few_others(&state.history)).collect();

    let totals = agents().flat_map(|agent| state.net_changes(agent.changes.iter().copied()));
    let steps = state.history.iter().flat_map(|set| set.files.changes.iter().cloned());
    let mut sorted = ChangesByWorth::default();
    for changes in [state.net_changes(0..state.history.len()), totals.collect(), steps.collect()] {
        let (deliverables, mut bulk): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| wanted.contains(&*it.path));
        bulk.sort_by_cached_key(|change| (change.before.is_none(), change.path.matches('/').count()));
        sorted.deliverables.extend(deliverables);
        sorted.bulk.extend(bulk);
    }
    sorted
}

fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c)).map(|word| word.trim_end_matches('.'))
}

fn changed_with_few_others(history: &[HistoryEntry]) -> impl Iterator<Item = &str> {
    let mut groups: HashMap<_, HashSet<&str>> = HashMap::new();
    for entry in history {
        // A command's changes can be in several records.
        let writer = entry.files.tool_call_id.ok_or(entry.seq);
        for change in &entry.files.changes {
            let top_folder = change.path.split_once('/').map(|(folder, _)| folder);
            groups.entry((writer, top_folder)).or_default().insert(&change.path);
        }
    }
    groups.into_values().filter(|paths| paths.len() <= MAX_FILES_BY_HAND).flatten()
}
