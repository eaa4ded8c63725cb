//! Takes keys and tokens out of files on their way out. On disk they stay exact, as undo needs.

use bstr::ByteSlice;
use futures_util::Stream;
use std::{cmp::Reverse, io};
use tokio::io::{AsyncRead, AsyncReadExt};

const CHUNK_BYTES: u64 = 256 * 1024;
const MAX_OVERLAPPING_SECRETS: usize = 8;

/// Redacts the secrets in bytes that need not be text.
pub fn bytes(bytes: Vec<u8>, secrets: &[String]) -> Vec<u8> {
    in_utf16(in_utf8(bytes, secrets), secrets)
}

fn in_utf8(bytes: Vec<u8>, secrets: &[String]) -> Vec<u8> {
    if secrets.iter().all(|secret| memchr::memmem::find(&bytes, secret.as_bytes()).is_none()) {
        return bytes;
    }
    let mut clean = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        clean.extend(braid_workspace::redact(chunk.valid(), secrets).as_bytes().iter().chain(chunk.invalid()));
    }
    clean
}

/// PowerShell and Excel save text as UTF-16, in which each ASCII character has a zero byte beside it.
fn in_utf16(mut bytes: Vec<u8>, secrets: &[String]) -> Vec<u8> {
    if memchr::memchr(0, &bytes).is_none() {
        return bytes;
    }
    // A secret may hold a shorter one, and would no longer be found once that is masked.
    let mut longest_first: Vec<&String> = secrets.iter().collect();
    longest_first.sort_by_key(|secret| Reverse(secret.len()));
    for secret in longest_first {
        let masked = braid_workspace::redact(secret, secrets);
        for byte_order in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode = |text: &str| utf16(text, byte_order);
            if masked != **secret && bytes.contains_str(encode(secret)) {
                bytes = bytes.replace(encode(secret), encode(&masked));
            }
        }
    }
    bytes
}

/// Redacts the secrets in a file of any size, as it is read.
pub fn stream(file: impl AsyncRead + Unpin, secrets: Vec<String>) -> impl Stream<Item = io::Result<Vec<u8>>> {
    futures_util::stream::try_unfold(Some((file, secrets, Vec::new())), move |rest| async move {
        let Some((mut file, secrets, mut read)) = rest else { return Ok(None) };
        let has_ended = (&mut file).take(CHUNK_BYTES).read_to_end(&mut read).await? < CHUNK_BYTES as usize;
        let held_back = (!has_ended).then(|| read.split_off(safe_cut(&read, &secrets)));
        let clean = bytes(read, &secrets);
        Ok(Some((clean, held_back.map(|held_back| (file, secrets, held_back)))))
    })
}

/// The last place where `read` can be cut without dividing a secret, whatever is read next.
fn safe_cut(read: &[u8], secrets: &[String]) -> usize {
    let encodings = |secret: &String| {
        let secret = secret.trim();
        [secret.into(), utf16(secret, u16::to_le_bytes), utf16(secret, u16::to_be_bytes)]
    };
    let secrets: Vec<Vec<u8>> = secrets.iter().flat_map(encodings).filter(|secret| !secret.is_empty()).collect();
    let divides = |cut: usize, secret: &[u8]| {
        let reach = secret.len() - 1;
        read[cut.saturating_sub(reach)..cut + reach].contains_str(secret)
    };
    let longest = secrets.iter().map(Vec::len).max().unwrap_or(0);
    let latest = read.len().saturating_sub(longest);
    // Only a secret that overlaps itself, as a row of zeros does, covers every place. That must not hold a file back.
    let mut places = latest.saturating_sub(MAX_OVERLAPPING_SECRETS * longest)..=latest;
    places.rfind(|cut| !secrets.iter().any(|secret| divides(*cut, secret))).unwrap_or(latest)
}

fn utf16(text: &str, byte_order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(byte_order).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::TryStreamExt;

    #[tokio::test]
    async fn a_secret_is_masked_whole_in_any_encoding_wherever_a_chunk_ends() {
        let secrets = ["sk-01234567", "sk-0123456789"].map(String::from);
        let encodings: [fn(&str) -> Vec<u8>; 3] =
            [|text| text.into(), |text| utf16(text, u16::to_le_bytes), |text| utf16(text, u16::to_be_bytes)];
        for encode in encodings {
            for before in CHUNK_BYTES as usize - 70..CHUNK_BYTES as usize + 2 {
                let file = |key: &str| [vec![b'x'; before], encode(&format!("钥={key}密")), vec![0xff, 0]].concat();
                let sent: Vec<u8> = stream(&file(&secrets[1])[..], secrets.to_vec()).try_concat().await.unwrap();
                assert!(sent == file("[redacted]"), "after {before} bytes");
            }
        }
    }
}
