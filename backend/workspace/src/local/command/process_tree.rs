//! Looking at a running command's processes, through `/proc`. Any of them may end meanwhile, and is then left out.

use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process};
use rustix::process::{Pid, Signal, kill_process};
use std::collections::{BTreeSet, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

/// The processes below one watchdog. Clones share it.
#[derive(Clone, Default)]
pub(in crate::local) struct ProcessTree(Arc<OnceLock<u32>>);

/// What a command's processes use together.
#[derive(Default)]
pub(super) struct Usage {
    pub tasks: u64,
    /// Memory that no file backs. What a process shares with its forks is counted for each.
    pub bytes: u64,
}

/// Processes that have been paused, and go on when this is dropped.
pub(super) struct Paused(Vec<Pid>);

fn children(process: &Process) -> Vec<i32> {
    let tasks = process.tasks().into_iter().flatten().flatten();
    tasks.flat_map(|task| task.children().unwrap_or_default()).map(|pid| pid as i32).collect()
}

/// These processes and their descendants, each before its own. Each holds a descriptor, so they come one by one.
fn descendants(mut pids: Vec<i32>) -> impl Iterator<Item = Process> {
    std::iter::from_fn(move || {
        let process = std::iter::from_fn(|| pids.pop()).find_map(|pid| Process::new(pid).ok())?;
        pids.extend(children(&process));
        Some(process)
    })
}

/// Kills a process and its descendants. All are stopped first, since otherwise they would react to each other's end.
pub(in crate::local) fn kill_tree(top: u32) {
    let (mut unvisited, mut stopped) = (vec![top as i32], Vec::new());
    while let Some(id) = unvisited.pop() {
        stopped.extend(Pid::from_raw(id).filter(|pid| kill_process(*pid, Signal::STOP).is_ok()));
        unvisited.extend(Process::new(id).iter().flat_map(children));
    }
    stopped.into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
}

impl ProcessTree {
    pub fn set_watchdog(&self, pid: u32) {
        self.0.set(pid).ok();
    }

    fn all(&self) -> impl Iterator<Item = Process> {
        descendants(self.0.get().map(|pid| *pid as i32).into_iter().collect())
    }

    /// Those inside the sandbox. The watchdog's own are not among them.
    fn sandboxed(&self) -> impl Iterator<Item = Process> {
        let bwrap = self.all().find(|process| process.stat().is_ok_and(|stat| stat.comm == "bwrap"));
        descendants(bwrap.as_ref().map(children).unwrap_or_default())
    }

    pub(super) fn usage(&self) -> Usage {
        let mut usage = Usage { tasks: 0, bytes: self.shared_memory() };
        for process in self.sandboxed() {
            usage.tasks += process.stat().map_or(0, |stat| stat.num_threads as u64);
            usage.bytes += process.statm().map_or(0, |pages| pages.resident - pages.shared) * procfs::page_size();
        }
        usage
    }

    /// [`Usage::bytes`] with each page counted once, which is slow to find.
    pub(super) fn exact_memory(&self) -> u64 {
        let own_share = |process: Process| {
            let totals = process.smaps_rollup().ok()?.memory_map_rollup.0.pop()?.extension.map;
            totals.get("Pss_Anon").copied()
        };
        self.shared_memory() + self.sandboxed().filter_map(own_share).sum::<u64>()
    }

    /// What is in the sandbox's `/dev`, which holds its `/dev/shm`.
    fn shared_memory(&self) -> u64 {
        let of = |process: Process| rustix::fs::statvfs(format!("/proc/{}/root/dev", process.pid)).ok();
        self.sandboxed().nth(1).and_then(of).map_or(0, |dev| (dev.f_blocks - dev.f_bfree) * dev.f_frsize)
    }

    /// The inodes of their sockets.
    pub fn sockets(&self) -> HashSet<u64> {
        let descriptors = self.all().flat_map(|process| process.fd().into_iter().flatten().flatten());
        descriptors
            .filter_map(|open| if let FDTarget::Socket(inode) = open.target { Some(inode) } else { None })
            .collect()
    }

    /// The inode of the socket with this address on the command's network, whoever holds it.
    pub fn socket_at(&self, address: SocketAddr) -> Option<u64> {
        let is_it = |socket: &TcpNetEntry| {
            let local = socket.local_address;
            (local.ip().to_canonical(), local.port()) == (address.ip(), address.port()) && socket.inode != 0
        };
        self.tcp_sockets().find(is_it).map(|socket| socket.inode)
    }

    pub(super) fn listening_ports(&self) -> Vec<u16> {
        let sockets = self.sockets();
        let listening = self.tcp_sockets().filter(|it| it.state == TcpState::Listen && sockets.contains(&it.inode));
        listening.map(|socket| socket.local_address.port()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn tcp_sockets(&self) -> impl Iterator<Item = TcpNetEntry> {
        let tables = self.all().next().into_iter().flat_map(|watchdog| [watchdog.tcp(), watchdog.tcp6()]);
        tables.flatten().flatten()
    }

    pub(super) fn pause(&self) -> Paused {
        let running = self.sandboxed().filter(|process| process.stat().is_ok_and(|stat| stat.state != 'T'));
        let pids = running.filter_map(|process| Pid::from_raw(process.pid));
        Paused(pids.filter(|pid| kill_process(*pid, Signal::STOP).is_ok()).collect())
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|pid| _ = kill_process(*pid, Signal::CONT));
    }
}
