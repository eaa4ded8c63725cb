//! Many small contents in few files, so that keeping one costs one write and making all durable costs one sync.
//!
//! A pack is a sequence of entries: a hash of 16 bytes, a kind of one, a length of four, and that many bytes. Only
//! the [`Packs`] that made a pack appends to it, so a torn entry is always the last, and forks can share packs.

use super::private_file;
use braid_shared::Hash;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const HEADER_BYTES: usize = 21;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The content itself.
    Whole = 1,
    /// A list of other entries, which are the content in order.
    Chunks = 2,
}

/// Where an entry's bytes are.
#[derive(Clone)]
pub(super) struct Location {
    pub kind: Kind,
    pub length: u32,
    pack: Arc<Path>,
    offset: u64,
    /// Whether this process wrote or checked it. A power cut can leave an earlier process's entry hollow.
    is_sound: bool,
}

/// The packs in one folder, and an index of them that is read when it is first needed.
pub(super) struct Packs {
    folder: PathBuf,
    index: HashMap<u128, Location>,
    /// How far each pack has been indexed.
    indexed: HashMap<Arc<Path>, u64>,
    own: Option<OwnPack>,
    /// The packs, and folders, with something that is not durable yet.
    unsynced: Vec<Arc<Path>>,
}

struct OwnPack {
    path: Arc<Path>,
    file: File,
    end: u64,
}

pub(super) fn bits(hash: &Hash) -> u128 {
    u128::from_str_radix(hash.as_str(), 16).unwrap_or_default()
}

impl Location {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        File::open(&self.pack)?.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes)
    }
}

impl Packs {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, index: HashMap::new(), indexed: HashMap::new(), own: None, unsynced: Vec::new() }
    }

    pub fn find(&mut self, hash: u128) -> io::Result<Location> {
        if !self.index.contains_key(&hash) {
            self.read_index()?;
        }
        self.index.get(&hash).cloned().ok_or(ErrorKind::NotFound.into())
    }

    /// Adds an entry, unless it is there.
    pub fn add(&mut self, hash: u128, kind: Kind, bytes: &[u8]) -> io::Result<()> {
        if self.indexed.is_empty() {
            self.read_index()?;
        }
        if let Some(known) = self.index.get_mut(&hash) {
            if known.is_sound {
                return Ok(());
            }
            if known.read().is_ok_and(|stored| stored == bytes) {
                known.is_sound = true;
                let pack = known.pack.clone();
                self.needs_sync(pack);
                return Ok(());
            }
        }
        let own = match self.own.take() {
            Some(own) => own,
            None => self.start_pack()?,
        };
        let own = self.own.insert(own);
        let length = u32::try_from(bytes.len()).map_err(|_| ErrorKind::FileTooLarge)?;
        let entry = [&hash.to_be_bytes()[..], &[kind as u8], &length.to_le_bytes(), bytes].concat();
        if let Err(error) = own.file.write_all_at(&entry, own.end) {
            // On a full disk, the half that was written is room that the journal may need.
            own.file.set_len(own.end)?;
            return Err(error);
        }
        let (pack, offset) = (own.path.clone(), own.end + HEADER_BYTES as u64);
        own.end += entry.len() as u64;
        self.indexed.insert(pack.clone(), own.end);
        self.index.insert(hash, Location { kind, length, pack: pack.clone(), offset, is_sound: true });
        self.needs_sync(pack);
        Ok(())
    }

    /// What must be synced for every entry so far to be durable.
    pub fn take_unsynced(&mut self) -> Vec<Arc<Path>> {
        std::mem::take(&mut self.unsynced)
    }

    pub fn needs_sync(&mut self, path: Arc<Path>) {
        if !self.unsynced.contains(&path) {
            self.unsynced.push(path);
        }
    }

    /// Makes later entries go to a new pack.
    pub fn seal(&mut self) {
        self.own = None;
    }

    fn start_pack(&mut self) -> io::Result<OwnPack> {
        // Names sort by age, so that an entry which mends a hollow one is indexed after it.
        let name = format!("{:08}-{:08x}.pack", self.indexed.len(), fastrand::u32(..));
        let path: Arc<Path> = self.folder.join(name).into();
        let file = private_file(&path)?;
        self.indexed.insert(path.clone(), 0);
        // The pack's name is new, and so may be those of the two folders above it.
        self.unsynced.extend(path.ancestors().skip(1).take(3).map(Arc::from));
        Ok(OwnPack { path, file, end: 0 })
    }

    /// Indexes what earlier processes, or another one that has the session open, have written.
    fn read_index(&mut self) -> io::Result<()> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            entries => entries?,
        };
        let mut packs = entries.map(|entry| Ok(entry?.path().into())).collect::<io::Result<Vec<Arc<Path>>>>()?;
        packs.sort();
        packs.into_iter().try_for_each(|pack| self.index_pack(pack))
    }

    fn index_pack(&mut self, pack: Arc<Path>) -> io::Result<()> {
        let mut file = BufReader::new(File::open(&pack)?);
        let size = file.get_ref().metadata()?.len();
        let mut at = file.seek(SeekFrom::Start(self.indexed.get(&pack).copied().unwrap_or(0)))?;
        let (mut hash, mut kind, mut length) = ([0; 16], [0; 1], [0; 4]);
        while at + HEADER_BYTES as u64 <= size {
            [&mut hash[..], &mut kind, &mut length].into_iter().try_for_each(|field| file.read_exact(field))?;
            let (offset, length) = (at + HEADER_BYTES as u64, u32::from_le_bytes(length));
            let kind = [Kind::Whole, Kind::Chunks].into_iter().find(|known| *known as u8 == kind[0]);
            let Some(kind) = kind.filter(|_| offset + u64::from(length) <= size) else { break };
            let location = Location { kind, length, pack: pack.clone(), offset, is_sound: false };
            self.index.insert(u128::from_be_bytes(hash), location);
            file.seek_relative(length.into())?;
            at = offset + u64::from(length);
        }
        self.indexed.insert(pack, at);
        Ok(())
    }
}
