//! Tells `page.rs` where the page is: the folder in `BRAID_DIST`, or else a fresh Trunk build.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, io};

fn main() -> ExitCode {
    match provide_page() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn provide_page() -> io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(embedded_page)");
    println!("cargo::rerun-if-env-changed=BRAID_DIST");
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(variable("OUT_DIR")?);
    let (page, is_embedded) = match env::var_os("BRAID_DIST") {
        // A debug build reads the folder as it runs, so a change to the page needs no new binary.
        Some(dist) if variable("PROFILE")? == "debug" => (root.join(dist), false),
        Some(dist) => {
            println!("cargo::rerun-if-changed={}", root.join(&dist).display());
            (root.join(dist), true)
        }
        None => (build_page(&root, &out)?, true),
    };
    if is_embedded {
        if !page.join("index.html").is_file() {
            return Err(io::Error::other(format!("{} holds no page. Run `make build`.", page.display())));
        }
        println!("cargo::rustc-cfg=embedded_page");
    }
    println!("cargo::rustc-env=BRAID_PAGE={}", page.display());
    Ok(())
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(|error| io::Error::other(format!("{name}: {error}")))
}

fn build_page(root: &Path, out: &Path) -> io::Result<PathBuf> {
    for input in ["frontend", "shared", "style", ".cargo", "Trunk.toml", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let toolchain = root.join("scripts/toolchain.sh");
    if !with_toolchain(&toolchain).arg("check").status()?.success() {
        return Err(io::Error::other(format!(
            "Braid's page needs Rust's wasm32 target, Trunk and some wasm tools. Install them with\n\n    \
             {} install\n\nand build again.",
            toolchain.display()
        )));
    }
    let dist = out.join("dist");
    let mut trunk = with_toolchain(&toolchain);
    trunk.args(["page", "--dist"]).arg(&dist);
    // The outer cargo holds the lock on its own target folder.
    if trunk.env("CARGO_TARGET_DIR", out.join("target")).status()?.success() {
        Ok(dist)
    } else {
        Err(io::Error::other("Trunk could not build the page. Its output is above."))
    }
}

/// The toolchain script, without the compiler and flags that cargo chose for the host.
fn with_toolchain(script: &Path) -> Command {
    let mut command = Command::new("bash");
    command.arg(script).stdout(Stdio::from(io::stderr()));
    for name in ["CARGO", "RUSTC", "RUSTDOC", "RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS"] {
        command.env_remove(name);
    }
    // Cargo points this at the host compiler's libraries, which the wasm toolchain must not load.
    command.env_remove("LD_LIBRARY_PATH").env_remove("DYLD_FALLBACK_LIBRARY_PATH");
    command
}
