//! The thread that answers one command's paused calls.

use super::attempt::Attempt;
use super::recorder::Recorder;
use super::seccomp::{self, Listener};
use super::{filter, view::View};
use crate::Note;
use crate::local::command::WriteRules;
use crate::local::tracker::Tracker;
use braid_shared::CallId;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;
use tokio::sync::oneshot;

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
}

impl Filter {
    /// Runs in the child, between fork and exec, and so neither allocates nor takes a lock.
    pub fn install(&self) -> io::Result<()> {
        let listener = seccomp::install(self.program)?;
        let (descriptors, mut space) = ([listener.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&*self.socket, &[IoSlice::new(b"L")], &mut control, SendFlags::empty())?;
        Ok(())
    }
}

fn connect() -> io::Result<(UnixStream, Filter)> {
    let (ours, theirs) = UnixStream::pair()?;
    Ok((ours, Filter { socket: theirs.into(), program: filter::program() }))
}

/// Absent if the command was never started.
fn receive_listener(socket: &UnixStream) -> Option<Listener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut receive = || recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC);
    rustix::io::retry_on_intr(&mut receive).ok()?;
    control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next().map(Listener::new),
        _ => None,
    })
}

/// The next paused call. There is none once the command has ended, or the socket is shut down.
fn next_call(listener: &Listener, socket: &UnixStream) -> Option<libc::seccomp_notif> {
    loop {
        let mut ready = [PollFd::new(listener, PollFlags::IN), PollFd::new(socket, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut ready, None)).ok()?;
        if !ready[1].revents().is_empty() || !ready[0].revents().contains(PollFlags::IN) {
            return None;
        } else if let Ok(call) = listener.receive() {
            return Some(call);
        }
    }
}

fn serve(socket: &UnixStream, recorder: &mut Recorder) {
    let Some(listener) = receive_listener(socket) else { return };
    while let Some(call) = next_call(&listener, socket) {
        // This fails only if the caller has been killed or interrupted.
        listener.answer(&call, recorder.look_at(&call)).ok();
    }
}

impl Watcher {
    /// Starts the thread. The command must install the [`Filter`] before it runs.
    pub fn start(tracker: Arc<Tracker>, call: CallId, rules: Option<WriteRules>) -> io::Result<(Self, Filter)> {
        let ((socket, filter), (finish, finished)) = (connect()?, oneshot::channel());
        std::thread::Builder::new().name("watcher".into()).spawn(move || {
            let mut recorder = Recorder::new(tracker, call, rules);
            serve(&socket, &mut recorder);
            finish.send(recorder.finish()).ok();
        })?;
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
        let listener = receive_listener(&socket).ok_or(io::ErrorKind::BrokenPipe)?;
        // Bash tries the terminal first.
        while let Some(call) = next_call(&listener, &socket) {
            let attempt = Attempt::of(&call.data, &View { thread: call.pid, workspace: Path::new("/dev") })?;
            listener.answer(&call, Ok(()))?;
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
