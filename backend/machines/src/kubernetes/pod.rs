//! A worker's pod: the user's template, between Braid's defaults and what Braid insists on.

use super::KubernetesOptions;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use std::time::Duration;

pub const CONTAINER: &str = "worker";
pub const OWNER_LABEL: &str = "braid-owner";
/// An empty volume, for all of the worker's files.
pub const FOLDER: &str = "/braid";

/// The pod's first process. It ends when the worker does, or if none has come within five minutes.
const IDLE: &str = "trap 'exit 0' TERM; sleep 300 & wait; while [ -e /braid/busy ]; do sleep 60 & wait; done";

/// What the worker's shell does first. Most images have no home folder for the pod's user.
pub const PRELUDE: &str = r#"trap 'kill 1' EXIT; : >/braid/busy
[ -d "$HOME" ] && [ -w "$HOME" ] || { export HOME=/tmp/home; mkdir -p "$HOME"; }"#;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(24 * 3600);

/// The pod for one start of a worker.
pub fn manifest(options: &KubernetesOptions, owner: &str) -> Result<Pod, String> {
    let mut template = options.pod.clone().unwrap_or_else(|| json!({}));
    let mut containers = take_list(&mut template, "/spec/containers");
    let mut container = if containers.is_empty() { json!({}) } else { containers.remove(0) };
    let (mut volumes, mut mounts) =
        (take_list(&mut template, "/spec/volumes"), take_list(&mut container, "/volumeMounts"));
    volumes.push(json!({ "name": "braid", "emptyDir": {} }));
    mounts.push(json!({ "name": "braid", "mountPath": FOLDER }));

    // Without a request, the scheduler would put every pod on the first node.
    let resources = options.resources.clone().unwrap_or(json!({ "requests": { "cpu": "100m", "memory": "128Mi" } }));
    let required =
        json!({ "name": CONTAINER, "image": options.image, "command": ["sh", "-c", IDLE], "volumeMounts": mounts });
    containers.insert(0, layered(json!({ "resources": resources }), &container, &required, "pod.spec.containers[0]")?);
    let containers = unprivileged(containers, "containers")?;
    let init_containers = unprivileged(take_list(&mut template, "/spec/initContainers"), "initContainers")?;

    let defaults = json!({ "spec": {
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000, "seccompProfile": { "type": "RuntimeDefault" },
        },
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 2,
    }});
    let required = json!({
        "metadata": {
            "name": format!("braid-{owner:.8}-{:06x}", fastrand::u32(..1 << 24)),
            "labels": { "app.kubernetes.io/name": "braid-worker", OWNER_LABEL: owner },
        },
        "spec": {
            "containers": containers,
            "initContainers": init_containers,
            "volumes": volumes,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": options.deadline.unwrap_or(DEFAULT_DEADLINE).as_secs(),
            "automountServiceAccountToken": false,
            "hostNetwork": false, "hostPID": false, "hostIPC": false, "shareProcessNamespace": false,
        },
    });
    let wanted = layered(defaults, &template, &required, "pod")?;
    let pod: Pod = serde_json::from_value(wanted.clone()).map_err(|error| format!("`pod` is not valid: {error}."))?;
    // The cluster never sees a field that is misspelled, so it could not say so.
    match first_difference(&wanted, &json!(pod), "pod", &|_, kept| kept.is_none()) {
        Some(key) => Err(format!("A pod has no field `{key}`.")),
        None => Ok(pod),
    }
}

/// Takes out a list that Braid adds to, since a merge would replace it whole.
fn take_list(from: &mut Value, pointer: &str) -> Vec<Value> {
    from.pointer_mut(pointer).and_then(|list| serde_json::from_value(list.take()).ok()).unwrap_or_default()
}

fn unprivileged(containers: Vec<Value>, list: &str) -> Result<Vec<Value>, String> {
    let defaults = json!({ "securityContext": { "capabilities": { "drop": ["ALL"] } } });
    let required = json!({ "securityContext": { "privileged": false, "allowPrivilegeEscalation": false } });
    let restrict = |(n, container)| layered(defaults.clone(), container, &required, &format!("pod.spec.{list}[{n}]"));
    containers.iter().enumerate().map(restrict).collect()
}

fn layered(mut defaults: Value, template: &Value, required: &Value, name: &str) -> Result<Value, String> {
    let contradicts = |ours: &Value, theirs: Option<&Value>| theirs.is_some_and(|it| !it.is_null() && it != ours);
    if let Some(key) = first_difference(required, template, name, &contradicts) {
        return Err(format!("Braid sets `{key}` itself. Take it out of the machine's table."));
    }
    json_patch::merge(&mut defaults, template);
    json_patch::merge(&mut defaults, required);
    Ok(defaults)
}

/// The path of the first plain value in `ours` for which `differs` holds, given what `theirs` has there.
fn first_difference(
    ours: &Value,
    theirs: &Value,
    path: &str,
    differs: &impl Fn(&Value, Option<&Value>) -> bool,
) -> Option<String> {
    let children: Vec<(String, &Value, Option<&Value>)> = match ours {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (format!("{path}.{key}"), it, theirs.get(key))).collect()
        }
        Value::Array(items) => {
            items.iter().zip(0..).map(|(it, n)| (format!("{path}[{n}]"), it, theirs.get(n))).collect()
        }
        _ => Vec::new(),
    };
    children.into_iter().find_map(|(path, ours, theirs)| match ours {
        Value::Object(_) | Value::Array(_) => first_difference(ours, theirs.unwrap_or(&Value::Null), &path, differs),
        _ => differs(ours, theirs).then_some(path),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(pod: Value) -> Result<Value, String> {
        let options = KubernetesOptions { image: "rust:1".into(), pod: Some(pod), ..Default::default() };
        manifest(&options, "0123456789ab").map(|pod| json!(pod))
    }

    #[test]
    fn a_template_adds_to_the_pod_and_may_change_its_user() {
        let container =
            json!({ "env": [{ "name": "CI", "value": "1" }], "volumeMounts": [{ "name": "c", "mountPath": "/c" }] });
        let spec = json!({
            "containers": [container, { "name": "db", "image": "postgres" }],
            "volumes": [{ "name": "c", "emptyDir": {} }],
            "securityContext": { "runAsUser": 7 },
        });
        let pod = made(json!({ "metadata": { "labels": { "team": "a" } }, "spec": spec })).unwrap();
        let (spec, worker) = (&pod["spec"], &pod["spec"]["containers"][0]);
        assert_eq!(pod["metadata"]["labels"].as_object().unwrap().len(), 3);
        assert_eq!((&worker["image"], &worker["env"][0]["name"]), (&json!("rust:1"), &json!("CI")));
        assert_eq!(worker["volumeMounts"][1]["mountPath"], FOLDER);
        assert_eq!(worker["securityContext"]["capabilities"]["drop"], json!(["ALL"]));
        assert_eq!(spec["containers"][1]["securityContext"], worker["securityContext"]);
        assert_eq!((&spec["containers"][1]["name"], &spec["volumes"][1]["name"]), (&json!("db"), &json!("braid")));
        assert_eq!(
            (&spec["securityContext"]["runAsUser"], &spec["securityContext"]["runAsNonRoot"]),
            (&json!(7), &json!(true))
        );
        assert_eq!(
            (&spec["automountServiceAccountToken"], &spec["activeDeadlineSeconds"]),
            (&json!(false), &json!(86_400))
        );
    }

    #[test]
    fn privileges_and_misspelled_fields_are_refused_by_name() {
        let privileged = json!({ "securityContext": { "privileged": true } });
        for (spec, key) in [
            (json!({ "hostNetwork": true }), "pod.spec.hostNetwork"),
            (json!({ "automountServiceAccountToken": true }), "pod.spec.automountServiceAccountToken"),
            (json!({ "containers": [privileged] }), "containers[0].securityContext.privileged"),
            (json!({ "containers": [{}, privileged] }), "containers[1].securityContext.privileged"),
            (json!({ "initContainers": [privileged] }), "initContainers[0].securityContext.privileged"),
            (json!({ "node_selector": { "pool": "ci" } }), "pod.spec.node_selector.pool"),
        ] {
            let error = made(json!({ "spec": spec })).unwrap_err();
            assert!(error.contains(&format!("{key}`")), "{error}");
        }
    }
}
