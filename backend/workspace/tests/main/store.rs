//! The session's store, diffs and redaction.

use crate::fixture::*;
use braid_shared::Attachment;
use braid_workspace::{Blobs, Error, diff, redact};
use std::{fs, io::ErrorKind};

#[tokio::test]
async fn content_is_private_checked_and_mended() {
    let temp = tempfile::tempdir().unwrap();
    let blobs = Blobs::new(temp.path());
    let (hash, size) = blobs.put_stream(&b"content"[..], 7).await.unwrap();
    assert_eq!(blobs.put_stream(&b"too long"[..], 7).await.unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert_eq!((size, tree(temp.path())), (7, [(hash.to_string(), ("content".into(), 0o600, false))].into()));

    fs::write(blobs.path(&hash), "cont").unwrap();
    assert_eq!(blobs.get(&hash).unwrap_err().kind(), ErrorKind::InvalidData);
    assert_eq!(Blobs::new(temp.path()).put(b"content").unwrap(), hash);
    assert_eq!(blobs.get(&hash).unwrap(), b"content");
}

fn stored_bytes(blobs: &Blobs) -> usize {
    tree(blobs.dir()).values().map(|file| file.0.len()).sum()
}

#[tokio::test]
async fn storage_grows_with_the_change_not_with_the_file() {
    let (f, mut random) = (Fixture::new(&[]), fastrand::Rng::with_seed(1));
    let mut large = vec![0; 4 << 20];
    random.fill(&mut large);
    f.put("large", &large);
    for line in 0..20 {
        f.sh(1, &format!("echo {line} >> large")).await;
    }
    f.sh(1, "{ echo first; cat large; } > next; mv next large").await;
    let stored = stored_bytes(f.workspace.blobs());
    assert!(stored < 2 * large.len(), "{stored} bytes");
    f.undo(1).await;
    assert!(fs::read(f.path("large")).unwrap() == large);
}

#[tokio::test]
async fn the_user_can_read_all_that_a_command_leaves_in_the_store() {
    let f = Fixture::new(&[]);
    f.sh(1, "echo new > a").await;
    let stored = tree(f.workspace.blobs().dir());
    let unreadable = stored.iter().filter(|(_, (_, mode, _))| mode & 0o400 == 0).map(|(name, _)| name);
    assert_eq!(unreadable.collect::<Vec<_>>(), Vec::<&String>::new());
}

#[test]
fn a_later_process_reads_versions_past_a_torn_pack_and_mends_a_hollow_entry() {
    let temp = tempfile::tempdir().unwrap();
    let (first, large) = (Blobs::new(temp.path()), "0123456789".repeat(50_000));
    let [whole, chunked, hollow, torn] =
        ["whole", &large, "hollow", "torn"].map(|it| first.keep(it.as_bytes()).unwrap());
    let (name, (mut pack, ..)) = tree(temp.path()).pop_first().unwrap();
    let at = pack.windows(6).position(|bytes| bytes == b"hollow").unwrap();
    pack[at..at + 6].fill(0);
    fs::write(temp.path().join(name), &pack[..pack.len() - 1]).unwrap();

    let second = Blobs::new(temp.path());
    assert_eq!([whole, chunked].map(|hash| second.get(&hash).unwrap()), [b"whole", large.as_bytes()]);
    assert_eq!(
        [&hollow, &torn].map(|hash| second.get(hash).unwrap_err().kind()),
        [ErrorKind::InvalidData, ErrorKind::NotFound]
    );
    let before = stored_bytes(&second);
    second.keep(large.as_bytes()).unwrap();
    assert_eq!(stored_bytes(&second), before);
    second.keep(b"hollow").unwrap();
    assert_eq!(Blobs::new(temp.path()).get(&hollow).unwrap(), b"hollow");
}

#[test]
fn a_fork_gets_no_version_that_is_kept_later() {
    let temp = tempfile::tempdir().unwrap();
    let [source, fork] = ["source", "fork"].map(|name| Blobs::new(temp.path().join(name)));
    let earlier = source.keep(b"earlier").unwrap();
    source.copy_to(&fork).unwrap();
    let later = source.keep(b"later").unwrap();
    assert_eq!((fork.get(&earlier).unwrap(), fork.get(&later).is_ok()), (b"earlier".into(), false));
}

#[tokio::test]
async fn uploads_can_be_read_but_not_changed_whatever_their_name() {
    let f = Fixture::new(&[]);
    let (blobs, fork) = (f.workspace.blobs(), Blobs::new(f.temp.path().join("fork")));
    let upload = blobs.attach("", b"a,b").unwrap();
    for (name, safe) in
        [("../../销售 1.csv", "销售_1.csv"), ("C:\\x\\$(y).txt", "__y_.txt"), ("..", "file"), ("", "file")]
    {
        let path = blobs.publish(&Attachment { name: name.into(), ..upload.clone() }).unwrap();
        assert!(path.ends_with(safe));
        let path = path.to_str().unwrap();
        assert_eq!(f.read(1, path).await.unwrap(), "1\ta,b");
        assert!(f.grep("b", path, None).await.unwrap().ends_with(&format!("{safe}:1:a,b")));
        assert_eq!(f.sh(1, &format!("cat {path}")).await, "a,b");
        assert!(matches!(f.write(1, path, "x").await, Err(Error::ReadOnly(_))));
    }
    assert!(f.read(1, blobs.path(&upload.hash).to_str().unwrap()).await.is_err());

    blobs.copy_to(&fork).unwrap();
    put(&blobs.dir().join("tmp/locked/a"), "");
    f.user(&format!("chmod 500 {}/tmp/locked", blobs.dir().display()));
    blobs.delete().unwrap();
    assert!(!blobs.dir().exists());
    assert_eq!(fork.get(&upload.hash).unwrap(), fs::read(fork.readable_path(&upload)).unwrap());
}

#[test]
fn a_diff_counts_lines_and_knows_binary_files() {
    let text = diff(b"a\nb\xe9\n", b"a\nc\nd");
    assert_eq!(text.unified, "@@ -1,2 +1,3 @@\n a\n-bé\n+c\n+d\n\\ No newline at end of file\n");
    assert_eq!((text.added, text.removed, text.binary), (2, 1, false));
    assert!(diff(b"a", b"\0").binary);
}

#[test]
fn overlapping_secrets_are_hidden_whole_and_short_ones_are_not_secrets() {
    let secrets = ["12345678", "12345678abc", "abcdefgh\n", "key", ""].map(String::from);
    assert_eq!(redact("key 12345678abcdefgh, 12345678.", &secrets), "key [redacted], [redacted].");
}

#[test]
fn paths_and_uploads_leave_the_disk_to_blocking_threads() {
    let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build().unwrap();
    let f = Fixture::new(&[]);
    let blobs = Blobs::new(f.temp.path().join("uploads"));
    // While the only blocking thread is taken, nothing that needs the disk can get anywhere.
    let (_release, held) = std::sync::mpsc::channel::<()>();
    runtime.spawn_blocking(move || held.recv());
    runtime.block_on(async {
        tokio::select! {
            biased;
            _ = f.workspace.resolve("a") => panic!("resolved"),
            _ = f.workspace.locate("a") => panic!("located"),
            _ = blobs.put_stream(&b"content"[..], 7) => panic!("stored"),
            () = tokio::task::yield_now() => assert!(!blobs.dir().exists()),
        }
    });
}
