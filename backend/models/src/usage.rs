//! Token counts as OpenAI's two protocols, and the servers that copy them, report them.

use braid_shared::Usage;
use serde::Deserialize;
use serde_json::Value;

/// Some servers send both protocols' names, so each has a field of its own.
#[derive(Default, Deserialize)]
pub struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
    input_tokens_details: Option<CacheCounts>,
    /// DeepSeek's.
    prompt_cache_hit_tokens: Option<u64>,
    /// Kimi's.
    cached_tokens: Option<u64>,
    /// OpenRouter's is a number of dollars.
    cost: Option<Value>,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl Counts {
    pub fn usage(self) -> Usage {
        let cache = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let input = self.prompt_tokens.or(self.input_tokens).unwrap_or(0);
        // Some servers count reasoning in the total only.
        let rest = self.total_tokens.unwrap_or(0).saturating_sub(input);
        Usage {
            input,
            output: self.completion_tokens.or(self.output_tokens).unwrap_or(0).max(rest),
            cached: cache.cached_tokens.or(self.prompt_cache_hit_tokens).or(self.cached_tokens).unwrap_or(0),
            cache_written: cache.cache_write_tokens.unwrap_or(0),
            micro_usd: self.cost.and_then(|cost| cost.as_f64()).map(braid_shared::money::from_dollars),
        }
    }
}
