//! The git commands that are running in one command, each with the journal of what it has changed.

use super::files::Change;
use super::journal::{Entry, Finish, Journal, Step};
use super::last_hook::LastHook;
use super::processes::{KillNotice, Process, ancestors, is_git};
use super::take_back::{let_stand, take_back};
use crate::Note;
use crate::changes::Version;
use crate::local::command::Questions;
use crate::local::disk::Stamp;
use crate::local::git::Repository;
use crate::local::pending::NotedClaim;
use crate::local::tracker::Tracker;
use crate::local::watch::attempt::{Attempt, program_looked_for};
use crate::local::watch::recorder::Recorder;
use crate::local::watch::view::View;
use crate::names::{to_path, to_text};
use braid_shared::CallId;
use cap_std::fs::Metadata;
use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// How far the times of files can be behind the clock.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// A question that has been answered before takes less than this.
const SHORTEST_WAIT: Duration = Duration::from_millis(2);

pub(in crate::local::watch) struct GitRuns {
    tracker: Arc<Tracker>,
    call: CallId,
    repository: Option<Repository>,
    questions: Arc<Questions>,
    kill_notice: Arc<KillNotice>,
    /// In the order in which they began.
    runs: Vec<GitRun>,
    /// Which of them the paused call belongs to.
    current: Option<usize>,
}

/// One git command, with all that it starts: further ones, and its hooks.
struct GitRun {
    outermost: Arc<Process>,
    /// The process of each thread that has written.
    writers: HashMap<u32, Process>,
    journal: Journal,
    /// Git's own processes, once they have reached their last hook. What they start from then on is no part of the run.
    finished: Vec<u32>,
}

impl GitRuns {
    pub fn new(
        tracker: Arc<Tracker>,
        call: CallId,
        repository: Option<Repository>,
        questions: Arc<Questions>,
        kill_notice: Arc<KillNotice>,
    ) -> Self {
        Self { tracker, call, repository, questions, kill_notice, runs: Vec::new(), current: None }
    }

    /// Finds the run that a paused call belongs to, and says whether there is one. The methods that follow are about
    /// that run, and do nothing without one.
    pub fn turn_to(&mut self, attempt: &Attempt, view: &View, recorder: &mut Recorder) -> bool {
        let could_matter = self.is_in_project(attempt.target()) && !recorder.is_rebuildable(attempt.target());
        self.current = could_matter.then(|| self.run_of(view)).flatten();
        self.current.is_some()
    }

    /// Notes that a run has finished, if a paused call is its look for the hook that it ends with.
    pub fn notice_last_hook(&mut self, call: &libc::seccomp_data, view: &View) {
        if self.runs.is_empty() {
            return;
        }
        let Some(program) = program_looked_for(call, view).filter(|path| LastHook::could_be(path)) else { return };
        let Some(run) = self.run_of(view).map(|run| &mut self.runs[run]) else { return };
        let mut gits = ancestors(view.thread);
        let Some(outermost) = gits.iter().position(|git| git.id == run.outermost.id) else { return };
        gits.truncate(outermost + 1);
        let Some(folder) = run.journal.git_folder() else { return };
        let Some(hook) = LastHook::of(&program, &gits, folder) else { return };
        // With reftable, no file shows that a merge has put work aside.
        if hook.name == "post-merge" && run.journal.has_stashed() {
            return;
        }
        let leftovers = hook.leftovers.iter().map(|name| to_text(&folder.join(name))).collect();
        run.journal.add(Entry::Finished(Finish { hook: hook.name.into(), leftovers }));
        run.finished = gits.iter().map(|git| git.id).collect();
        run.writers.retain(|thread, _| run.finished.contains(thread));
    }

    /// Whether someone else wrote a file of the tree while git waited. Git looked for local changes before that.
    pub fn was_written_in_a_wait(&self, path: &Path) -> bool {
        let Some(journal) = self.current.map(|run| &self.runs[run].journal) else { return false };
        let stamp = || Stamp::of(&Metadata::from_just_metadata(path.symlink_metadata().ok()?));
        !journal.waits.is_empty()
            && !self.is_in_git_folder(path)
            && stamp().is_some_and(|stamp| journal.was_waiting_at(stamp.changed_at()))
    }

    /// Keeps what an attempt changes outside history. With `in_place`, a rename is made as a write to its target.
    pub fn keep_files(&mut self, attempt: &Attempt, in_place: bool) {
        let Some(run) = self.current else { return };
        let (change, source) = match attempt {
            Attempt::Remove { .. } => (Change::Remove, None),
            Attempt::MakeFolder { .. } => (Change::MakeFolder, None),
            Attempt::Open { flags, .. } if flags & (libc::O_APPEND | libc::O_TRUNC) == libc::O_APPEND => {
                (Change::Append, None)
            }
            Attempt::Rename { from, .. } if in_place => (Change::Write, Some(from)),
            Attempt::Rename { from, .. } => (Change::ReplaceWith(from), Some(from)),
            _ => (Change::Write, None),
        };
        for (path, change) in
            source.map(|from| (&**from, Change::MoveAway)).into_iter().chain([(attempt.target(), change)])
        {
            let is_in_git_folder = self.is_in_git_folder(path);
            let is_outside = || !path.starts_with(&self.tracker.layout.root) && self.is_in_project(path);
            if (is_in_git_folder || is_outside()) && !attempt.changes_nothing() {
                self.runs[run].journal.keep_file(path, change, is_in_git_folder);
            }
        }
    }

    /// Writes down what the paused call has turned to in history.
    pub fn keep_steps(&mut self, recorder: &mut Recorder) {
        let Some(run) = self.current else { return };
        for (path, was) in recorder.touched() {
            if self.runs[run].journal.is_first_turn_to(&path, &was) {
                let is_in_git_folder = self.is_in_git_folder(&self.tracker.layout.root.join(&path));
                self.runs[run].journal.add(Entry::Step(Step { path: to_text(&path), was, is_in_git_folder }));
            }
        }
    }

    /// Kills the run, and takes it back.
    pub fn abort(&mut self, recorder: &mut Recorder) {
        if let Some(mut run) = self.current.take().map(|run| self.runs.remove(run)) {
            run.journal.add(Entry::Paused);
            self.take_back(run, recorder);
        }
    }

    /// Waits for something, during which no write is let through.
    pub fn pause_for<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        self.runs.iter_mut().for_each(|run| run.journal.add(Entry::Paused));
        let start = SystemTime::now();
        let (outcome, end) = (wait(), SystemTime::now());
        if start + SHORTEST_WAIT < end && self.any_is_running() {
            self.runs.iter_mut().for_each(|run| run.journal.add(Entry::Waited(start..end)));
            // Git's next write must not bear a time within the wait.
            std::thread::sleep(CLOCK_TICK);
        }
        outcome
    }

    pub fn any_is_running(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Descriptors of which one becomes readable when it is time for [`GitRuns::forget_ended`].
    pub fn ends(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.runs.iter().filter_map(|run| run.outermost.own_end())
    }

    /// Drops the journals of the runs that are over, so that a crash from now on leaves their work standing.
    pub fn forget_ended(&mut self, recorder: &mut Recorder) {
        self.current = None;
        let ended: Vec<GitRun> = self.runs.extract_if(.., |run| run.outermost.has_ended_by_itself()).collect();
        for run in ended {
            // Something in the command has killed it.
            if run.journal.is_in_mid_checkout() {
                self.take_back(run, recorder);
            } else {
                run.journal.discard();
            }
        }
    }

    /// Takes back the runs that were killed with the command, once that has ended.
    pub fn finish(mut self, recorder: &mut Recorder) {
        self.forget_ended(recorder);
        while let Some(run) = self.runs.pop() {
            if run.journal.has_begun_on_a_tree() {
                self.take_back(run, recorder);
            } else {
                run.journal.release_locks();
                run.journal.discard();
            }
        }
    }

    /// Kills what is left of a run, and takes it back unless it had finished.
    fn take_back(&self, run: GitRun, recorder: &mut Recorder) {
        let GitRun { outermost, writers, journal, .. } = run;
        // The outermost first, so that it does not react to the others' end.
        [&*outermost].into_iter().chain(writers.values()).for_each(Process::kill);
        if let Some(finish) = &journal.finish {
            self.questions.note(let_stand(&journal, finish));
            return journal.discard();
        }
        let settled = journal.steps.iter().try_for_each(|step| recorder.settle(&to_path(&step.path)));
        let mut announce = |path: &Path, _: &NotedClaim, [_, outcome]: [&Version; 2]| recorder.expect(path, outcome);
        let notes = match settled {
            Ok(()) => take_back(&journal, &self.tracker, &mut announce),
            Err(error) => {
                journal.release_locks();
                vec![Note::GitLeftHalfway(error.to_string())]
            }
        };
        notes.into_iter().for_each(|note| self.questions.note(note));
        recorder.let_through();
        journal.discard();
    }

    fn run_of(&mut self, view: &View) -> Option<usize> {
        // The end of the outermost is seen before any later call, so its id needs no check.
        let has_thread = |run: &GitRun| {
            run.outermost.id == view.thread || run.writers.get(&view.thread).is_some_and(Process::is_running)
        };
        if let Some(run) = self.runs.iter().position(has_thread) {
            return Some(run);
        } else if self.runs.iter().all(|run| run.journal.finish.is_some()) && !is_git(&view.program()) {
            // A run begins with a write of git's, which spares all other commands the look at their ancestors.
            return None;
        }
        let ancestors = ancestors(view.thread);
        let own = ancestors.first()?.id;
        let finished_run = |id: u32| self.runs.iter().position(|run| run.finished.contains(&id));
        let at_work = ancestors.iter().take_while(|process| finished_run(process.id).is_none());
        let run = match finished_run(own) {
            Some(run) => run,
            None => {
                let outermost = at_work.filter(|process| process.is_git_command()).last()?.id;
                let known =
                    self.runs.iter().position(|run| run.outermost.id == outermost && run.outermost.is_running());
                known.or_else(|| self.begin(outermost))?
            }
        };
        let writers = &mut self.runs[run].writers;
        writers.retain(|_, writer| writer.is_running());
        writers.extend(Process::open(own).map(|process| (view.thread, process)));
        Some(run)
    }

    fn begin(&mut self, outermost: u32) -> Option<usize> {
        let outermost = Arc::new(Process::open(outermost)?);
        self.kill_notice.add(&outermost);
        let journal = Journal::begin(&self.tracker.pending, self.call);
        self.runs.push(GitRun { outermost, writers: HashMap::new(), journal, finished: Vec::new() });
        Some(self.runs.len() - 1)
    }

    fn is_in_project(&self, path: &Path) -> bool {
        let top = self.repository.as_ref().map_or(&self.tracker.layout.root, |own| &own.top);
        path.starts_with(top) || self.is_in_git_folder(path)
    }

    fn is_in_git_folder(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.tracker.layout.root);
        inside.is_ok_and(|inside| inside.iter().any(|name| name == ".git"))
            || self.repository.iter().flat_map(Repository::folders).any(|folder| path.starts_with(folder))
    }
}
