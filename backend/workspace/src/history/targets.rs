//! The files that a shell command says it changes, which tells apart commands that ran at the same time.
//!
//! It reads plain words only. A name with a variable or a wildcard matches no file, whose writer stays uncertain.

use regex::Regex;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

/// A comment, a word with its quotes, a redirection, or the end of a simple command.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"#.*|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|<>()'"\\])+|>[>|&]?|<<<|<<-?|[<;&|()\n]"#)
        .expect("the pattern is valid")
});

/// What `script`, run in `root`, redirects to or gives to a program such as `rm`.
pub fn targets(script: &str, root: &Path) -> Vec<PathBuf> {
    let (mut found, mut words, mut folder) = (Vec::new(), Vec::<String>::new(), root.to_owned());
    let (mut rest, mut here_ends, mut outer) = (script, Vec::<String>::new(), Vec::new());
    loop {
        let token = next(&mut rest);
        match token {
            Some(">" | ">>" | ">|") => found.extend(next(&mut rest).map(|name| resolve(&folder, &unquote(name)))),
            Some("<" | "<<<" | ">&") => drop(next(&mut rest)),
            Some("<<" | "<<-") => here_ends.extend(next(&mut rest).map(unquote)),
            Some(";" | "&" | "|" | "(" | ")" | "\n") | None => {
                found.extend(changed(&words).iter().map(|name| resolve(&folder, name)));
                if words.first().is_some_and(|program| program == "cd" || program == "pushd") {
                    folder = resolve(&folder, words.get(1).map_or("/", String::as_str));
                }
                words.clear();
                match token {
                    Some("(") => outer.push(folder.clone()),
                    Some(")") => folder = outer.pop().unwrap_or(folder),
                    Some("\n") => here_ends.drain(..).for_each(|end| rest = after_line(rest, &end)),
                    Some(_) => {}
                    None => return found,
                }
            }
            Some(word) => words.extend((!word.starts_with('#')).then(|| unquote(word))),
        }
    }
}

fn next<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let token = TOKEN.find(rest)?;
    *rest = &rest[token.end()..];
    Some(token.as_str())
}

fn unquote(word: &str) -> String {
    word.replace(['\'', '"', '\\'], "")
}

/// What follows a here-document.
fn after_line<'a>(text: &'a str, end: &str) -> &'a str {
    let mut length = 0;
    let _ = text.split_inclusive('\n').inspect(|line| length += line.len()).find(|line| line.trim() == end);
    &text[length..]
}

/// The arguments that a simple command changes. Its options are among them, and match no file.
fn changed(words: &[String]) -> &[String] {
    let Some((program, arguments)) = words.split_first() else { return &[] };
    match program.as_str() {
        "rm" | "mv" | "touch" | "tee" | "chmod" => arguments,
        "sed" if arguments.iter().any(|option| option.starts_with("-i")) => arguments,
        "cp" | "ln" => &arguments[arguments.len().saturating_sub(1)..],
        _ => &[],
    }
}

fn resolve(folder: &Path, name: &str) -> PathBuf {
    folder.join(name).components().fold(PathBuf::new(), |mut path, part| {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
        path
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_command_changes_is_a_target() {
        let cases: [(&str, &[&str]); 9] = [
            ("echo a>a; echo b >> './b c' 2>&1", &["a", "b c"]),
            ("cat a | tee b && cp c d && mv e f", &["b", "d", "e", "f"]),
            ("cd /w/sub && rm a ../b", &["sub/a", "b"]),
            ("(cd sub; touch a); touch b", &["sub/a", "b"]),
            ("cat <<'EOF' > a\nit's > b\nrm c\nEOF\ntouch d", &["a", "d"]),
            ("echo 'rm a; > b' \"> c\" # > d", &[]),
            ("sed -n p a; grep rm b; wc < c", &[]),
            ("sed -i p a", &["-i", "p", "a"]),
            ("echo >", &[]),
        ];
        for (script, names) in cases {
            let paths: Vec<PathBuf> = names.iter().map(|name| Path::new("/w").join(name)).collect();
            assert_eq!(targets(script, Path::new("/w")), paths, "{script}");
        }
    }
}
