//! Formulas as MathML and Mermaid diagrams as SVG. This runs in the `child` process.

use braid_shared::api::{Drawing, Notation};
use braid_shared::mathml;
use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};
use mermaid_rs_renderer::{ParseError, RenderOptions, compute_layout, parse_mermaid, render_svg, validator};
use regex::{Captures, Regex};
use std::sync::LazyLock;

/// The library has no `\boxed`, so that becomes a colour which nobody uses, and then a class.
const BOX_COLOUR: &str = r"{\color[RGB]{1,2,3}";
const BOX_STYLE: &str = r#" style="color:#010203;""#;

/// What models often write and the library lacks, with the nearest that it has.
static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let rules = [
        (r"\\boxed\s*\{", BOX_COLOUR),
        (r"\\textcolor\s*(\{\w+\})\s*\{", r"{\color$1"),
        (r"\\mbox\b", r"\text"),
        (r"\\tag\s*\{([^{}]*)\}", r"\qquad\text{($1)}"),
        (r"\\\\\[[\d.]+\s*(pt|em|ex|mm)\]", r"\\"),
        // Each formula is drawn alone, so every one would be numbered 1.
        (r"\\(begin|end)\{(equation|align|gather|multline)\}", r"\$1{$2*}"),
        (r"\\label\s*\{[^{}]*\}", ""),
    ];
    rules.into_iter().filter_map(|(pattern, replacement)| Some((Regex::new(pattern).ok()?, replacement))).collect()
});

/// A command that sets plain words, with its argument.
static WORDS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\\text(bf|it|tt|rm|sf|normal)?\s*\{[^{}$]*\}").ok());

/// The markup of a drawing, unless its source has an error.
pub(super) fn draw(drawing: &Drawing) -> Option<String> {
    match drawing.notation {
        Notation::InlineMath => formula(&drawing.source, MathDisplay::Inline),
        Notation::DisplayMath => formula(&drawing.source, MathDisplay::Block),
        Notation::Mermaid => diagram(&drawing.source),
    }
}

fn formula(source: &str, display: MathDisplay) -> Option<String> {
    let mut latex = source.to_owned();
    for (pattern, replacement) in REWRITES.iter() {
        latex = pattern.replace_all(&latex, *replacement).into_owned();
    }
    // Models write names such as `\text{max_len}`, which LaTeX itself refuses.
    let escape_underscores = |words: &Captures| words[0].replace(r"\_", "_").replace('_', r"\_");
    latex = WORDS.as_ref()?.replace_all(&latex, escape_underscores).into_owned();
    // The library ignores a line break outside an environment.
    if latex.contains(r"\\") && !latex.contains(r"\begin") && !latex.contains(r"\substack") {
        latex = format!(r"\begin{{gathered}}{latex}\end{{gathered}}");
    }
    let macros = vec![("substack".into(), r"\begin{subarray}{c}#1\end{subarray}".into())];
    let converter =
        LatexToMathML::new(MathCoreConfig { macros, allow_unreliable_rendering: true, ..Default::default() });
    let converted = converter.ok()?.convert_with_local_state(&latex, display).ok()?;
    mathml::inert(&converted.mathml.replace(BOX_STYLE, r#" class="boxed""#))
}

fn diagram(source: &str) -> Option<String> {
    let mut options = RenderOptions::modern();
    // The reader's browser sets the text, so this machine's fonts say little about its width.
    options.layout.fast_text_metrics = true;
    // Mermaid needs no participant to be declared. This is the validator's last check, so it hides no other error.
    if !matches!(validator::validate(source), Ok(()) | Err(ParseError::UnknownParticipant { .. })) {
        return None;
    }
    let layout = compute_layout(&parse_mermaid(source).ok()?.graph, &options.theme, &options.layout);
    let svg = render_svg(&layout, &options.theme, &options.layout);
    // A browser would show a broken image, where the page can still show the source.
    roxmltree::Document::parse(&svg).ok()?;
    Some(svg)
}
