//! A Kubernetes cluster, where each worker has a pod and is reached by one long exec stream.

mod client;
mod network;
mod pod;
mod waiting;

use crate::bootstrap::{self, Binary};
use async_trait::async_trait;
use braid_workspace::remote::{Lease, Machine, OnWait, Started};
use client::{Cluster, describe};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, AttachedProcess, DeleteParams, ListParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::task::TaskTracker;

const BUFFER_BYTES: usize = 128 << 10;
const DELETE_TIMEOUT: Duration = Duration::from_secs(10);

/// Where and how to make pods.
#[derive(Debug, Clone, Default)]
pub struct KubernetesOptions {
    /// The image, which has the project's toolchain and a `sh`.
    pub image: String,
    /// The context in the kubeconfig. By default the current one, or else the cluster that Braid itself runs in.
    pub context: Option<String>,
    /// By default, the context's.
    pub namespace: Option<String>,
    /// The container's `resources`.
    pub resources: Option<Value>,
    /// The `metadata` and `spec` that each pod starts from. Its first container is the worker's.
    pub pod: Option<Value>,
    /// The longest that a pod lives. By default, a day.
    pub deadline: Option<Duration>,
    /// The `braid` to send if the image has none of this version.
    pub binary: Option<PathBuf>,
    /// The one to send otherwise, if the pod's machine is of the same kind as this.
    pub own_binary: Option<PathBuf>,
}

/// One namespace of a cluster.
pub struct Kubernetes {
    name: String,
    options: KubernetesOptions,
    cluster: OnceCell<Cluster>,
    /// The deletions of the pods whose leases were dropped.
    removals: TaskTracker,
}

/// Without a grace period, a pod on a node that has died goes too.
fn at_once() -> DeleteParams {
    DeleteParams::default().grace_period(0)
}

impl Kubernetes {
    /// Connects to nothing yet. It fails if the template would give a pod privileges.
    pub fn new(name: impl Into<String>, options: KubernetesOptions) -> Result<Self, String> {
        pod::manifest(&options, "")?;
        let removals = TaskTracker::new();
        // It still takes tasks, and a wait for it now ends whenever it has none.
        removals.close();
        Ok(Self { name: name.into(), options, cluster: OnceCell::new(), removals })
    }

    async fn cluster(&self) -> Result<&Cluster, String> {
        let connect = || Cluster::find(self.options.context.clone(), self.options.namespace.clone());
        self.cluster.get_or_try_init(connect).await
    }

    async fn pods(&self) -> Result<Api<Pod>, String> {
        Ok(Api::default_namespaced(self.cluster().await?.client.clone()))
    }

    async fn attach(&self, lease: &mut PodLease) -> Result<Box<dyn braid_workspace::Connection>, String> {
        let streams = AttachParams::default().container(pod::CONTAINER).stdin(true).stdout(true).stderr(true);
        let streams = streams.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
        let pods = Api::<Pod>::default_namespaced(self.cluster().await?.exec_client.clone());
        let exec = pods.exec(&lease.name, bootstrap::command(pod::PRELUDE, pod::FOLDER), &streams).await;
        let exec = lease.exec.insert(exec.map_err(describe)?);
        let (Some(input), Some(output), Some(errors)) = (exec.stdin(), exec.stdout(), exec.stderr()) else {
            unreachable!("all three were asked for")
        };
        let binary = Binary::new(self.options.binary.as_deref(), self.options.own_binary.as_deref());
        bootstrap::greet(input, output, errors, &binary).await
    }
}

#[async_trait]
impl Machine for Kubernetes {
    fn name(&self) -> &str {
        &self.name
    }

    async fn start(&self, owner: &str, on_wait: OnWait<'_>) -> Result<Started, String> {
        let (cluster, pods) = (self.cluster().await?, self.pods().await?);
        let earlier = ListParams::default().labels(&format!("{}={owner}", pod::OWNER_LABEL));
        pods.delete_collection(&at_once(), &earlier).await.map_err(describe)?;

        let (mut lease, running) = self.run_pod(&pods, owner, on_wait).await?;
        let (stream, container) = tokio::join!(self.attach(&mut lease), network::container(cluster, &running));
        let stream = match stream {
            Ok(stream) => stream,
            Err(error) => {
                lease.delete().await;
                return Err(error);
            }
        };
        let node = running.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or_default();
        let place = format!("{node}/{}", running.name_any());
        Ok(Started { stream, place, container: Some(container), lease: Box::new(lease) })
    }

    async fn finish_removals(&self) {
        tokio::time::timeout(DELETE_TIMEOUT, self.removals.wait()).await.ok();
    }

    /// A worker ends by itself when its server has gone, but its pod stays, and any other container in it goes on.
    async fn clean_up(&self) -> Result<(), String> {
        let (pods, workers) = (self.pods().await?, ListParams::default().labels(pod::OWNER_LABEL));
        let ended = workers.clone().fields("status.phase!=Running,status.phase!=Pending");
        pods.delete_collection(&at_once(), &ended).await.map_err(describe)?;
        for pod in pods.list(&workers).await.map_err(describe)? {
            if waiting::worker_state(&pod).terminated.is_some() {
                pods.delete(&pod.name_any(), &at_once()).await.ok();
            }
        }
        Ok(())
    }
}

/// A pod, which is deleted with this.
struct PodLease {
    pods: Api<Pod>,
    /// Empty once it is deleted.
    name: String,
    exec: Option<AttachedProcess>,
    /// Held while the request that makes the pod is on its way. A deletion that overtook that would find nothing.
    creation: Arc<Mutex<()>>,
    removals: TaskTracker,
}

impl PodLease {
    /// The request is seen through even if the caller gives up.
    async fn create(&self, wanted: Pod) -> kube::Result<()> {
        let (pods, creation) = (self.pods.clone(), self.creation.clone().lock_owned().await);
        let request = tokio::spawn(async move {
            let _creation = creation;
            pods.create(&PostParams::default(), &wanted).await.map(drop)
        });
        request.await.unwrap_or_else(|error| Err(kube::Error::Service(error.into())))
    }

    fn delete(&mut self) -> impl Future<Output = ()> + use<> {
        let (pods, name, creation) = (self.pods.clone(), std::mem::take(&mut self.name), self.creation.clone());
        async move {
            let deletion = async {
                let _made = creation.lock().await;
                pods.delete(&name, &at_once()).await
            };
            match tokio::time::timeout(DELETE_TIMEOUT, deletion).await {
                Ok(Ok(_)) => {}
                Ok(Err(kube::Error::Api(status))) if status.is_not_found() => {}
                _ => tracing::warn!(pod = name, "a pod was not deleted, and will end by itself"),
            }
        }
    }
}

#[async_trait]
impl Lease for PodLease {
    async fn end(mut self: Box<Self>) {
        self.delete().await;
    }
}

impl Drop for PodLease {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.name.is_empty(), tokio::runtime::Handle::try_current()) {
            let deletion = self.delete();
            self.removals.spawn_on(deletion, &runtime);
        }
    }
}
