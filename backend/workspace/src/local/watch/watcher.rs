//! The thread that answers one command's paused calls.

use super::attempt::Attempt;
use super::gate::Gate;
use super::git::{GitRuns, KillNotice};
use super::recorder::Recorder;
use super::seccomp::{self, Answer, Listener};
use super::shared_files::with_links_broken;
use super::{Watch, filter, view::View};
use crate::Note;
use crate::local::descriptors;
use crate::local::worktree::Links;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// How often the finished writes of a command in the background are reported, at first. Each report keeps a version
/// of its files, so while it goes on writing, the time doubles up to the longest.
const FIRST_REPORT: Duration = Duration::from_secs(1);
const LONGEST_REPORT: Duration = Duration::from_secs(64);

/// Watches one command. Dropping it ends the watch, and every write of the command fails from then on.
pub(in crate::local) struct Watcher {
    /// The command sends its listener through this, and shutting it down ends the thread.
    socket: Arc<UnixStream>,
    finished: oneshot::Receiver<Vec<Note>>,
}

/// The command's side of a [`Watcher`].
pub(in crate::local) struct Filter {
    socket: Arc<UnixStream>,
    program: &'static [libc::sock_filter],
    kill_notice: Arc<KillNotice>,
}

impl Filter {
    /// To be called just before the command's processes are killed.
    pub fn announce_kill(&self) {
        self.kill_notice.give();
    }

    /// Runs in the child, before its program, and so neither allocates nor takes a lock.
    pub fn install(&self) -> io::Result<()> {
        descriptors::send(&self.socket, seccomp::install(self.program)?.as_fd())
    }
}

fn connect() -> io::Result<(UnixStream, Filter)> {
    let (ours, theirs) = UnixStream::pair()?;
    Ok((ours, Filter { socket: theirs.into(), program: filter::program(), kill_notice: Arc::default() }))
}

enum Next {
    Call(libc::seccomp_notif),
    /// A git command has ended.
    GitEnded,
    /// No call came in time.
    Quiet,
    /// The command has ended, or the socket is shut down.
    End,
}

fn next_call<'a>(
    listener: &'a Listener,
    socket: &'a UnixStream,
    git_ends: impl Iterator<Item = BorrowedFd<'a>>,
    patience: Option<Duration>,
) -> Next {
    let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
    let sources = [listener.as_fd(), socket.as_fd()].into_iter().chain(git_ends);
    let mut ready: Vec<PollFd> = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
    loop {
        if rustix::io::retry_on_intr(|| poll(&mut ready, patience.as_ref())) == Ok(0) {
            return Next::Quiet;
        } else if ready[2..].iter().any(|end| !end.revents().is_empty()) {
            return Next::GitEnded;
        } else if !ready[1].revents().is_empty() || !ready[0].revents().contains(PollFlags::IN) {
            return Next::End;
        } else if let Ok(call) = listener.receive() {
            return Next::Call(call);
        }
    }
}

fn serve(socket: &UnixStream, watch: Watch, kill_notice: Arc<KillNotice>) -> Vec<Note> {
    let Watch { tracker, call, repository, rules, links, questions, reports_as_it_goes } = watch;
    // There is none if the command was never started.
    let Some(listener) = descriptors::receive(socket).map(Listener::new) else { return Vec::new() };
    let mut recorder = Recorder::new(tracker.clone(), call, rules.is_some());
    let mut git = GitRuns::new(tracker.clone(), call, repository, questions.clone(), kill_notice);
    let mut gate = rules.map(|rules| Gate::new(rules, questions));
    let (mut reported_at, mut interval) = (Instant::now(), FIRST_REPORT);
    loop {
        match next_call(&listener, socket, git.ends(), reports_as_it_goes.then_some(FIRST_REPORT)) {
            Next::Call(call) => {
                let view = View { thread: call.pid, workspace: &tracker.layout.root };
                let answer = match recorder.read_attempt(&call, &view) {
                    Some(attempt) => {
                        with_links_broken(links.as_deref(), view.workspace, &attempt, || match &mut gate {
                            Some(gate) => {
                                gate.pass(&attempt, &view, &mut recorder, &mut git, || listener.is_waiting(&call))
                            }
                            None => pass_unguarded(&attempt, &view, &mut recorder, &mut git),
                        })
                    }
                    None => {
                        git.notice_last_hook(&call.data, &view);
                        let at_risk = links.as_deref().filter(|_| recorder.has_missed_writes());
                        at_risk.map_or(Ok(()), Links::break_all).map(|()| Answer::GoOn)
                    }
                };
                recorder.let_through();
                // This fails only if the caller has been killed or interrupted.
                listener.answer(&call, answer).ok();
            }
            Next::GitEnded => git.forget_ended(&mut recorder),
            Next::Quiet => {}
            Next::End => break,
        }
        // What git has changed may yet be taken back.
        if reports_as_it_goes && reported_at.elapsed() >= interval && !git.any_is_running() {
            interval = if recorder.report_finished() { LONGEST_REPORT.min(interval * 2) } else { FIRST_REPORT };
            reported_at = Instant::now();
        }
    }
    let of_gate = gate.and_then(|gate| gate.finish(&mut recorder, &mut git));
    git.finish(&mut recorder);
    of_gate.into_iter().chain(recorder.finish()).collect()
}

/// Outside the sandbox, every write goes on once it is recorded.
fn pass_unguarded(attempt: &Attempt, view: &View, recorder: &mut Recorder, git: &mut GitRuns) -> io::Result<Answer> {
    git.turn_to(attempt, view, recorder);
    git.keep_files(attempt, false);
    recorder.record(attempt, view)?;
    git.keep_steps(recorder);
    Ok(Answer::GoOn)
}

impl Watcher {
    /// Starts the thread. The command must install the [`Filter`] before it runs.
    pub fn start(watch: Watch) -> io::Result<(Self, Filter)> {
        let ((socket, filter), (finish, finished)) = (connect()?, oneshot::channel());
        let kill_notice = filter.kill_notice.clone();
        let work = move || finish.send(serve(&socket, watch, kill_notice));
        std::thread::Builder::new().name("watcher".into()).spawn(work)?;
        Ok((Self { socket: filter.socket.clone(), finished }, filter))
    }

    /// Reports the changes of a command whose processes have ended.
    pub async fn finish(mut self) -> Vec<Note> {
        self.socket.shutdown(Shutdown::Both).ok();
        (&mut self.finished).await.expect("the watcher's thread does not panic")
    }

    /// Watches one write of a real process, which tries all that a command needs of the kernel.
    pub fn probe() -> Result<(), String> {
        if !filter::is_supported() {
            return Err("Watching writes needs an x86-64 or 64-bit Arm processor.".into());
        }
        try_one_write().map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::BUSY) => "Another program, such as Braid itself, already watches this process.".into(),
            _ => format!("Watching writes needs Linux 5.5 and leave to trace child processes ({error})."),
        })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.socket.shutdown(Shutdown::Both).ok();
    }
}

fn try_one_write() -> io::Result<()> {
    let ((socket, filter), mut shell) = (connect()?, std::process::Command::new("/bin/sh"));
    shell.args(["-c", "exec 2>&-; : > /dev/null"]).env_clear();
    let other_end = filter.socket.clone();
    #[allow(unsafe_code)]
    // SAFETY: `install` only makes system calls.
    unsafe {
        shell.pre_exec(move || filter.install())
    };
    let mut child = shell.spawn()?;
    let watch = || {
        let listener = descriptors::receive(&socket).map(Listener::new).ok_or(io::ErrorKind::BrokenPipe)?;
        // Bash tries the terminal first.
        while let Next::Call(call) = next_call(&listener, &socket, std::iter::empty(), None) {
            let attempt = Attempt::of(&call.data, &View { thread: call.pid, workspace: Path::new("/dev") })?;
            listener.answer(&call, Ok(Answer::GoOn))?;
            if matches!(attempt, Some(Attempt::Open { path, .. }) if path == Path::new("/dev/null")) {
                return Ok(());
            }
        }
        Err(io::Error::other("no write was seen"))
    };
    std::thread::scope(|scope| {
        let watched = scope.spawn(watch);
        child.wait().ok();
        other_end.shutdown(Shutdown::Both)?;
        watched.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
