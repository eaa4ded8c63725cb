//! Random parallel edits and commands: history equals the disk, and undo then redo restores every byte and mode.

use crate::fixture::*;
use braid_shared::FileVersion;
use fastrand::Rng;
use tokio::task::JoinSet;

const PATHS: [&str; 7] = ["a", "b", "c", "d/e", "d/f", "d/g/h", "i/j"];
const AGENTS: u32 = 3;

fn lines(random: &mut Rng) -> String {
    (0..8).map(|line| format!("line {line};{}\n", random.u8(..2))).collect()
}

fn script(random: &mut Rng) -> String {
    let (path, other, number) = (PATHS[random.usize(..7)], PATHS[random.usize(..7)], random.u16(..));
    match random.u8(..9) {
        0 => format!("rm -rf {}", [path, "d", "i"][random.usize(..3)]),
        1 => format!("mv {path} {other}"),
        2 => format!("chmod {} {path}", ["755", "600", "644"][random.usize(..3)]),
        3 => format!("ln -sfn missing-{number} {path}"),
        4 => format!("printf '\\0\\377{number}' > {path}"),
        5 => "mv d t; mv i d; mv t i".into(),
        6 => format!("rm -f {path}; mkdir -p {path}; echo {number} > {path}/inner"),
        _ => format!("mkdir -p $(dirname {path}); echo {number} >> {path}"),
    }
}

/// Refusals and failures are as much part of the test as successes.
async fn act(f: Fixture, agent: u32, mut random: Rng) {
    let (path, line) = (PATHS[random.usize(..7)], format!("line {};", random.u8(..8)));
    match random.u8(..5) {
        0 => _ = (f.read(agent, path).await, f.write(agent, path, &lines(&mut random)).await),
        1 | 2 => _ = f.edit(agent, path, &line, &format!("{line}{agent}")).await,
        _ => _ = f.run(agent, command(&script(&mut random), random.choice(sandboxes()).unwrap())).await,
    }
}

/// The files according to history, each of whose changes must start where the last one ended.
fn replay(f: &Fixture, start: &Tree) -> Tree {
    let file = |version: &FileVersion| {
        assert_eq!(f.content(version).len() as u64, version.size);
        (f.content(version), version.mode, version.link)
    };
    let mut files = start.clone();
    for change in f.log.lock().iter().flat_map(|files| &files.changes) {
        assert_eq!(files.remove(&*change.path), change.before.as_ref().map(file), "{}", change.path);
        files.extend(change.after.as_ref().map(|after| (change.path.to_string(), file(after))));
    }
    files
}

#[tokio::test(flavor = "multi_thread")]
async fn history_equals_the_disk_and_undo_is_reversible() {
    let mut undone = 0;
    for seed in 0..std::env::var("SEEDS").map_or(10, |seeds| seeds.parse().unwrap()) {
        let (f, mut random) = (Fixture::new(&[]), Rng::with_seed(seed));
        PATHS.iter().for_each(|path| f.put(path, lines(&mut random)));
        let start = f.tree();
        f.sh(9, "true").await;
        for step in 0..8 {
            if random.u8(..4) == 0 {
                f.user(&format!("set +e; {}; true", script(&mut random)));
                f.sh(9, "true").await;
            }
            (1..=AGENTS).map(|agent| act(f.clone(), agent, random.fork())).collect::<JoinSet<()>>().join_all().await;
            let now = f.tree();
            assert_eq!(replay(&f, &start), now, "seed {seed}, step {step}");

            let undo = f.revert(f.changes_of(random.u32(1..=AGENTS))).await;
            assert_eq!(replay(&f, &start), f.tree(), "seed {seed}, undo {step}");
            if undo.conflicts.is_empty() {
                undone += undo.changes.len();
                assert_eq!(f.revert(vec![undo.changes]).await.conflicts, []);
            }
            assert_eq!(f.tree(), now, "seed {seed}, redo {step}");
        }
        let everything = f.log.lock().iter().map(|files| files.changes.clone()).collect();
        assert_eq!((f.revert(everything).await.conflicts, f.tree()), (vec![], start), "seed {seed}");
    }
    assert!(undone > 10, "only {undone} files were undone");
}
