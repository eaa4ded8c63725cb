//! The tokens and money that a trajectory used.

use crate::atif::format::{Metrics, Step, whole_number};
use braid_shared::{Usage, money};
use serde_json::Value;

/// A copied step was paid for in the trajectory that it comes from.
pub(super) fn metrics_of(step: &Step) -> Option<&Metrics> {
    step.metrics.as_ref().filter(|_| step.is_copied_context != Some(true))
}

pub(super) fn usage(metrics: &Metrics) -> Usage {
    Usage {
        input: metrics.prompt_tokens.unwrap_or(0),
        output: metrics.completion_tokens.unwrap_or(0),
        cached: metrics.cached_tokens.unwrap_or(0),
        cache_written: metrics.extra["cache_written_tokens"].as_u64().unwrap_or(0),
        micro_usd: metrics.cost_usd.map(money::from_dollars),
    }
}

/// What `final_metrics` has beyond the trajectory's `own` steps. `before` and `after` are what all agents had used at
/// its start and at its end, so they tell what its sub-agents used.
///
/// ATIF's total cost includes the sub-agents'. Its tokens are sums over its own steps, so what they have beyond steps
/// with metrics is taken to be the sub-agents' too.
pub(super) fn unaccounted(totals: &Value, own: Usage, before: Usage, after: Usage) -> Usage {
    let rest = |total: u64, field: fn(Usage) -> u64, has_sub_agents: bool| {
        let of_sub_agents = field(after).saturating_sub(field(before)).saturating_sub(field(own));
        let rest = total.saturating_sub(field(own));
        rest.checked_sub(of_sub_agents).filter(|_| has_sub_agents).unwrap_or(rest)
    };
    let tokens =
        |name: &str, field: fn(Usage) -> u64| rest(whole_number(&totals[name]).unwrap_or(0), field, field(own) > 0);
    let cost = totals["total_cost_usd"].as_f64().map(money::from_dollars);
    Usage {
        input: tokens("total_prompt_tokens", |usage| usage.input),
        output: tokens("total_completion_tokens", |usage| usage.output),
        cached: tokens("total_cached_tokens", |usage| usage.cached),
        cache_written: 0,
        micro_usd: cost.map(|cost| rest(cost, |usage| usage.micro_usd.unwrap_or(0), true)).filter(|cost| *cost > 0),
    }
}
