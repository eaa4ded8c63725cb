//! Learning from the kernel which paths may have changed, so that a command costs no scan of the tree.
//!
//! The queue is read on the spot rather than by a thread, so everything a command did is in it once it has ended.

pub(super) use platform::Watch;

#[cfg(target_os = "linux")]
mod platform {
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
    use rustix::io::Errno;
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::{fd::OwnedFd, unix::ffi::OsStrExt};
    use std::path::{Path, PathBuf};

    /// ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs. Others may be written from another machine, unseen.
    const LOCAL: [u32; 8] =
        [0xef53, 0x58465342, 0x9123683e, 0x01021994, 0x794c7630, 0x2fc12fc1, 0xf2f52010, 0xca451a4e];

    #[derive(Default)]
    pub struct Watch {
        queue: Option<OwnedFd>,
        folders: HashMap<i32, PathBuf>,
    }

    impl Watch {
        pub fn new(root: &Path) -> Self {
            let local = rustix::fs::statfs(root).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)));
            let queue = local.then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()).flatten();
            Self { queue, folders: HashMap::new() }
        }

        /// Watches a folder. Call it before listing the folder, so that nothing falls between the two.
        pub fn add(&mut self, root: &Path, folder: &Path) {
            let Some(queue) = &self.queue else { return };
            let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let content = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
            let how = WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
            match inotify::add_watch(queue, root.join(folder), names | content | how) {
                Ok(id) => _ = self.folders.insert(id, folder.into()),
                Err(Errno::NOENT | Errno::NOTDIR) => {}
                Err(_) => *self = Self::default(),
            }
        }

        /// The paths that were touched since the last call, unless there is no telling.
        pub fn drain(&mut self) -> Option<Vec<PathBuf>> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut reader = Reader::new(self.queue.as_ref()?, &mut buffer);
            let (mut paths, mut complete) = (Vec::new(), !self.folders.is_empty());
            loop {
                let event = match reader.next() {
                    Ok(event) => event,
                    Err(error) => return (complete && error == Errno::AGAIN).then_some(paths),
                };
                complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                if let Some(folder) = self.folders.get(&event.wd()) {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    paths.push(name.map_or_else(|| folder.clone(), |name| folder.join(name)));
                }
                if event.events().contains(ReadFlags::IGNORED) {
                    self.folders.remove(&event.wd());
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::path::{Path, PathBuf};

    #[derive(Default)]
    pub struct Watch {}

    impl Watch {
        pub fn new(_: &Path) -> Self {
            Self {}
        }

        pub fn add(&mut self, _: &Path, _: &Path) {}

        pub fn drain(&mut self) -> Option<Vec<PathBuf>> {
            None
        }
    }
}
