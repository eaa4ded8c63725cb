//! How far a batch is: a bar on a terminal, and a line now and then anywhere else.

use super::progress::label;
use braid_shared::group::Group;
use braid_shared::{CallId, State, money};
use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

const BAR_WIDTH: usize = 20;
const REDRAW: Duration = Duration::from_millis(100);
/// Without a terminal there is a line for each tenth, and one after this long if more items have ended.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// How many items end before a warning about the budget. A batch that asks about its cost has done so by then.
const WARNING_SAMPLE: usize = 12;

/// A count of ended items, and when it was read.
#[derive(Clone, Copy)]
struct Reading {
    done: usize,
    at: Instant,
}

#[derive(Default)]
pub struct Meter {
    /// For each batch, its first reading and the last that was shown.
    readings: HashMap<CallId, (Reading, Reading)>,
    /// The batches that were said to need more than the budget.
    warned: HashSet<CallId>,
}

impl Meter {
    /// The lines to print, and the bar to draw, if it is time for either.
    pub fn update(&mut self, state: &State) -> (Vec<String>, Option<String>) {
        let (mut lines, mut bar) = (Vec::new(), None);
        for &id in &state.live_sub_agents {
            let Some(group) = state.group(id).filter(|group| group.batch.is_some()) else { continue };
            if let Some(warning) = budget_warning(state, group).filter(|_| self.warned.insert(id)) {
                lines.push(format!("{} {warning}", label(state, id.into())));
            }
            let total = group.members.len().max(1);
            let now =
                Reading { done: total.saturating_sub(group.pending.len() + group.live.len()), at: Instant::now() };
            let (first, last) = self.readings.entry(id).or_insert((now, now));
            let (since, status) = (now.at - last.at, || status(state, group, *first, now));
            if io::stderr().is_terminal() {
                if since >= REDRAW {
                    let filled = now.done * BAR_WIDTH / total;
                    bar = Some(format!("{}{} {}", "█".repeat(filled), "░".repeat(BAR_WIDTH - filled), status()));
                    *last = now;
                }
            } else if now.done > last.done
                && (now.done * 10 / total > last.done * 10 / total || since > LONGEST_SILENCE)
            {
                lines.push(format!("{} {}", label(state, id.into()), status()));
                *last = now;
            }
        }
        (lines, bar)
    }
}

/// Nobody should learn only hours later that a batch could never have finished.
fn budget_warning(state: &State, group: &Group) -> Option<String> {
    if group.ended_members < WARNING_SAMPLE || group.agreed_tokens > 0 {
        return None;
    }
    let total = group.members.len();
    let reach = total - group.pending.len() + state.items_within(state.settings.budget, group)?;
    Some(format!(
        "will pause at its budget after about {reach} of {total} items. \
        Raise [budget] in the config, or give braid batch --budget-tokens or --budget-usd."
    ))
}

fn status(state: &State, group: &Group, first: Reading, now: Reading) -> String {
    let mut parts = vec![format!("{}/{}", now.done, group.members.len())];
    parts.extend((group.tally.failed > 0).then(|| format!("{} failed", group.tally.failed)));
    parts.push(group.usage.micro_usd.map_or_else(|| format!("{} tokens", group.usage.tokens()), money::display));
    let (ended, left) = (now.done.saturating_sub(first.done), group.members.len().saturating_sub(now.done));
    if ended > 0 && left > 0 {
        let seconds = ((now.at - first.at).as_secs_f64() * left as f64 / ended as f64).ceil() as u64;
        let time = match seconds {
            0..90 => format!("{seconds} s"),
            90..5400 => format!("{} min", seconds.div_ceil(60)),
            _ => format!("{:.1} h", seconds as f64 / 3600.0),
        };
        let cost = state.forecast(group).and_then(|usage| usage.micro_usd).filter(|cost| *cost > 0);
        let cost = cost.map(|cost| format!(" and {}", money::display(cost))).unwrap_or_default();
        parts.push(format!("about {time}{cost} to go"));
    }
    parts.join(" · ")
}
