//! Serves the scripted model to other programs: `scripted-model [PORT [SCRIPT.json]]`.
//!
//! It prints its base URL and runs until it is ended. `src/routes.rs` lists the routes that control it.

use braid_testkit::{Script, ScriptedModel};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let port = arguments.next().map_or(Ok(0), |port| port.parse())?;
    let script = match arguments.next() {
        Some(path) => serde_json::from_slice(&std::fs::read(path)?)?,
        None => Script::new(),
    };
    let model = ScriptedModel::start_on(port, script)?;
    println!("{}", model.url());
    loop {
        std::thread::park();
    }
}
