//! Takes keys and tokens out of files on their way out. On disk they stay exact, as undo needs.

use bstr::ByteSlice;
use futures_util::Stream;
use std::{cmp::Reverse, io};
use tokio::io::{AsyncRead, AsyncReadExt};

const CHUNK_BYTES: u64 = 256 * 1024;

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
            let encode = |text: &str| text.encode_utf16().flat_map(byte_order).collect::<Vec<u8>>();
            if masked != **secret && bytes.contains_str(encode(secret)) {
                bytes = bytes.replace(encode(secret), encode(&masked));
            }
        }
    }
    bytes
}

/// Redacts the secrets in a file of any size, as it is read.
pub fn stream(file: impl AsyncRead + Unpin, secrets: Vec<String>) -> impl Stream<Item = io::Result<Vec<u8>>> {
    // The end of a chunk is held back, in case a secret starts there. UTF-16 takes up to twice the bytes.
    let overlap = 2 * secrets.iter().map(String::len).max().unwrap_or(0);
    futures_util::stream::try_unfold(Some((file, secrets, Vec::new())), move |rest| async move {
        let Some((mut file, secrets, mut read)) = rest else { return Ok(None) };
        let has_ended = (&mut file).take(CHUNK_BYTES).read_to_end(&mut read).await? < CHUNK_BYTES as usize;
        let mut clean = bytes(read, &secrets);
        let rest = (!has_ended).then(|| (file, secrets, clean.split_off(clean.len().saturating_sub(overlap))));
        Ok(Some((clean, rest)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::TryStreamExt;

    #[tokio::test]
    async fn a_secret_is_masked_in_utf16_of_either_byte_order() {
        for byte_order in [u16::to_le_bytes, u16::to_be_bytes] {
            let file = |key: &str| -> Vec<u8> {
                let text = format!("\u{feff}{}密钥={key}密\r\n", "x".repeat(CHUNK_BYTES as usize / 2 - 16));
                text.encode_utf16().flat_map(byte_order).collect()
            };
            let secret = "sk-0123456789";
            let sent: Vec<u8> = stream(&file(secret)[..], vec![secret.into()]).try_concat().await.unwrap();
            assert!(sent == file("[redacted]"));
            assert!(bytes(file(secret), &[secret[..11].into(), secret.into()]) == sent);
        }
    }

    #[tokio::test]
    async fn a_secret_is_found_wherever_a_chunk_ends_and_other_bytes_stay() {
        let secret = "sk-0123456789";
        for before in CHUNK_BYTES as usize - secret.len() - 2..CHUNK_BYTES as usize + 2 {
            let around = |middle: &str| [&vec![b'x'; before][..], middle.as_bytes(), b"\xff\x00"].concat();
            let sent: Vec<u8> = stream(&around(secret)[..], vec![secret.into()]).try_concat().await.unwrap();
            assert!(sent == around("[redacted]"), "after {before} bytes");
        }
    }
}
