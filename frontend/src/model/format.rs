//! Numbers as people read them.

use crate::t;
use braid_shared::{Usage, money};

/// `tenths` with one decimal, unless that is zero or the number is large.
fn decimal(tenths: u64) -> String {
    match (tenths / 10, tenths % 10) {
        (whole, fraction) if fraction == 0 || whole >= 100 => whole.to_string(),
        (whole, fraction) => format!("{whole}.{fraction}"),
    }
}

fn scaled(number: u64, units: [&str; 4]) -> String {
    let power = (number.max(1).ilog10() / 3).min(3);
    decimal(number.saturating_mul(10) / 1000u64.pow(power)) + units[power as usize]
}

/// Such as "10,000".
pub fn count(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// Such as "48.2k tokens".
pub fn tokens(count: u64) -> String {
    t!("{count} tokens", count = scaled(count, ["", "k", "M", "B"]))
}

/// Such as "412 kB".
pub fn bytes(count: u64) -> String {
    scaled(count, [" B", " kB", " MB", " GB"])
}

/// Such as "3 ms", "1.4 s" or "2 min 5 s".
pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => t!("{millis} ms", millis),
        1..10 => t!("{seconds} s", seconds = decimal(millis / 100)),
        seconds @ 10..60 => t!("{seconds} s", seconds),
        seconds @ 60..3600 => t!("{minutes} min {seconds} s", minutes = seconds / 60, seconds = seconds % 60),
        seconds => t!("{hours} h {minutes} min", hours = seconds / 3600, minutes = seconds / 60 % 60),
    }
}

/// The parts that are not empty, with a dot between them.
pub fn join(parts: &[String]) -> String {
    parts.iter().filter(|part| !part.is_empty()).map(String::as_str).collect::<Vec<_>>().join(" · ")
}

/// Tokens, cache hits and cost. What the provider did not report is left out.
pub fn usage(usage: &Usage) -> String {
    let used = (usage.tokens() > 0).then(|| tokens(usage.tokens()));
    let share = usage.cached.saturating_mul(100).checked_div(usage.input).filter(|_| usage.cached > 0);
    let cached = share.map(|share| t!("{share}% cached", share));
    join(&[used, cached, usage.micro_usd.map(money::display)].map(Option::unwrap_or_default))
}

/// Marks figures that are partly Braid's estimate, because a provider reported no usage.
pub fn mark_estimate(figures: String, is_estimated: bool) -> String {
    if is_estimated && !figures.is_empty() { t!("{figures} (estimated)", figures) } else { figures }
}
