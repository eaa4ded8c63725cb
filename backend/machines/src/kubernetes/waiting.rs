//! Making a pod and waiting until it runs, while saying what holds it up.

use super::{Kubernetes, PodLease, describe, pod};
use braid_shared::event::Wait;
use braid_workspace::remote::OnWait;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{ContainerState, Pod};
use kube::api::{WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use std::pin::pin;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

/// Nothing announces that a quota has room again.
const QUOTA_RETRY: Duration = Duration::from_secs(2);

/// A registry may fail for a while. Room and quota are waited for without a limit, since other pods end.
const MAX_IMAGE_WAIT: Duration = Duration::from_secs(300);

/// The scheduler goes on using a node that has died for about a minute, and would leave the pod there for five more.
const MAX_SILENCE: Duration = Duration::from_secs(25);

/// How many pods are made for one start, if each is taken away before it runs.
const MAX_PODS: usize = 5;

enum Stage {
    Waiting(Wait, String),
    Running,
}

/// Why a pod will never run.
#[derive(Clone)]
enum Failure {
    /// It was taken away, and another may fare better.
    Gone(String),
    Hopeless(String),
}

pub(super) fn worker_state(pod: &Pod) -> ContainerState {
    let mut containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    containers.find(|container| container.name == pod::CONTAINER).and_then(|it| it.state.clone()).unwrap_or_default()
}

fn stage(pod: &Pod) -> Result<Stage, Failure> {
    let (status, worker) = (pod.status.clone().unwrap_or_default(), worker_state(pod));
    if let Some(ended) = worker.terminated.filter(|_| status.reason.is_none()) {
        let why = ended.message.or(ended.reason).unwrap_or_default();
        return Err(Failure::Hopeless(format!("Its container ended at once. The image needs `sh` and `sleep`. {why}")));
    } else if pod.metadata.deletion_timestamp.is_some() || matches!(status.phase.as_deref(), Some("Failed")) {
        return Err(Failure::Gone(status.message.unwrap_or_default()));
    } else if worker.running.is_some() {
        return Ok(Stage::Running);
    }
    let mut conditions = status.conditions.into_iter().flatten();
    if let Some(unplaced) = conditions.find(|it| it.reason.as_deref() == Some("Unschedulable")) {
        return Ok(Stage::Waiting(Wait::Room, unplaced.message.unwrap_or_default()));
    }
    // The worker's container starts only after the template's init containers.
    let before = status.init_container_statuses.into_iter().flatten().filter_map(|container| container.state?.waiting);
    for waiting in before.chain(worker.waiting) {
        let message = waiting.message.unwrap_or_default();
        match waiting.reason.as_deref().unwrap_or_default() {
            "ErrImagePull" | "ImagePullBackOff" => return Ok(Stage::Waiting(Wait::Image, message)),
            "InvalidImageName" | "ErrImageNeverPull" | "CreateContainerConfigError" => {
                return Err(Failure::Hopeless(message));
            }
            _ => {}
        }
    }
    Ok(Stage::Waiting(Wait::Start, String::new()))
}

/// The node that a pod is for, if that has not said a word about it yet.
fn silent_node(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref().filter(|_| pod.status.as_ref().is_none_or(|it| it.start_time.is_none()))
}

impl Kubernetes {
    /// A running pod, and what deletes it.
    pub(super) async fn run_pod(
        &self,
        pods: &Api<Pod>,
        owner: &str,
        on_wait: OnWait<'_>,
    ) -> Result<(PodLease, Pod), String> {
        let mut last_words = String::new();
        for _ in 0..MAX_PODS {
            let wanted = pod::manifest(&self.options, owner)?;
            // It exists before the pod does, since the caller may give up while the request is on its way.
            let mut lease = PodLease {
                pods: pods.clone(),
                name: wanted.name_any(),
                exec: None,
                creation: Default::default(),
                removals: self.removals.clone(),
            };
            create(&lease, &wanted, on_wait).await?;
            let failure = match follow(pods, &lease.name, on_wait).await {
                Ok(running) => return Ok((lease, running)),
                Err(failure) => failure,
            };
            lease.delete().await;
            match failure {
                Failure::Hopeless(why) => return Err(why),
                Failure::Gone(why) => last_words = why,
            }
        }
        Err(format!("{MAX_PODS} pods were taken away before they ran. {last_words}"))
    }
}

async fn create(lease: &PodLease, wanted: &Pod, on_wait: OnWait<'_>) -> Result<(), String> {
    loop {
        match lease.create(wanted.clone()).await {
            Ok(()) => return Ok(()),
            Err(kube::Error::Api(status)) if status.message.contains("exceeded quota") => {
                on_wait(Wait::Quota, status.message.split_once("forbidden: ").map_or(&status.message, |it| it.1));
            }
            // Many pods were counted against one quota at the same moment.
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            Err(error) => return Err(describe(error)),
        }
        sleep(QUOTA_RETRY).await;
    }
}

async fn follow(pods: &Api<Pod>, name: &str, on_wait: OnWait<'_>) -> Result<Pod, Failure> {
    let hopeless = |error| Failure::Hopeless(describe(error));
    // When to give up if nothing else is heard, and with what.
    let (mut limit, mut image_fails_since): (Option<(Instant, Failure)>, _) = (None, None);
    // The API server ends each watch after some minutes.
    while let Some(now) = pods.get_opt(name).await.map_err(hopeless)? {
        let only_this = WatchParams::default().fields(&format!("metadata.name={name}"));
        let later = pods.watch(&only_this, &now.resource_version().unwrap_or_default()).await.map_err(hopeless)?;
        let mut events = pin!(futures_util::stream::iter([Ok(WatchEvent::Modified(now))]).chain(later));
        loop {
            let event = match &limit {
                None => events.next().await,
                Some((end, failure)) => timeout_at(*end, events.next()).await.map_err(|_| failure.clone())?,
            };
            let pod = match event {
                Some(Ok(WatchEvent::Added(pod) | WatchEvent::Modified(pod))) => pod,
                Some(Ok(WatchEvent::Bookmark(_))) => continue,
                _ => break,
            };
            let Stage::Waiting(wait, why) = stage(&pod)? else { return Ok(pod) };
            on_wait(wait, &why);
            limit = if wait == Wait::Image {
                let since = *image_fails_since.get_or_insert_with(Instant::now);
                Some((since + MAX_IMAGE_WAIT, Failure::Hopeless(format!("The image cannot be pulled: {why}"))))
            } else {
                silent_node(&pod)
                    .map(|node| (Instant::now() + MAX_SILENCE, Failure::Gone(format!("{node} is silent."))))
            };
        }
    }
    Err(Failure::Gone("The last was deleted.".into()))
}
