//! `[machines.NAME]`: the other machines on which sub-agents can work.

use braid_machines::{Kubernetes, KubernetesOptions, Ssh, SshOptions};
use braid_workspace::remote::Machine;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields, expecting = "a table with a `kind`")]
pub enum MachineTable {
    Kubernetes {
        image: String,
        context: Option<String>,
        namespace: Option<String>,
        resources: Option<Value>,
        pod: Option<Value>,
        deadline_minutes: Option<NonZeroU32>,
        binary: Option<PathBuf>,
    },
    Ssh {
        host: String,
        #[serde(default)]
        ssh_args: Vec<String>,
        folder: Option<String>,
        binary: Option<PathBuf>,
    },
}

impl MachineTable {
    /// Where it sends files, and all that it runs here to do so.
    pub fn target(&self) -> String {
        match self {
            Self::Kubernetes { image, .. } => image.clone(),
            Self::Ssh { host, ssh_args, .. } => {
                [&["ssh".into()], &ssh_args[..], std::slice::from_ref(host)].concat().join(" ")
            }
        }
    }

    fn machine(&self, name: &str) -> Result<Arc<dyn Machine>, String> {
        // On Linux this is the running program, even after an upgrade has replaced its file.
        let own_binary = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
        let own_binary = own_binary.or_else(|| std::env::current_exe().ok());
        Ok(match self.clone() {
            Self::Kubernetes { image, context, namespace, resources, pod, deadline_minutes, binary } => {
                let deadline = deadline_minutes.map(|minutes| Duration::from_mins(minutes.get().into()));
                let options =
                    KubernetesOptions { image, context, namespace, resources, pod, deadline, binary, own_binary };
                Arc::new(Kubernetes::new(name, options)?)
            }
            Self::Ssh { folder: Some(folder), .. } if !folder.starts_with('/') => {
                return Err("`folder` must be an absolute path.".into());
            }
            Self::Ssh { host, ssh_args: arguments, folder, binary } => {
                Arc::new(Ssh::new(name, SshOptions { host, arguments, folder, binary, own_binary }))
            }
        })
    }
}

/// The machines that are in use. One stays the same while its table does, so its workers outlast a reading of the config.
#[derive(Default)]
pub struct Machines(Mutex<Vec<(MachineTable, Arc<dyn Machine>)>>);

impl Machines {
    pub fn get(&self, name: &str, tables: &BTreeMap<String, MachineTable>) -> Result<Arc<dyn Machine>, String> {
        let missing = || format!("The machine {name} is not configured. Add [machines.{name}] to config.toml.");
        let (table, mut known) = (tables.get(name).ok_or_else(missing)?, self.0.lock());
        if let Some((_, machine)) = known.iter().find(|(its, machine)| its == table && machine.name() == name) {
            return Ok(machine.clone());
        }
        let machine = table.machine(name).map_err(|error| format!("In [machines.{name}]: {error}"))?;
        known.push((table.clone(), machine.clone()));
        let unswept = machine.clone();
        tokio::spawn(async move {
            if let Err(error) = unswept.clean_up().await {
                tracing::debug!(machine = unswept.name(), error, "what earlier workers left was not removed");
            }
        });
        Ok(machine)
    }
}
