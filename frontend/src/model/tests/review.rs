//! Ticking the files of a preview.

use crate::model::review::{Preview, Tally, Ticks};
use braid_shared::api::{Conflict, Review, UndoPlan};
use braid_shared::{FileChange, Hash};

fn change(path: &str) -> FileChange {
    FileChange { path: path.into(), before: None, after: None }
}

fn preview() -> Preview {
    Preview::new(UndoPlan {
        plan_id: Some(Hash::from(1)),
        changes: vec![change("plain"), change("other")],
        conflicts: vec![Conflict { path: "clash".into(), reason: "Edited".into(), detail: "".into() }],
        uncertain: vec!["guess".into(), "clashing guess".into()],
        optional: vec![change("guess")],
        ..UndoPlan::default()
    })
}

#[test]
fn guesses_start_unticked_and_a_conflict_blocks_until_it_is_left_out() {
    let (preview, mut ticks) = (preview(), Ticks::default());
    assert_eq!(preview.tally(&ticks), Tally { changing: 2, blocking: 1, left_out: 2 });
    for (query, ticked) in [("clash", false), ("GUESS", true), ("other", false)] {
        preview.matching(query).into_iter().for_each(|index| ticks.set(&preview.files[index], ticked));
    }
    assert_eq!(preview.tally(&ticks), Tally { changing: 2, blocking: 0, left_out: 3 });
    let (include, exclude) = (vec!["guess".into()], vec!["clash".into(), "other".into()]);
    assert_eq!(preview.review(&ticks), Review { include, exclude, plan_id: Some(Hash::from(1)) });
}

#[test]
fn a_new_preview_keeps_what_was_left_out_and_ticks_no_new_guess() {
    let (first, mut ticks) = (preview(), Ticks::default());
    first.files.iter().for_each(|file| ticks.set(file, &*file.path != "other"));
    let second = Preview::new(UndoPlan {
        changes: vec![change("other")],
        uncertain: vec!["plain".into()],
        optional: vec![change("plain")],
        ..UndoPlan::default()
    });
    assert_eq!(second.review(&ticks), Review { exclude: vec!["other".into()], ..Review::default() });
    assert!(!second.has_effect(&ticks));
}
