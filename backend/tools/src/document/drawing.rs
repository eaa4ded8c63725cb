//! Formulas as MathML and Mermaid diagrams as SVG. This runs in the `child` process.

use braid_shared::api::{Drawing, Notation};
use braid_shared::mathml;
use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};
use mermaid_rs_renderer::RenderOptions;
use regex::Regex;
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
    let svg = mermaid_rs_renderer::render_with_options(source, options).ok()?;
    // A browser would show a broken image, where the page can still show the source.
    roxmltree::Document::parse(&svg).ok()?;
    Some(svg)
}
