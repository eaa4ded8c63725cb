//! Amounts of money, which are whole millionths of a US dollar everywhere but at the edges.

const MICROS_PER_DOLLAR: u64 = 1_000_000;
const MICROS_PER_CENT: u64 = 10_000;

/// An amount that a provider or a file gives in dollars.
pub fn from_dollars(dollars: f64) -> u64 {
    (dollars * MICROS_PER_DOLLAR as f64).round() as u64
}

/// An amount in dollars, for formats that want that.
pub fn to_dollars(micro_usd: u64) -> f64 {
    micro_usd as f64 / MICROS_PER_DOLLAR as f64
}

/// Such as "$0.09", with four decimals below a cent.
pub fn display(micro_usd: u64) -> String {
    if (1..MICROS_PER_CENT).contains(&micro_usd) {
        return format!("$0.{:04}", micro_usd.div_ceil(100));
    }
    let cents = micro_usd.saturating_add(MICROS_PER_CENT / 2) / MICROS_PER_CENT;
    format!("${}.{:02}", cents / 100, cents % 100)
}

/// The exact number of dollars, which [`parse`] reads back.
pub fn exact(micro_usd: u64) -> String {
    let number = format!("{}.{:06}", micro_usd / MICROS_PER_DOLLAR, micro_usd % MICROS_PER_DOLLAR);
    number.trim_end_matches('0').trim_end_matches('.').into()
}

/// Reads a number of dollars, such as "2.50".
pub fn parse(dollars: &str) -> Option<u64> {
    let (whole, fraction) = dollars.split_once('.').unwrap_or((dollars, ""));
    format!("{whole}{fraction:0<6}").parse().ok().filter(|_| fraction.len() <= 6)
}
