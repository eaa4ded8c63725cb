//! Holding a sandboxed command's writes to protected paths until they are allowed, and then making them for it.

use super::attempt::Attempt;
use super::draft::Draft;
use super::git::{GitRuns, is_git};
use super::recorder::Recorder;
use super::seccomp::Answer;
use super::stand_in;
use super::view::View;
use crate::local::command::{Act, Questions, Ruling, WriteRules};
use crate::local::git::{Control, is_harmless_change};
use crate::local::paths::relative;
use crate::names::to_text;
use crate::store::absent_as_none;
use crate::{Note, Question, diff};
use braid_shared::Text;
use libc::{O_RDWR, O_WRONLY, RENAME_EXCHANGE};
use rustix::io::Errno;
use std::io;
use std::path::Path;
use std::sync::Arc;

pub(super) struct Gate {
    rules: WriteRules,
    questions: Arc<Questions>,
    drafts: Vec<Draft>,
}

/// What is to become of an attempt.
enum Decision {
    /// The kernel carries it out.
    LetThrough,
    /// Braid carries it out, since a mount is in the way.
    StandIn,
    /// The command writes to a [`Draft`].
    Draft(Control),
    /// A rename becomes a write of this content, which has been judged.
    Overwrite(Vec<u8>),
    /// It fails as it would between two disks, and programs then copy.
    CrossesDisks,
    /// It fails, and the agent is told this.
    Refuse(Note),
}

impl Gate {
    pub fn new(rules: WriteRules, questions: Arc<Questions>) -> Self {
        Self { rules, questions, drafts: Vec::new() }
    }

    /// Decides on an attempt, which may take as long as the user does. `is_waiting` says whether its call still does.
    pub fn pass(
        &mut self,
        attempt: &Attempt,
        view: &View,
        recorder: &mut Recorder,
        git: &mut GitRuns,
        is_waiting: impl Fn() -> bool,
    ) -> io::Result<Answer> {
        self.judge_drafts(recorder, git, |draft| !draft.is_judged);
        let target = attempt.target();
        if let Some(folder) = self.rules.outer_git_folder(target) {
            recorder.note_change_in_repository(folder, target);
        }
        let is_for_git = git.turn_to(attempt, view, recorder);
        let decision = match self.decide(attempt, view, recorder, git)? {
            refusal @ Decision::Refuse(_) => refusal,
            Decision::LetThrough if !is_for_git => Decision::LetThrough,
            // Its caller may have been killed during a question.
            ref held if !matches!(held, Decision::LetThrough) && !is_waiting() => return Ok(Answer::GoOn),
            _ if git.was_written_in_a_wait(target) && is_git(&view.program()) => {
                Decision::Refuse(Note::ChangedMeanwhile(self.name_of(target)))
            }
            decision => {
                git.keep_files(attempt, matches!(decision, Decision::Overwrite(_)));
                decision
            }
        };
        let answer = self.carry_out(decision, attempt, view, recorder, git);
        git.keep_steps(recorder);
        answer
    }

    /// What the agent is told once the command has ended.
    pub fn finish(mut self, recorder: &mut Recorder, git: &mut GitRuns) -> Option<Note> {
        self.judge_drafts(recorder, git, |_| true);
        self.rules.finish()
    }

    fn decide(
        &mut self,
        attempt: &Attempt,
        view: &View,
        recorder: &mut Recorder,
        git: &mut GitRuns,
    ) -> io::Result<Decision> {
        let acts = acts_of(attempt, view);
        let mut rulings: Vec<Ruling> =
            acts.iter().map(|(it, act)| self.rules.rule(it, *act, recorder.scopes())).collect();
        rulings.extend(recorder.unguarded_repository_in(attempt).map(Ruling::Ask));
        if let Attempt::Rename { from, to, .. } = attempt {
            self.rules.note_rename(from, to);
        }
        if rulings.iter().all(|ruling| *ruling == Ruling::Free) || attempt.changes_nothing() {
            return Ok(Decision::LetThrough);
        }
        let is_from_elsewhere = |path: &Path| !self.rules.is_in_project(path);
        match attempt {
            _ if rulings.contains(&Ruling::Never) => return Ok(self.refusal(attempt.target())),
            // The other name would be a way past the wall.
            Attempt::HardLink { .. } => return Ok(Decision::CrossesDisks),
            // What the command sees there is not what Braid does.
            Attempt::Rename { from, to, .. } if is_from_elsewhere(from) || is_from_elsewhere(to) => {
                return Ok(Decision::CrossesDisks);
            }
            Attempt::Open { path, flags, .. } if flags & (O_WRONLY | O_RDWR) == 0 => return Ok(self.refusal(path)),
            _ => {}
        }
        for ruling in &rulings {
            if let Ruling::Ask(protected) = ruling
                && !self.ask(protected, None, git)
            {
                return Ok(self.refusal(protected));
            }
        }
        let by_content = rulings.iter().find_map(|it| if let Ruling::ByContent(it) = it { Some(*it) } else { None });
        Ok(match (attempt, by_content) {
            (Attempt::Open { .. }, Some(control)) => Decision::Draft(control),
            (Attempt::Rename { from, to, .. }, Some(control)) => {
                let content = stand_in::read(from)?;
                let is_allowed = self.is_allowed(to, control, &content, recorder, git)?;
                if is_allowed { Decision::Overwrite(content) } else { self.refusal(to) }
            }
            _ => Decision::StandIn,
        })
    }

    fn carry_out(
        &mut self,
        decision: Decision,
        attempt: &Attempt,
        view: &View,
        recorder: &mut Recorder,
        git: &mut GitRuns,
    ) -> io::Result<Answer> {
        match (decision, attempt) {
            (Decision::LetThrough, _) => recorder.record(attempt, view).map(|()| Answer::GoOn),
            (Decision::CrossesDisks, _) => Err(Errno::XDEV.into()),
            (Decision::Refuse(note), _) => {
                self.questions.note(note);
                // A hook can see its write fail and act on that, but git would carry on.
                if is_git(&view.program()) {
                    git.abort(recorder);
                }
                Err(Errno::ROFS.into())
            }
            (Decision::Draft(control), Attempt::Open { path, flags, .. }) => {
                let (draft, answer) = Draft::open(path, *flags, control, recorder)?;
                self.drafts.push(draft);
                Ok(answer)
            }
            (Decision::Overwrite(content), Attempt::Rename { from, to, .. }) => {
                recorder.record(attempt, view)?;
                git.keep_steps(recorder);
                stand_in::overwrite(to, &content)?;
                stand_in::perform(&Attempt::Remove { path: from.clone(), is_folder: false })
            }
            _ => {
                if self.rules.outer_git_folder(attempt.target()).is_none() {
                    recorder.note_change_outside(attempt.target());
                }
                recorder.record(attempt, view)?;
                git.keep_steps(recorder);
                stand_in::perform(attempt)
            }
        }
    }

    fn ask(&mut self, protected: &Path, diff: Option<String>, git: &mut GitRuns) -> bool {
        let question = Question::Write { path: self.name_of(protected), diff: diff.map(Into::into) };
        let is_allowed = git.pause_for(|| self.questions.ask_blocking(question));
        if is_allowed {
            self.rules.allow(protected);
        }
        is_allowed
    }

    fn refusal(&self, protected: &Path) -> Decision {
        Decision::Refuse(Note::Refused(self.name_of(protected)))
    }

    fn name_of(&self, path: &Path) -> Text {
        to_text(relative(path, self.rules.root()))
    }

    /// Whether a file of git's may have this content: because it is harmless, or because the user says so.
    fn is_allowed(
        &mut self,
        path: &Path,
        control: Control,
        new: &[u8],
        recorder: &mut Recorder,
        git: &mut GitRuns,
    ) -> io::Result<bool> {
        let old = absent_as_none(stand_in::read(path))?.unwrap_or_default();
        let is_harmless = old == new
            || match control {
                Control::Config => is_harmless_change(&old, new, path.parent().unwrap_or(path), self.rules.root()),
                Control::Pointer => self.rules.is_harmless_pointer(path, new, recorder.scopes()),
                Control::Hooks => false,
            };
        let name = self.name_of(path);
        Ok(is_harmless || self.ask(path, Some(format!("--- {name}\n+++ {name}\n{}", diff(&old, new).unified)), git))
    }

    fn judge_drafts(&mut self, recorder: &mut Recorder, git: &mut GitRuns, is_due: impl Fn(&Draft) -> bool) {
        let mut drafts = std::mem::take(&mut self.drafts);
        for draft in drafts.iter_mut().filter(|draft| is_due(draft)) {
            if !self.judge(draft, recorder, git).unwrap_or(false) {
                self.questions.note(Note::Refused(self.name_of(&draft.path)));
                draft.discard(recorder);
            }
            // These writes are not those of the call that is paused.
            recorder.let_through();
        }
        self.drafts = drafts;
    }

    /// Writes what is new in a draft to its file, and says whether that was allowed.
    fn judge(&mut self, draft: &mut Draft, recorder: &mut Recorder, git: &mut GitRuns) -> io::Result<bool> {
        let Some(content) = draft.take_news()? else { return Ok(true) };
        let is_allowed = self.is_allowed(&draft.path, draft.control, &content, recorder, git)?;
        if is_allowed {
            recorder.overwrite(&draft.path, &content)?;
        }
        Ok(is_allowed)
    }
}

/// What an attempt does at each of its paths.
fn acts_of<'a>(attempt: &'a Attempt, view: &View) -> Vec<(&'a Path, Act)> {
    let placing = |source: &Path| if view.is_file(source) { Act::PlaceFile } else { Act::PlaceTree };
    match attempt {
        Attempt::Open { path, .. } => vec![(path, Act::Write)],
        Attempt::Remove { path, .. } => vec![(path, Act::Remove)],
        Attempt::MakeFolder { path, .. } => vec![(path, Act::MakeFolder)],
        Attempt::SetMode { path, .. } => vec![(path, Act::SetMode)],
        // `git init` makes this link, and removes it again, to learn whether the file system has links.
        Attempt::SymbolicLink { path, target } if target == Path::new("testing") && is_gits_probe(path) => {
            vec![(path, Act::PlaceFile)]
        }
        Attempt::SymbolicLink { path, .. } => vec![(path, Act::PlaceTree)],
        // A second name is a way to write to the first.
        Attempt::HardLink { from, to } => vec![(from, Act::Write), (to, placing(from))],
        Attempt::Rename { from, to, flags } if flags & RENAME_EXCHANGE != 0 => {
            vec![(from, Act::Move), (to, Act::Move), (from, Act::PlaceTree), (to, Act::PlaceTree)]
        }
        Attempt::Rename { from, to, .. } => vec![(from, Act::Move), (to, placing(from))],
    }
}

fn is_gits_probe(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b't', random @ ..] if random.len() == 6))
}
