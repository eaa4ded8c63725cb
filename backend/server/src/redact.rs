//! Takes keys and tokens out of files on their way out. On disk they stay exact, as undo needs.

use futures_util::Stream;
use std::io;
use tokio::io::{AsyncRead, AsyncReadExt};

const CHUNK_BYTES: u64 = 256 * 1024;

/// Redacts the secrets in bytes that need not be text.
pub fn bytes(bytes: Vec<u8>, secrets: &[String]) -> Vec<u8> {
    if secrets.iter().all(|secret| memchr::memmem::find(&bytes, secret.as_bytes()).is_none()) {
        return bytes;
    }
    let mut clean = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        clean.extend(braid_workspace::redact(chunk.valid(), secrets).as_bytes().iter().chain(chunk.invalid()));
    }
    clean
}

/// Redacts the secrets in a file of any size, as it is read.
pub fn stream(file: impl AsyncRead + Unpin, secrets: Vec<String>) -> impl Stream<Item = io::Result<Vec<u8>>> {
    // The end of a chunk is held back, in case a secret starts there.
    let overlap = secrets.iter().map(String::len).max().unwrap_or(0);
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
    async fn a_secret_is_found_wherever_a_chunk_ends_and_other_bytes_stay() {
        let secret = "sk-0123456789";
        for before in CHUNK_BYTES as usize - secret.len() - 2..CHUNK_BYTES as usize + 2 {
            let around = |middle: &str| [&vec![b'x'; before][..], middle.as_bytes(), b"\xff\x00"].concat();
            let sent: Vec<u8> = stream(&around(secret)[..], vec![secret.into()]).try_concat().await.unwrap();
            assert!(sent == around("[redacted]"), "after {before} bytes");
        }
    }
}
