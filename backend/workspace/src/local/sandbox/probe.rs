//! Finding out whether commands can be sandboxed on this machine, and what to do if not.

use super::mounting::STAGE;
use super::mounts::Mounts;
use super::namespaces::{Entrance, Namespace};
use crate::local::command::program;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io, process};

// The command is in its network already. Without `--cap-drop`, one that root starts could undo the mounts.
const ISOLATION: &str = "--unshare-all --share-net --new-session --cap-drop ALL";

const NOT_INSTALLED: &str = "Bubblewrap is not installed. Install it, then restart Braid:\n\
    sudo apt install bubblewrap    # or: sudo dnf install bubblewrap";

/// What sandboxes are made with.
pub(super) struct Tools {
    bwrap: PathBuf,
    pub user: Namespace,
}

/// The first call tries it, in a few milliseconds.
pub(super) fn tools() -> Result<&'static Tools, &'static str> {
    static TOOLS: LazyLock<Result<Tools, String>> = LazyLock::new(|| {
        let bwrap = program("bwrap", &env::current_dir().unwrap_or_default()).ok_or(NOT_INSTALLED)?;
        let setting = |name: &str| Some(fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?.trim().to_owned());
        try_sandbox(&bwrap).map_err(|error| remedy(&error, &bwrap.canonicalize().unwrap_or(bwrap), setting))
    });
    TOOLS.as_ref().map_err(String::as_str)
}

impl Tools {
    /// The start of a command line that runs what follows it in `folder`, once an [`Entrance`] has been taken.
    pub fn arguments(&self, folder: &Path) -> Vec<OsString> {
        // Each mount below the stage already says whether it allows devices, and bubblewrap keeps that.
        let mounts = ["--dev-bind", STAGE, "/", "--proc", "/proc", "--chdir"];
        let options = ISOLATION.split(' ').chain(mounts).map(OsString::from);
        [self.bwrap.clone().into()].into_iter().chain(options).chain([folder.into(), "--".into()]).collect()
    }
}

fn try_sandbox(bwrap: &Path) -> io::Result<Tools> {
    let tools = Tools { bwrap: bwrap.into(), user: Namespace::user(bwrap)? };
    let entrance = Entrance { user: tools.user.clone(), mounts: None, network: None, steps: Mounts::new().steps() };
    let mut trial = process::Command::new(bwrap);
    trial.args(&tools.arguments(Path::new("/"))[1..]).args(["/bin/sh", "-c", ":"]).env_clear();
    #[allow(unsafe_code)]
    // SAFETY: `enter` only makes system calls.
    unsafe {
        trial.pre_exec(move || entrance.enter())
    };
    let output = trial.output()?;
    let complaint = || io::Error::other(String::from_utf8_lossy(&output.stderr).trim());
    if output.status.success() { Ok(tools) } else { Err(complaint()) }
}

/// `setting` reads a kernel setting, by its path below `/proc/sys`.
fn remedy(error: &io::Error, bwrap: &Path, setting: impl Fn(&str) -> Option<String>) -> String {
    let is = |name: &str, value: &str| setting(name).is_some_and(|found| found == value);
    let allow = |assignment: &str| {
        format!(
            "This system has turned user namespaces off. Turn them on, then restart Braid:\n\
             echo {assignment} | sudo tee /etc/sysctl.d/50-user-namespaces.conf\n\
             sudo sysctl --system"
        )
    };
    let remedy = if error.raw_os_error() == Some(libc::ENOSYS) {
        "The sandbox needs Linux 5.12 or later.".into()
    } else if is("user/max_user_namespaces", "0") {
        allow("user.max_user_namespaces=15000")
    } else if is("kernel/unprivileged_userns_clone", "0") {
        allow("kernel.unprivileged_userns_clone=1")
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        format!(
            "AppArmor keeps it from making user namespaces. Give it a profile that allows them, then restart Braid:\n\
             echo 'abi <abi/4.0>, profile bwrap \"{}\" flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap\n\
             sudo apparmor_parser -r /etc/apparmor.d/bwrap",
            bwrap.display()
        )
    } else {
        "It needs user namespaces, which containers forbid by default. Start a Docker or Podman container with:\n\
         --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
            .into()
    };
    format!("Bubblewrap does not work here ({error}). {remedy}")
}

#[test]
fn each_obstacle_has_its_remedy() {
    let denied = io::Error::other("bwrap: setting up uid map: Permission denied");
    for (name, value, expected) in [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "profile bwrap \"/opt/bwrap\" flags=(unconfined)"),
        ("kernel/unprivileged_userns_clone", "0", "echo kernel.unprivileged_userns_clone=1 |"),
        ("user/max_user_namespaces", "0", "echo user.max_user_namespaces=15000 |"),
        ("kernel/apparmor_restrict_unprivileged_userns", "0", "--security-opt seccomp=unconfined"),
    ] {
        let said = remedy(&denied, "/opt/bwrap".as_ref(), |asked| (asked == name).then(|| value.into()));
        assert!(said.contains(expected) && said.contains("uid map"), "{said}");
    }
}
