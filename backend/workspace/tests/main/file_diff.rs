//! The diff of some chosen steps, and reverting it.

use braid_shared::api::RowKind;
use braid_shared::{CallId, FileChange, FileVersion};
use braid_workspace::Blobs;
use braid_workspace::changes::{FileDiff, FileHistory, Maker};

/// A file, and who made each of its versions. Agents have numbers, which stand for their steps too.
struct Story {
    blobs: Blobs,
    latest: FileVersion,
    changes: Vec<(FileChange, Maker)>,
    _folder: tempfile::TempDir,
}

fn version(blobs: &Blobs, bytes: &[u8]) -> FileVersion {
    FileVersion { hash: Some(blobs.keep(bytes).unwrap()), size: bytes.len() as u64, mode: 0o644, link: false }
}

impl Story {
    fn new(text: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs::new(folder.path());
        Self { latest: version(&blobs, text.as_ref()), blobs, changes: Vec::new(), _folder: folder }
    }

    fn push(&mut self, after: FileVersion, maker: Maker) {
        let before = Some(std::mem::replace(&mut self.latest, after.clone()));
        self.changes.push((FileChange { path: "f".into(), before, after: Some(after) }, maker));
    }

    fn write(&mut self, agent: u32, text: impl AsRef<[u8]>) {
        self.push(
            version(&self.blobs, text.as_ref()),
            Maker::Agent { call: CallId(agent), guessed: false, chosen: false },
        );
    }

    fn diff(&self, agents: &[u32]) -> Option<FileDiff> {
        let changes = self.changes.iter().zip(1..).map(|((change, maker), seq)| match *maker {
            Maker::Agent { call, guessed, .. } => {
                (seq, change, Maker::Agent { call, guessed, chosen: agents.contains(&call.0) })
            }
            _ => (seq, change, maker.clone()),
        });
        Some(FileDiff::new(FileHistory::new("f".into(), changes)?, &self.blobs))
    }

    /// The changed lines, each as its sign, its text and its agent.
    fn shown(&self, agents: &[u32]) -> Vec<String> {
        let rows = self.diff(agents).map(|diff| diff.rows(0, usize::MAX)).unwrap_or_default();
        let changed = rows.iter().filter(|row| matches!(row.kind, RowKind::Added | RowKind::Removed));
        let sign = |kind| if kind == RowKind::Added { '+' } else { '-' };
        changed.map(|row| format!("{}{} {}", sign(row.kind), row.text, row.tool_call_id.unwrap().0)).collect()
    }

    fn revert(&mut self, agents: &[u32], hunk: Option<usize>) -> Result<(), String> {
        let diff = self.diff(agents).unwrap();
        let hunk = hunk.map(|at| diff.rows(0, usize::MAX).into_iter().filter_map(|row| row.hunk).nth(at).unwrap());
        let mut reversal = diff.reversal(hunk.as_deref(), &self.blobs).map_err(|error| error.to_string())?;
        self.push(reversal.changes.remove(0).before.unwrap(), Maker::Revert(reversal.records));
        Ok(())
    }

    fn bytes(&self) -> Vec<u8> {
        self.blobs.get(self.latest.hash.as_ref().unwrap()).unwrap()
    }
}

#[test]
fn an_agents_diff_has_only_its_own_lines_and_reverting_it_keeps_the_others() {
    let mut story = Story::new("a\nb\nc\nd\n");
    story.write(1, "A\nb\nc\nd\n");
    story.write(2, "A\nB\nc\nd\n");
    story.push(version(&story.blobs, b"A\nB\nmine\nc\nd\n"), Maker::Outside);
    story.write(1, "A\nB\nmine\nc\n");
    assert_eq!(story.shown(&[1]), ["-a 1", "+A 1", "-d 1"]);
    assert_eq!(story.shown(&[2]), ["-b 2", "+B 2"]);
    assert_eq!(story.shown(&[1, 2]), ["-a 1", "-b 2", "+A 1", "+B 2", "-d 1"]);

    story.revert(&[1], Some(1)).unwrap();
    assert_eq!(story.shown(&[1]), ["-a 1", "+A 1"]);
    story.revert(&[1], None).unwrap();
    assert_eq!(story.bytes(), b"a\nB\nmine\nc\nd\n");
    assert_eq!((story.shown(&[1]), story.shown(&[2])), (vec![], vec!["-b 2".into(), "+B 2".into()]));
}

#[test]
fn a_line_that_was_replaced_many_times_keeps_its_author_when_an_undo_brings_it_back() {
    let mut story = Story::new("a\nb\n");
    for agent in 1..=4 {
        story.write(agent, format!("a{agent}\nb\n"));
    }
    assert_eq!(story.shown(&[1, 2, 3, 4]), ["-a 1", "+a4 4"]);
    assert_eq!(story.shown(&[2, 3]), ["-a1 2", "+a3 3"]);

    story.push(version(&story.blobs, b"a4\nb\nmine\n"), Maker::Outside);
    story.push(version(&story.blobs, b"a3\nb\nmine\n"), Maker::Revert(vec![4]));
    assert_eq!(story.shown(&[1, 2, 3, 4]), ["-a 1", "+a3 3"]);
}

#[test]
fn a_line_that_someone_has_replaced_or_run_on_from_cannot_be_reverted() {
    for (first, second) in [("A\n", "B\n"), ("a\nb\n", "a\nb\nc\n")] {
        let mut story = Story::new("a");
        story.write(1, first);
        story.write(2, second);
        assert_eq!(story.revert(&[1], None).unwrap_err(), "Someone else has since changed the same lines.");
    }
}

#[test]
fn a_revert_keeps_line_endings_and_encodings() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let gbk = |text: &str| encoding_rs::GBK.encode(&text[3..]).0.into_owned();
    for encode in [&utf16 as &dyn Fn(&str) -> Vec<u8>, &gbk] {
        let mut story = Story::new(encode("\u{feff}城市,人口\r\n北京,很多\r\n广州,很多\r\n"));
        story.write(1, encode("\u{feff}城市,人口\r\n上海,很多\r\n广州,很多\r\n深圳,很多\r\n"));
        assert_eq!(story.shown(&[1]), ["-北京,很多 1", "+上海,很多 1", "+深圳,很多 1"]);
        story.revert(&[1], Some(0)).unwrap();
        assert_eq!(story.bytes(), encode("\u{feff}城市,人口\r\n北京,很多\r\n广州,很多\r\n深圳,很多\r\n"));
    }
}

/// Few different lines, so that diffs often have a choice of which ones changed.
fn edited(random: &mut fastrand::Rng, text: &[u8]) -> Vec<u8> {
    let mut lines: Vec<u8> = text.iter().copied().step_by(2).collect();
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=lines.len());
        let end = lines.len().min(start + random.usize(..3));
        lines.splice(start..end, (0..random.usize(..4)).map(|_| random.u8(b'a'..b'g')));
    }
    lines.into_iter().flat_map(|line| [line, b'\n']).collect()
}

#[test]
fn reverting_a_later_agents_hunks_in_any_order_gives_the_file_as_it_found_it() {
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut story = Story::new("a\nb\nc\nd\ne\nf\n".repeat(3));
        story.write(1, edited(random, &story.bytes()));
        let found = story.bytes();
        for _ in 0..3 {
            story.write(2, edited(random, &story.bytes()));
        }
        for _ in 0..100 {
            let hunks = story
                .diff(&[2])
                .map_or(0, |diff| diff.rows(0, usize::MAX).iter().filter(|row| row.hunk.is_some()).count());
            if hunks > 0 {
                story.revert(&[2], Some(random.usize(..hunks))).unwrap();
            }
        }
        assert_eq!(String::from_utf8(story.bytes()), String::from_utf8(found), "seed {seed}");
    }
}
