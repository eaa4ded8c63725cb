//! The meter, the slider's marks and the timeline's bars, as SVG text.
//!
//! They are redrawn many times a second, and one string costs far less than a view for each shape.

use super::Status;
use super::timeline::{Lane, SCALE};
use braid_shared::CallId;
use std::collections::HashSet;

/// With more steps than this, only those that failed have a dot.
const MAX_DOTS: usize = 40;

/// The order of the meter's parts, from what has ended to what has not begun.
const METER_ORDER: [Status; Status::ALL.len()] = [
    Status::Done,
    Status::Cancelled,
    Status::Denied,
    Status::Unmerged,
    Status::Failed,
    Status::Waiting,
    Status::Running,
    Status::Paused,
    Status::Queued,
];

/// A position in parts of [`SCALE`], as a length in SVG.
fn percent(position: u64) -> String {
    let tenths = position * 1000 / SCALE;
    format!("{}.{}%", tenths / 10, tenths % 10)
}

fn svg(shapes: &str) -> String {
    format!(r#"<svg aria-hidden="true">{shapes}</svg>"#)
}

/// One bar, divided among some sub-agents by status.
pub fn meter(tasks: &[(CallId, Status)]) -> String {
    shares(&METER_ORDER.map(|status| (status, tasks.iter().filter(|(_, own)| *own == status).count())))
}

/// One bar, with a part for each of these counts.
pub fn shares(counts: &[(Status, usize)]) -> String {
    let mut parts = String::new();
    let mut x = 0;
    for (status, width) in counts {
        parts += &format!(r#"<rect class="{}" x="{x}" width="{width}" height="1"/>"#, status.name());
        x += width;
    }
    format!(r#"<svg viewBox="0 0 {x} 1" preserveAspectRatio="none" aria-hidden="true">{parts}</svg>"#)
}

/// The track of a slider at `current` of `steps`, counted from 1, with a cross on the steps that `failed`, from 0.
pub fn slider_marks(current: usize, steps: usize, failed: &[usize]) -> String {
    let position = |step: usize| step as u64 * SCALE / steps.saturating_sub(1).max(1) as u64;
    let dot = |class: &str, x| format!(r#"<circle class="{class}" cx="{}" cy="50%" r="4"/>"#, percent(x));
    let line = |class: &str, x| format!(r#"<line class="{class}" x2="{}" y1="50%" y2="50%"/>"#, percent(x));

    let mut shapes = line("ahead", SCALE) + &line("behind", position(current.saturating_sub(1)));
    if steps <= MAX_DOTS {
        for step in 0..steps {
            shapes += &dot(if step < current { "behind" } else { "ahead" }, position(step));
        }
    }
    // One cross for each hundredth of the track is all that can be told apart.
    let mut crossed = HashSet::new();
    for x in failed.iter().map(|step| position(*step)) {
        if crossed.insert(x * 100 / SCALE) {
            shapes += &format!(r#"<text class="failed" x="{}" y="4">×</text>"#, percent(x));
            shapes += &dot("failed", x);
        }
    }
    svg(&shapes)
}

/// A lane's bars when the whole width stands for `length`, underlined if it is on the critical path.
pub fn lane_bars(lane: &Lane, length: u64, is_critical: bool) -> String {
    let mut shapes = String::new();
    for bar in lane.bars(length) {
        let (class, step) = (bar.activity.name(), bar.step);
        let (x, width) = (percent(bar.start), percent(bar.end - bar.start));
        // A tooltip doubles a bar's cost, and a very thin bar is too narrow to rest a pointer on.
        let is_wide = bar.end - bar.start >= SCALE / 50;
        let title = if is_wide { format!("<title>{}</title>", bar.activity.label()) } else { String::new() };
        shapes += &format!(r#"<rect class="{class}" x="{x}" width="{width}" data-step="{step}">{title}</rect>"#);
        if is_critical {
            shapes += &format!(r#"<rect class="path" x="{x}" width="{width}" y="1" height="2"/>"#);
        }
    }
    svg(&shapes)
}

/// A line through all lanes, at a position in parts of [`SCALE`].
pub fn cursor(position: u64) -> String {
    let x = percent(position);
    svg(&format!(r#"<line x1="{x}" x2="{x}" y2="100%"/>"#))
}
