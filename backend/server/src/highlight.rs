//! Splits code into kinds of token, within a bounded time.

use braid_shared::api::{Highlighted, TOKEN_KINDS};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// Longer lines stay plain: a grammar's patterns can take quadratic time within one line.
const MAX_LINE_BYTES: usize = 2000;
const TIME_LIMIT: Duration = Duration::from_secs(5);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// Scope prefixes and their kinds. The first that matches counts.
static KINDS: LazyLock<Vec<(Scope, u32)>> = LazyLock::new(|| {
    let rules = [
        ("comment", "comment"),
        ("string", "string"),
        ("markup.raw", "string"),
        ("constant", "number"),
        ("keyword.operator.word", "keyword"),
        ("keyword.operator", "operator"),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("markup.heading", "keyword"),
        ("entity.name.tag", "keyword"),
        ("entity.name.function", "function"),
        ("entity.other.attribute-name", "function"),
        ("support.function", "function"),
        ("variable.function", "function"),
        ("entity.name", "type"),
        ("support", "type"),
    ];
    let index = |kind| TOKEN_KINDS.iter().position(|known| *known == kind);
    rules.iter().filter_map(|&(scope, kind)| Some((Scope::new(scope).ok()?, index(kind)? as u32))).collect()
});

/// The tokens of each line, without its line ending. An unknown language gives no lines. This blocks.
pub fn highlight(language: &str, code: &str) -> Highlighted {
    let Some(syntax) = SYNTAXES.find_syntax_by_token(usual_name(language)) else {
        return Highlighted { lines: Vec::new() };
    };
    let (mut parser, mut scopes, started) = (ParseState::new(syntax), ScopeStack::new(), Instant::now());
    let in_time = code.lines().take_while(|_| started.elapsed() < TIME_LIMIT);
    Highlighted { lines: in_time.map_while(|line| tokens(line, &mut parser, &mut scopes)).collect() }
}

/// Maps the names that people write after a code fence to ones that the grammars know.
fn usual_name(language: &str) -> &str {
    match language.trim() {
        "shell" | "console" => "sh",
        "jsx" | "mjs" | "cjs" => "tsx",
        // There is no grammar for awk, and Perl shares its comments, fields and patterns.
        "awk" => "perl",
        "golang" => "go",
        "csharp" => "cs",
        other => other,
    }
}

fn tokens(line: &str, parser: &mut ParseState, scopes: &mut ScopeStack) -> Option<Vec<u32>> {
    if line.len() > MAX_LINE_BYTES {
        return Some(vec![u32::try_from(line.len()).ok()?, 0]);
    }
    let terminated = format!("{line}\n");
    let changes = parser.parse_line(&terminated, &SYNTAXES).ok()?;
    let mut pairs: Vec<u32> = Vec::new();
    for (range, change) in ScopeRangeIterator::new(&changes, &terminated) {
        scopes.apply(change).ok()?;
        let length = range.end.min(line.len()).saturating_sub(range.start) as u32;
        match (length, kind(scopes), pairs.as_mut_slice()) {
            (0, ..) => {}
            (_, kind, [.., last_length, last_kind]) if *last_kind == kind => *last_length += length,
            (_, kind, _) => pairs.extend([length, kind]),
        }
    }
    Some(pairs)
}

/// The kind of the innermost scope that has one.
fn kind(scopes: &ScopeStack) -> u32 {
    let rule = |scope: &Scope| KINDS.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(rule).map_or(0, |rule| rule.1)
}
