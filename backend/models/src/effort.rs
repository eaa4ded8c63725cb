//! How each provider is told how hard to think.

use crate::{Effort, Protocol};
use serde_json::{Value, json};

/// Anthropic's least `budget_tokens`.
const SMALLEST_BUDGET: u64 = 1_024;

/// The request fields that ask for an effort, each set to be tried once those before it were refused.
/// Models of one provider differ in what they take, and few providers say which takes what.
pub(crate) fn forms(effort: Effort, provider: &str, protocol: Protocol, max_output: Option<u64>) -> Vec<Value> {
    let levels: &[Effort] = match effort {
        Effort::Auto => return Vec::new(),
        Effort::None => &[Effort::None, Effort::Low],
        Effort::Max => &[Effort::Max, Effort::Xhigh, Effort::High],
        Effort::Xhigh => &[Effort::Xhigh, Effort::High],
        _ => &[effort],
    };
    let mut forms: Vec<Value> = levels.iter().map(|level| fields(*level, provider, protocol)).collect();
    if protocol == Protocol::Messages && effort != Effort::None {
        // Older Claude models take only a number of tokens, which must leave room for the answer.
        let budget = budget(effort).min(max_output.unwrap_or(0) / 2);
        let thinking = json!({"thinking": {"type": "enabled", "budget_tokens": budget}});
        forms.extend((budget >= SMALLEST_BUDGET).then_some(thinking));
    }
    forms
}

fn fields(effort: Effort, provider: &str, protocol: Protocol) -> Value {
    let thinks = effort != Effort::None;
    match (protocol, provider) {
        (Protocol::Responses, _) => json!({"reasoning": {"effort": effort}}),
        (Protocol::Messages, _) if thinks => {
            json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}})
        }
        (Protocol::Messages, _) | (_, "deepseek" | "kimi" | "glm") if !thinks => {
            json!({"thinking": {"type": "disabled"}})
        }
        (_, "qwen") => json!({"enable_thinking": thinks, "reasoning_effort": thinks.then_some(effort)}),
        _ => json!({"reasoning_effort": effort}),
    }
}

fn budget(effort: Effort) -> u64 {
    match effort {
        Effort::Auto | Effort::None | Effort::Low => 2_048,
        Effort::Medium => 8_192,
        Effort::High => 16_384,
        Effort::Xhigh | Effort::Max => 32_768,
    }
}
