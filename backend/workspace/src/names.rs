//! File names in text: spelling any name in a record, which holds only Unicode, and spotting names in a command.

use braid_shared::Text;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// A byte that is not UTF-8 is written as this private-use code point plus its value.
const ESCAPE: u32 = 0x10_FE00;

fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPE)?).ok().filter(|byte| !byte.is_ascii())
}

/// The parts of a command or an error message that could be paths. It is a guess, good for hints and precautions.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`‘’:;,()<>|&*\0".contains(c))
}

pub(crate) fn to_text(path: &Path) -> Text {
    if let Some(plain) = path.to_str().filter(|text| text.is_ascii()) {
        return plain.into();
    }
    let escape = |byte: u8| char::from_u32(ESCAPE + u32::from(byte));
    let mut text = String::with_capacity(path.as_os_str().len());
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(character.to_string().bytes().filter_map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(escape));
    }
    text.into()
}

pub(crate) fn to_path(text: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    OsString::from_vec(bytes).into()
}

#[test]
fn every_name_comes_back_as_it_was() {
    for name in [&b"plain/a b"[..], "北京".as_bytes(), b"caf\xe9\n", "\u{10fee9}".as_bytes(), b"\xf4\x8f\xff"] {
        let path = PathBuf::from(OsString::from_vec(name.into()));
        assert_eq!(to_path(&to_text(&path)), path);
    }
    assert_eq!(to_text("北京/a".as_ref()), "北京/a");
}
