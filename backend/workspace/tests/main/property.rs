//! Seeded random work by overlapping commands, file tools and a person. `SEEDS` sets how many seeds are tried.
#![cfg(target_os = "linux")]

use crate::fixture::*;
use braid_shared::FileVersion;
use braid_shared::api::Review;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use tokio::task::JoinSet;

const AGENTS: u32 = 3;
const PERSON: u32 = 0;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(6, |seeds| seeds.parse().unwrap())
}

/// One change to `path` by a real program. `mark` tells it from every other.
fn program(random: &mut Rng, path: &str, mark: u32) -> String {
    match random.u8(..11) {
        0 => format!("rm -f {path}"),
        1 => format!("mkdir -p {path}.d/x; echo {mark} > {path}.d/x/f; rm -rf {path}.e; mv {path}.d {path}.e"),
        2 => format!("touch {path}; chmod {} {path}", ["755", "600", "644"][random.usize(..3)]),
        3 => format!("ln -sfn missing-{mark} {path}.link"),
        4 => format!("touch {path}; sed -i '1i {mark}' {path}"),
        5 => format!("touch {path}; cp {path} {path}.copy"),
        6 => format!("touch {path}; gzip -cn {path} > {path}.gz"),
        7 => format!("perl -e 'open F, q(>), q({path}.tmp); print F {mark}; close F; rename q({path}.tmp), q({path})'"),
        8 => format!("python3 -c 'open(\"{path}\", \"ab\").write(bytes([0, 255]))'"),
        9 => format!("awk 'BEGIN {{ print {mark} >> \"{path}\" }}'"),
        _ => format!("echo {mark} | tee -a {path}"),
    }
}

fn lines() -> String {
    (0..=AGENTS).map(|writer| format!("line of {writer}:\n")).collect()
}

/// Each writer has files that start with its number, and a line of its own in `shared`.
async fn act(f: Fixture, writer: u32, step: u32, mut random: Rng, edits_shared: bool) {
    let (path, line) = (format!("{writer}-{}", random.u8(..3)), format!("line of {writer}:"));
    let mut script = program(&mut random, &path, step);
    let by_tool = writer != PERSON && random.u8(..3) == 0;
    if edits_shared && !by_tool {
        script += &format!("; sed -i 's/{line}/{line} {step}/' shared");
    }
    if writer == PERSON {
        tokio::task::spawn_blocking(move || f.user(&script)).await.unwrap();
    } else if by_tool {
        f.read(writer, &path).await.ok();
        f.write(writer, &path, &format!("written {step}\n")).await.unwrap();
        if edits_shared {
            f.edit(writer, "shared", &line, &format!("{line} {step}")).await.unwrap();
        }
    } else {
        let script = format!("set -e; sleep 0.00{}; {script}; sleep 0.0{}", random.u8(..9), random.u8(..3));
        let finished = f.run(writer, command(&script, random.choice(sandboxes()).unwrap())).await;
        assert_eq!(finished.ending, braid_workspace::Termination::Exited(0), "{script}: {}", finished.output);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_is_its_writers_and_undoing_one_agent_leaves_all_other_work() {
    for seed in seeds() {
        let (f, mut random) = (Fixture::new(&[("shared", &lines()), (".gitignore", "*-0*")]), Rng::with_seed(seed));
        (0..=AGENTS).for_each(|writer| (0..2).for_each(|file| f.put(&format!("{writer}-{file}"), "start\n")));
        let start = f.tree();
        for step in 0..8 {
            // Two programs that each read `shared` and then replace it would lose an edit, with or without Braid.
            let editor = random.u32(..=AGENTS);
            let work = (0..=AGENTS).map(|writer| act(f.clone(), writer, step, random.fork(), writer == editor));
            work.collect::<JoinSet<()>>().join_all().await;
        }
        let (end, listing) = (f.tree(), f.listing());
        for agent in 1..=AGENTS {
            let is_its = |path: &str| path.starts_with(&format!("{agent}-"));
            let sets = f.changes_of(agent);
            let credited: BTreeSet<&str> = sets.iter().flat_map(|files| &files.changes).map(|it| &*it.path).collect();
            assert!(sets.iter().all(|files| files.guessed != Some(true)), "seed {seed}: {sets:?}");
            assert!(credited.iter().all(|path| is_its(path) || *path == "shared"), "seed {seed}: {credited:?}");

            let mut wanted: Tree = end.clone().into_iter().filter(|(path, _)| !is_its(path)).collect();
            wanted.extend(start.clone().into_iter().filter(|(path, _)| is_its(path)));
            let (own, shared) = (format!("line of {agent}:"), f.text("shared"));
            let shared = shared.lines().map(|line| format!("{}\n", if line.starts_with(&own) { &own } else { line }));
            wanted.get_mut("shared").unwrap().0 = shared.collect::<String>().into();

            let undo = f.undo(agent).await;
            assert_eq!((&undo.conflicts, f.tree()), (&vec![], wanted), "seed {seed}, agent {agent}");
            f.redo(&undo).await;
            assert_eq!(f.listing(), listing, "seed {seed}, agent {agent}");
        }
    }
}

/// Everyone at the same few paths, where files, links and folders trade places and many commands fail.
fn scramble(random: &mut Rng) -> String {
    const PATHS: [&str; 6] = ["a", "b", "d/e", "d/f", "d/g/h", "i/j"];
    let (path, other, number) = (PATHS[random.usize(..6)], PATHS[random.usize(..6)], random.u16(..));
    match random.u8(..9) {
        0 => format!("rm -rf {}", [path, "d", "i"][random.usize(..3)]),
        1 => format!("mv {path} {other}"),
        2 => format!("[ -f {path} ] && chmod {} {path}", ["755", "600", "644"][random.usize(..3)]),
        3 => format!("ln -sfn missing-{number} {path}"),
        4 => format!("printf '\\0\\377{number}' > {path}"),
        5 => "mv d t; mv i d; mv t i".into(),
        6 => format!("rm -f {path}; mkdir -p {path}; echo {number} > {path}/inner"),
        _ => format!("mkdir -p $(dirname {path}); echo {number} >> {path}"),
    }
}

#[tokio::test]
async fn history_equals_the_disk_and_all_of_it_can_be_taken_back() {
    for seed in seeds() {
        let (f, mut random) =
            (Fixture::new(&[("a", "1"), ("d/e", "2"), ("d/g/h", "3"), ("i/j", "4")]), Rng::with_seed(seed));
        let (mut files, listing): (BTreeMap<_, _>, _) = (f.tree(), f.listing());
        for _ in 0..8 {
            let script = (0..4).map(|_| scramble(&mut random)).collect::<Vec<_>>().join("; ");
            let known = f.log.lock().len();
            f.run(1, command(&script, random.choice(sandboxes()).unwrap())).await;
            let file = |version: &FileVersion| (f.content(version), version.mode, version.link);
            for change in f.log.lock()[known..].iter().flat_map(|files| &files.changes) {
                assert_eq!(files.remove(&*change.path), change.before.as_ref().map(file), "{script}: {}", change.path);
                files.extend(change.after.as_ref().map(|after| (change.path.to_string(), file(after))));
            }
            assert_eq!(files, f.tree(), "seed {seed}: {script}");
        }
        let plan = f.revert_some(&f.changes_of(1), &Review::default()).await;
        assert_eq!((plan.conflicts, plan.uncertain, f.listing()), (vec![], vec![], listing), "seed {seed}");
    }
}
