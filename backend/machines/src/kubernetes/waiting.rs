//! Making a pod and waiting until it runs, while saying what holds it up.

use super::{KubernetesOptions, PodLease, describe, pod};
use braid_shared::event::Wait;
use braid_workspace::remote::OnWait;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{PostParams, WatchEvent, WatchParams};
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

#[derive(Clone)]
enum Stage {
    Waiting(Wait, String),
    Running,
    /// It was taken away, and another may fare better.
    Gone(String),
    Hopeless(String),
}

fn stage(pod: &Pod) -> Stage {
    let status = pod.status.clone().unwrap_or_default();
    let worker = status.container_statuses.iter().flatten().find(|container| container.name == pod::CONTAINER);
    let state = worker.and_then(|worker| worker.state.clone()).unwrap_or_default();
    if let Some(ended) = state.terminated.filter(|_| status.reason.is_none()) {
        let why = ended.message.or(ended.reason).unwrap_or_default();
        return Stage::Hopeless(format!("Its container ended at once. The image needs `sh` and `sleep`. {why}"));
    } else if pod.metadata.deletion_timestamp.is_some() || matches!(status.phase.as_deref(), Some("Failed")) {
        return Stage::Gone(status.message.unwrap_or_default());
    } else if state.running.is_some() {
        return Stage::Running;
    }
    let mut conditions = status.conditions.into_iter().flatten();
    if let Some(unplaced) = conditions.find(|it| it.reason.as_deref() == Some("Unschedulable")) {
        return Stage::Waiting(Wait::Room, unplaced.message.unwrap_or_default());
    }
    let waiting = state.waiting.unwrap_or_default();
    let message = waiting.message.unwrap_or_default();
    match waiting.reason.as_deref().unwrap_or_default() {
        "ErrImagePull" | "ImagePullBackOff" => Stage::Waiting(Wait::Image, message),
        "InvalidImageName" | "ErrImageNeverPull" | "CreateContainerConfigError" => Stage::Hopeless(message),
        _ => Stage::Waiting(Wait::Start, String::new()),
    }
}

/// The node that a pod is for, if that has not said a word about it yet.
fn silent_node(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref().filter(|_| pod.status.as_ref().is_none_or(|it| it.start_time.is_none()))
}

/// A running pod, and what deletes it.
pub(super) async fn run_pod(
    pods: &Api<Pod>,
    options: &KubernetesOptions,
    owner: &str,
    on_wait: OnWait<'_>,
) -> Result<(PodLease, Pod), String> {
    let mut last_words = String::new();
    for _ in 0..MAX_PODS {
        let wanted = pod::manifest(options, owner)?;
        // It exists before the pod does, since the caller may give up while the request is on its way.
        let mut lease = PodLease { pods: pods.clone(), name: wanted.name_any(), exec: None };
        let stage = match create(pods, &wanted, on_wait).await {
            Ok(()) => follow(pods, &lease.name, on_wait).await,
            Err(error) => Err(Stage::Hopeless(error)),
        };
        let failure = match stage {
            Ok(running) => return Ok((lease, running)),
            Err(failure) => failure,
        };
        lease.delete().await;
        match failure {
            Stage::Hopeless(why) => return Err(why),
            Stage::Gone(why) | Stage::Waiting(_, why) => last_words = why,
            Stage::Running => {}
        }
    }
    Err(format!("{MAX_PODS} pods were taken away before they ran. {last_words}"))
}

async fn create(pods: &Api<Pod>, wanted: &Pod, on_wait: OnWait<'_>) -> Result<(), String> {
    loop {
        match pods.create(&PostParams::default(), wanted).await {
            Ok(_) => return Ok(()),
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

async fn follow(pods: &Api<Pod>, name: &str, on_wait: OnWait<'_>) -> Result<Pod, Stage> {
    let hopeless = |error| Stage::Hopeless(describe(error));
    // When to give up if nothing else is heard, and with what.
    let (mut limit, mut image_fails_since): (Option<(Instant, Stage)>, _) = (None, None);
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
            let (wait, why) = match stage(&pod) {
                Stage::Running => return Ok(pod),
                Stage::Waiting(wait, why) => (wait, why),
                failure => return Err(failure),
            };
            on_wait(wait, &why);
            limit = if wait == Wait::Image {
                let since = *image_fails_since.get_or_insert_with(Instant::now);
                Some((since + MAX_IMAGE_WAIT, Stage::Hopeless(format!("The image cannot be pulled: {why}"))))
            } else {
                silent_node(&pod).map(|node| (Instant::now() + MAX_SILENCE, Stage::Gone(format!("{node} is silent."))))
            };
        }
    }
    Err(Stage::Gone("The last was deleted.".into()))
}
