//! MathML that is safe to put into a page.
//!
//! The library that writes it does not escape everything, and a link can point the page at any server. So the server
//! and the page both pass it through [`inert`].

const ELEMENTS: &str = "math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow \
    mspace msqrt msub msubsup msup mtable mtd mtext mtr munder munderover b code em i s span u";

const ATTRIBUTES: &str = "accent accentunder class data-style depth display displaystyle form height largeop \
    linethickness lspace mathcolor mathvariant maxsize minsize movablelimits notation rspace scriptlevel stretchy \
    symmetric voffset width";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// The same markup with only the attributes of layout. There is none if it has a foreign or an unclosed element.
pub fn inert(markup: &str) -> Option<String> {
    let (mut clean, mut open) = (String::with_capacity(markup.len()), Vec::new());
    for piece in markup.strip_prefix('<')?.split('<') {
        let (tag, text) = piece.split_once('>')?;
        if let Some(name) = tag.strip_prefix('/') {
            open.pop().filter(|opened| *opened == name)?;
            clean.extend(["</", name, ">"]);
        } else {
            let (name, attributes) = tag.split_at(tag.find([' ', '/']).unwrap_or(tag.len()));
            if !is_among(ELEMENTS, name) {
                return None;
            }
            clean.extend(["<", name]);
            push_attributes(&mut clean, attributes);
            clean.push('>');
            if tag.ends_with('/') { clean.extend(["</", name, ">"]) } else { open.push(name) }
        }
        clean.push_str(text);
    }
    open.is_empty().then_some(clean)
}

fn push_attributes(clean: &mut String, attributes: &str) {
    let mut parts = attributes.split('"');
    while let (Some(name), Some(value)) = (parts.next(), parts.next()) {
        // The page's policy forbids inline styles, so its style sheet matches the few that formulas have.
        let (name, value) = match (name.trim().trim_end_matches('='), value.strip_prefix("color:")) {
            ("style", Some(colour)) => ("mathcolor", colour.trim_end_matches(';')),
            ("style", None) => ("data-style", value),
            (name, _) => (name, value),
        };
        if is_among(ATTRIBUTES, name) {
            clean.extend([" ", name, "=\"", value, "\""]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn only_attributes_of_layout_stay() {
        let given =
            r#"<math onclick="a()" href="b"><mi style="color:#F00;" id="c">&lt;</mi><mspace style="d"/></math>"#;
        let clean = r##"<math><mi mathcolor="#F00">&lt;</mi><mspace data-style="d"></mspace></math>"##;
        assert_eq!([inert(given).unwrap(), inert(clean).unwrap()], [clean, clean]);
    }

    #[test]
    fn foreign_or_unbalanced_markup_is_refused() {
        for markup in ["<math><img src=x></math>", "<mo><b></mo>", "</p>", "<math>", "<mi><</mi>", "<!--", "text", ""] {
            assert_eq!(inert(markup), None, "{markup}");
        }
    }
}
