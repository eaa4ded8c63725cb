//! Which system calls are paused, in each ABI that this machine's programs can use.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W};
use libc::{SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, seccomp_data, sock_filter};
use std::mem::offset_of;
use std::sync::LazyLock;

/// The calls that can change a file's content, name or mode, by name. `attempt.rs` reads their arguments.
const WATCHED: [&str; 24] = [
    "open",
    "openat",
    "openat2",
    "creat",
    "truncate",
    "truncate64",
    "mknod",
    "mknodat",
    "unlink",
    "unlinkat",
    "rmdir",
    "mkdir",
    "mkdirat",
    "rename",
    "renameat",
    "renameat2",
    "link",
    "linkat",
    "symlink",
    "symlinkat",
    "chmod",
    "fchmod",
    "fchmodat",
    "fchmodat2",
];

/// The calls that ask for a file's rights. They are paused if they ask only whether it can be run, as git does of a hook.
const CHECKS: [&str; 2] = ["access", "faccessat"];

/// An open with none of these flags only reads.
pub(super) const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// Marks the calls of the x32 ABI, which otherwise have the numbers of x86-64's.
const X32_BIT: u32 = 0x4000_0000;

struct Abi {
    /// Its `AUDIT_ARCH_*`.
    arch: u32,
    number_of: fn(&str) -> Option<i32>,
}

macro_rules! abi {
    ($arch:literal, $table:ident) => {
        Abi { arch: $arch, number_of: |name| name.parse::<syscalls::$table::Sysno>().ok().map(|call| call.id()) }
    };
}

const ABIS: &[Abi] = if cfg!(target_arch = "x86_64") {
    &[abi!(0xC000_003E, x86_64), abi!(0x4000_0003, x86)]
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    &[abi!(0xC000_00B7, aarch64), abi!(0x4000_0028, arm)]
} else {
    &[]
};

/// The ABI, number and name of each watched call.
static CALLS: LazyLock<Vec<(u32, u32, &str)>> = LazyLock::new(|| {
    let of_abi = |abi: &'static Abi| {
        WATCHED.iter().chain(&CHECKS).filter_map(|name| Some((abi.arch, (abi.number_of)(name)? as u32, *name)))
    };
    ABIS.iter().flat_map(of_abi).collect()
});

pub(super) fn is_supported() -> bool {
    !ABIS.is_empty()
}

pub(super) fn name_of(call: &seccomp_data) -> Option<&'static str> {
    let number = call.nr as u32 & !X32_BIT;
    CALLS.iter().find(|known| (known.0, known.1) == (call.arch, number)).map(|known| known.2)
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: usize) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn give(verdict: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, verdict)
}

/// Runs `body` if `test` holds between the loaded value and `k`, and otherwise skips it.
fn when(test: u32, k: u32, body: Vec<sock_filter>) -> Vec<sock_filter> {
    let jf = u8::try_from(body.len()).expect("a filter's blocks are short");
    [vec![sock_filter { jf, ..instruction(BPF_JMP | test | BPF_K, k) }], body].concat()
}

fn rule(name: &str) -> Vec<sock_filter> {
    let (argument, test, value) = match name {
        "open" => (1, BPF_JSET, WRITING),
        "openat" => (2, BPF_JSET, WRITING),
        "access" => (1, BPF_JEQ, libc::X_OK),
        "faccessat" => (2, BPF_JEQ, libc::X_OK),
        _ => return vec![give(SECCOMP_RET_USER_NOTIF)],
    };
    let pause = when(test, value as u32, vec![give(SECCOMP_RET_USER_NOTIF)]);
    [vec![load(offset_of!(seccomp_data, args) + 8 * argument)], pause, vec![give(SECCOMP_RET_ALLOW)]].concat()
}

/// The filter. io_uring writes without any of these calls, so it is refused, and programs do without it.
pub(super) fn program() -> &'static [sock_filter] {
    static PROGRAM: LazyLock<Vec<sock_filter>> = LazyLock::new(|| {
        let unknown = give(SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
        let mut program = vec![load(offset_of!(seccomp_data, arch))];
        for abi in ABIS {
            let mut body = vec![load(offset_of!(seccomp_data, nr)), instruction(BPF_ALU | BPF_AND | BPF_K, !X32_BIT)];
            for (_, number, name) in CALLS.iter().filter(|call| call.0 == abi.arch) {
                body.extend(when(BPF_JEQ, *number, rule(name)));
            }
            let io_uring = (abi.number_of)("io_uring_setup");
            body.extend(io_uring.into_iter().flat_map(|number| when(BPF_JEQ, number as u32, vec![unknown])));
            body.push(give(SECCOMP_RET_ALLOW));
            program.extend(when(BPF_JEQ, abi.arch, body));
        }
        program.push(unknown);
        program
    });
    &PROGRAM
}

#[test]
fn every_abi_knows_the_calls_that_all_have() {
    for abi in ABIS {
        for name in ["openat", "openat2", "unlinkat", "renameat2", "fchmodat2", "io_uring_setup"] {
            assert!((abi.number_of)(name).is_some(), "{name}");
        }
    }
}
