//! Fails the build unless `locales/zh-CN.json` translates the text of every `t!` and `plural!`.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;

const TRANSLATIONS: &str = "locales/zh-CN.json";

/// One use of either macro.
struct Message {
    english: String,
    arguments: BTreeSet<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed={TRANSLATIONS}");
    let translations: BTreeMap<String, String> = serde_json::from_str(&fs::read_to_string(TRANSLATIONS)?)?;
    let mut messages = Vec::new();
    for entry in walkdir::WalkDir::new("src") {
        let path = entry?.into_path();
        // The compiler has better words for a file that does not parse.
        if path.extension().is_some_and(|extension| extension == "rs")
            && let Ok(source) = fs::read_to_string(path)?.parse()
        {
            collect(source, &mut messages);
        }
    }
    for Message { english, arguments } in &messages {
        match translations.get(english) {
            _ if placeholders(english) != *arguments => {
                println!("cargo::error={english:?} is given the arguments {arguments:?}");
            }
            None => println!("cargo::error={TRANSLATIONS} lacks {english:?}"),
            Some(translation) if placeholders(translation) != *arguments => {
                println!("cargo::error={TRANSLATIONS} has other placeholders for {english:?}");
            }
            Some(_) => {}
        }
    }
    for english in translations.keys().filter(|english| messages.iter().all(|it| it.english != **english)) {
        println!("cargo::warning={TRANSLATIONS} has {english:?}, which the page does not use");
    }
    Ok(())
}

fn collect(source: TokenStream, messages: &mut Vec<Message>) {
    let tokens: Vec<TokenTree> = source.into_iter().collect();
    for window in tokens.windows(3) {
        if let [TokenTree::Ident(name), TokenTree::Punct(bang), TokenTree::Group(inside)] = window
            && bang.as_char() == '!'
            && (name == "t" || name == "plural")
        {
            messages.extend(message(inside.stream(), name == "plural"));
        }
    }
    for token in tokens {
        if let TokenTree::Group(group) = token {
            collect(group.stream(), messages);
        }
    }
}

fn message(inside: TokenStream, is_plural: bool) -> Option<Message> {
    let tokens: Vec<TokenTree> = inside.into_iter().collect();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let mut parts = tokens.split(is_comma).filter_map(<[TokenTree]>::first).skip(if is_plural { 2 } else { 0 });
    let english = syn::parse2::<syn::LitStr>(parts.next()?.clone().into()).ok()?.value();
    let arguments = parts.map(TokenTree::to_string).chain(is_plural.then(|| "count".to_owned())).collect();
    Some(Message { english, arguments })
}

fn placeholders(text: &str) -> BTreeSet<String> {
    text.split('{').skip(1).filter_map(|after| Some(after.split_once('}')?.0.to_owned())).collect()
}
