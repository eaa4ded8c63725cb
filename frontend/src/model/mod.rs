//! What the page knows and how it words it, as plain data and pure functions. Nothing here needs a browser.

pub mod address;
pub mod apps;
pub mod attempts;
pub mod batch;
pub mod blame;
pub mod card;
mod changed_files;
pub mod changes;
pub mod charts;
pub mod chat;
pub mod code;
pub mod completion;
pub mod conflicts;
pub mod effort;
pub mod fan_out;
pub mod files;
pub mod format;
pub mod gaps;
pub mod gauge;
pub mod groups;
mod inline;
pub mod language;
pub mod links;
pub mod markdown;
mod maths;
pub mod partial;
pub mod projects;
pub mod provider;
pub mod request;
pub mod review;
pub mod run;
pub mod search;
mod session;
mod short_names;
mod status;
pub mod step;
pub mod table;
mod tag;
pub mod terminal;
pub mod timeline;
pub mod trajectory;
pub mod trust;
pub mod unsent;
pub mod words;

#[cfg(test)]
mod tests;

pub use session::{DraftId, Session, Topic};
pub use status::Status;
pub use tag::Tag;

/// Appends text to HTML so that it stays text, in an element or in a quoted attribute.
pub fn escape(html: &mut String, text: &str) {
    // Writing to a string cannot fail.
    let _ = pulldown_cmark_escape::escape_html(pulldown_cmark_escape::FmtWriter(html), text);
}
