//! The levels of effort, in words.

use crate::t;
use braid_shared::Effort;

/// An effort's name for people.
pub fn effort_name(effort: Effort) -> &'static str {
    match effort {
        Effort::Auto => t!("the provider's default"),
        Effort::None => t!("no thinking"),
        Effort::Low => t!("low"),
        Effort::Medium => t!("medium"),
        Effort::High => t!("high"),
        Effort::Xhigh => t!("extra high"),
        Effort::Max => t!("maximum"),
    }
}
