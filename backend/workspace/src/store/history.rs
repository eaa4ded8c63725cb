//! Keeping versions of files. A large one is cut where its content says, so that two versions share most chunks.

use super::pack::{Kind, Location, bits};
use super::{Blobs, digest, hash};
use braid_shared::Hash;
use fastcdc::v2020::StreamCDC;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};

/// Content up to this size is kept whole.
const MAX_WHOLE_BYTES: u64 = 64 << 10;
const MIN_CHUNK_BYTES: usize = 8 << 10;
const AVERAGE_CHUNK_BYTES: usize = 32 << 10;
const MAX_CHUNK_BYTES: usize = 128 << 10;
const SPARE_BYTES: u64 = 1 << 20;

/// Which side of [`Blobs::keep_from`] failed.
#[derive(Debug)]
pub(crate) enum KeepError {
    Source,
    Store(io::Error),
}

impl Blobs {
    /// Keeps a version of a file. It outlasts the process at once, and a power cut after [`Blobs::sync`].
    pub fn keep(&self, bytes: &[u8]) -> io::Result<Hash> {
        match self.keep_from(bytes, bytes.len() as u64) {
            Ok((hash, _)) => Ok(hash),
            Err(KeepError::Store(error)) => Err(error),
            Err(KeepError::Source) => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Keeps at most `size` bytes of `source`, in bounded memory, and gives their hash and number.
    pub(crate) fn keep_from(&self, source: impl Read, size: u64) -> Result<(Hash, u64), KeepError> {
        let add = |hash, kind, bytes: &[u8]| self.packs.lock().add(hash, kind, bytes).map_err(KeepError::Store);
        let mut source = source.take(size);
        if size <= MAX_WHOLE_BYTES {
            let mut bytes = Vec::with_capacity(size as usize);
            source.read_to_end(&mut bytes).map_err(|_| KeepError::Source)?;
            let hash = digest(blake3::hash(&bytes));
            add(hash, Kind::Whole, &bytes)?;
            return Ok((hash.into(), bytes.len() as u64));
        }
        let (mut whole, mut list) = (blake3::Hasher::new(), Vec::new());
        for chunk in StreamCDC::new(source, MIN_CHUNK_BYTES, AVERAGE_CHUNK_BYTES, MAX_CHUNK_BYTES) {
            let chunk = chunk.map_err(|_| KeepError::Source)?.data;
            let hash = digest(blake3::hash(&chunk));
            whole.update(&chunk);
            add(hash, Kind::Whole, &chunk)?;
            list.extend(hash.to_be_bytes());
        }
        let hash = digest(whole.finalize());
        add(hash, Kind::Chunks, &list)?;
        Ok((hash.into(), whole.count()))
    }

    /// Fails as a full disk would unless there is room for this much and more. Half of a large file would be of no
    /// use, and would take the room that every session's journal needs.
    pub(crate) fn check_room(&self, bytes: u64) -> io::Result<()> {
        let disk = self.dir.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        let is_short = disk
            .is_some_and(|disk| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < bytes + SPARE_BYTES);
        if is_short { Err(rustix::io::Errno::NOSPC.into()) } else { Ok(()) }
    }

    /// Makes all that was kept so far durable.
    pub fn sync(&self) -> io::Result<()> {
        // Whoever finds nothing left to sync must still wait for a sync that is under way.
        let _only_one = self.syncing.lock();
        let unsynced = self.packs.lock().take_unsynced();
        let synced = unsynced.iter().try_for_each(|path| File::open(path)?.sync_data());
        if synced.is_err() {
            unsynced.into_iter().for_each(|path| self.packs.lock().needs_sync(path));
        }
        synced
    }

    /// A reader of some content, of any size, and its length. Only a [`Blobs::get`] checks it against its hash.
    pub fn open(&self, wanted: &Hash) -> io::Result<(Box<dyn Read + Send>, u64)> {
        let pieces = match self.pieces(bits(wanted)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let file = File::open(self.path(wanted))?;
                let size = file.metadata()?.len();
                return Ok((Box::new(file), size));
            }
            pieces => pieces?,
        };
        let size = pieces.iter().map(|piece| u64::from(piece.length)).sum();
        Ok((Box::new(Pieces { rest: pieces.into_iter(), current: Cursor::default() }), size))
    }

    /// Some content, checked against its hash.
    pub fn get(&self, wanted: &Hash) -> io::Result<Vec<u8>> {
        let (mut reader, size) = self.open(wanted)?;
        let mut bytes = Vec::with_capacity(size as usize);
        reader.read_to_end(&mut bytes)?;
        if hash(&bytes) == *wanted { Ok(bytes) } else { Err(damaged(wanted)) }
    }

    /// Writes some content of any size to `to`, and fails at the end if it does not match its hash.
    pub(crate) fn copy(&self, wanted: &Hash, to: &mut File) -> io::Result<()> {
        let mut reader = Hashing { reader: self.open(wanted)?.0, hasher: blake3::Hasher::new() };
        io::copy(&mut reader, to)?;
        if digest(reader.hasher.finalize()) == bits(wanted) { Ok(()) } else { Err(damaged(wanted)) }
    }

    fn pieces(&self, hash: u128) -> io::Result<Vec<Location>> {
        let mut packs = self.packs.lock();
        let entry = packs.find(hash)?;
        match entry.kind {
            Kind::Whole => Ok(vec![entry]),
            Kind::Chunks => entry.read()?.as_chunks().0.iter().map(|id| packs.find(u128::from_be_bytes(*id))).collect(),
        }
    }
}

fn damaged(hash: &Hash) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the stored content {hash} is damaged"))
}

/// Reads entries one after another.
struct Pieces {
    rest: std::vec::IntoIter<Location>,
    current: Cursor<Vec<u8>>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.current = Cursor::new(next.read()?);
        }
        self.current.read(buffer)
    }
}

struct Hashing<R> {
    reader: R,
    hasher: blake3::Hasher,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        Ok(length)
    }
}
