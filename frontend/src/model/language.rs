//! The page's languages. Text is written in English where it is used, inside [`t!`](crate::t), and that English is its
//! key in `locales/zh-CN.json`. The build script fails if one has no translation.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt::{Display, Write};

/// Some text in the page's language. `{name}` stands for the argument of that name.
///
/// `t!("Stop all")` is a `&'static str`. `t!("Retry {name}", name)` and `t!("Step {n}", n = step + 1)` are `String`s.
#[macro_export]
macro_rules! t {
    ($english:literal $(,)?) => {
        $crate::model::language::translate($english)
    };
    ($english:literal, $($name:ident $(= $value:expr)?),+ $(,)?) => {
        $crate::model::language::fill($crate::t!($english), &[$($crate::named!($name $(= $value)?)),+])
    };
}

/// Like [`t!`], for text with a `{count}`: `plural!(steps.len(), "{count} step", "{count} steps")`.
///
/// Chinese has one form, whose key is the second text.
#[macro_export]
macro_rules! plural {
    ($count:expr, $one:literal, $many:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        let count = $count;
        let template = $crate::model::language::plural_form(count == 1, $one, $many);
        $crate::model::language::fill(template, &[("count", &count) $(, $crate::named!($name $(= $value)?))*])
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! named {
    ($name:ident) => {
        (stringify!($name), &$name)
    };
    ($name:ident = $value:expr) => {
        (stringify!($name), &$value)
    };
}

/// A language that the page has.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Language {
    /// English.
    English,
    /// Simplified Chinese.
    Chinese,
}

impl Language {
    /// Every one.
    pub const ALL: [Self; 2] = [Self::English, Self::Chinese];

    /// Its BCP 47 tag.
    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-CN",
        }
    }

    /// Its name, in itself.
    pub fn name(self) -> &'static str {
        match self {
            Self::English => "English",
            Self::Chinese => "简体中文",
        }
    }

    /// The first of these tags that the page has a language for, or else English.
    pub fn preferred(tags: &[String]) -> Self {
        let known = |tag: &String| match tag.split('-').next()?.to_ascii_lowercase().as_str() {
            "en" => Some(Self::English),
            "zh" => Some(Self::Chinese),
            _ => None,
        };
        tags.iter().find_map(known).unwrap_or(Self::English)
    }
}

thread_local! {
    static TRANSLATIONS: OnceCell<HashMap<String, &'static str>> = const { OnceCell::new() };
}

/// Has the page use these translations of its English for as long as it lives.
pub fn install(translations: impl Iterator<Item = (String, String)>) {
    let kept = translations.map(|(english, translation)| (english, &*translation.leak())).collect();
    TRANSLATIONS.with(|cell| _ = cell.set(kept));
}

fn translation(english: &str) -> Option<&'static str> {
    TRANSLATIONS.with(|cell| cell.get()?.get(english).copied())
}

#[doc(hidden)]
pub fn translate(english: &'static str) -> &'static str {
    translation(english).unwrap_or(english)
}

#[doc(hidden)]
pub fn plural_form(is_one: bool, one: &'static str, many: &'static str) -> &'static str {
    translation(many).unwrap_or(if is_one { one } else { many })
}

/// Only the template is searched for placeholders, so a value with braces in it stays as it is.
#[doc(hidden)]
pub fn fill(template: &str, values: &[(&str, &dyn Display)]) -> String {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
    {
        text.push_str(before);
        // Writing to a string cannot fail.
        let _ = match values.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => write!(text, "{value}"),
            None => write!(text, "{{{name}}}"),
        };
        rest = after;
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_take_the_places_of_their_names_and_stay_text() {
        let values: [(&str, &dyn Display); 2] = [("a", &"{b}"), ("b", &2)];
        assert_eq!(fill("{b}: {a}, {c} {", &values), "2: {b}, {c} {");
    }

    #[test]
    fn the_first_language_that_the_page_has_is_chosen() {
        let preferred =
            |tags: &[&str]| Language::preferred(&tags.iter().map(|tag| tag.to_string()).collect::<Vec<_>>());
        assert_eq!(preferred(&["fr", "zh-Hans-CN", "en"]), Language::Chinese);
        assert_eq!(preferred(&["", "en-GB", "zh"]), Language::English);
        assert_eq!(preferred(&["de"]), Language::English);
    }

    #[test]
    fn a_translation_has_one_form_for_every_count() {
        let forms = || [true, false].map(|is_one| plural_form(is_one, "a step", "some steps"));
        assert_eq!(forms(), ["a step", "some steps"]);
        install([("some steps".to_owned(), "步".to_owned())].into_iter());
        assert_eq!(forms(), ["步", "步"]);
    }
}
