//! One page of a PDF as SVG. This runs in the `child` process.

use super::Error;
use braid_shared::api::DocumentPart;
use fontdb::{Database, Family, Query};
use hayro_svg::hayro_interpret::InterpreterSettings;
use hayro_svg::hayro_interpret::font::{FontData, FontQuery};
use hayro_svg::hayro_interpret::hayro_cmap::CidFamily;
use hayro_svg::hayro_syntax::{LoadPdfError, Pdf};
use hayro_svg::{RenderCache, SvgRenderSettings};
use std::sync::{Arc, LazyLock};

/// Fonts for Chinese, Japanese and Korean that Linux and macOS often have.
const CJK_FAMILIES: [&str; 7] = [
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
    "Hiragino Sans GB",
    "Arial Unicode MS",
];

/// Such fonts are too large to come with Braid, and PDFs often name one without holding it.
static CJK_FONT: LazyLock<Option<(FontData, u32)>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_system_fonts();
    let found = fonts.query(&Query { families: &CJK_FAMILIES.map(Family::Name), ..Query::default() })?;
    fonts.with_face_data(found, |data, index| (Arc::new(data.to_vec()) as FontData, index))
});

/// The page at `index`, from 0.
pub(super) fn draw(bytes: Vec<u8>, index: usize) -> Result<DocumentPart, Error> {
    let document = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::Encrypted,
        LoadPdfError::Invalid => Error::damaged(error),
    })?;
    let pages = document.pages();
    let page = pages.get(index).ok_or_else(|| Error::no_part_at(index, pages.len()))?;
    let svg = hayro_svg::convert(page, &RenderCache::new(), &settings(), &SvgRenderSettings::default());
    Ok(DocumentPart::Page { pages: pages.len(), svg: svg.into() })
}

fn settings() -> InterpreterSettings {
    let usual = InterpreterSettings::default();
    let built_in = usual.font_resolver.clone();
    let font = move |query: &FontQuery| is_cjk(query).then(|| CJK_FONT.clone()).flatten().or_else(|| built_in(query));
    InterpreterSettings { font_resolver: Arc::new(font), ..usual }
}

fn is_cjk(query: &FontQuery) -> bool {
    use CidFamily::{AdobeCNS1, AdobeGB1, AdobeJapan1, AdobeKorea1};
    let FontQuery::Fallback(font) = query else { return false };
    let family = font.character_collection.as_ref().map(|collection| &collection.family);
    matches!(family, Some(AdobeGB1 | AdobeCNS1 | AdobeJapan1 | AdobeKorea1))
}
