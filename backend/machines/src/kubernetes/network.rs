//! What the cluster says of a pod's network. Whether it does as it says is for the worker to try.

use super::Cluster;
use braid_workspace::remote::Container;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicySpec};
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};
use kube::{Api, ResourceExt};

pub(super) async fn container(cluster: &Cluster, pod: &Pod) -> Container {
    let policies = Api::<NetworkPolicy>::default_namespaced(cluster.client.clone()).list(&ListParams::default()).await;
    // Policies that may not be read are as good as none.
    let policies = policies.into_iter().flatten().filter_map(|policy| policy.spec);
    // Both lead to the API server: as this server reaches it, and as every pod is told to.
    let probes = vec![cluster.address.clone(), ("$KUBERNETES_SERVICE_HOST".into(), 443)];
    Container { has_policy: forbids_every_connection(policies, pod), probes }
}

/// Policies only add to each other, so one that allows something is enough for a way out.
fn forbids_every_connection(policies: impl Iterator<Item = NetworkPolicySpec>, pod: &Pod) -> bool {
    let applies = |policy: &NetworkPolicySpec| {
        let selector = Selector::try_from(policy.pod_selector.clone().unwrap_or_default());
        policy.policy_types.iter().flatten().any(|kind| kind == "Egress")
            && selector.is_ok_and(|selector| selector.matches(pod.labels()))
    };
    let rules: Vec<_> = policies.filter(applies).map(|policy| policy.egress.unwrap_or_default()).collect();
    !rules.is_empty() && rules.iter().all(Vec::is_empty)
}

#[test]
fn only_policies_that_select_the_pod_and_allow_nothing_close_its_network() {
    use serde_json::{Value, from_value, json};
    let pod: Pod = from_value(json!({ "metadata": { "labels": { "app": "a" } } })).unwrap();
    let is_closed =
        |all: &[&Value]| forbids_every_connection(all.iter().map(|it| from_value((*it).clone()).unwrap()), &pod);
    let policy = |app, kind, egress| json!({ "podSelector": { "matchLabels": { "app": app } }, "policyTypes": [kind], "egress": egress });
    let (deny, allow) =
        (policy("a", "Egress", json!([])), policy("a", "Egress", json!([{ "ports": [{ "port": 53 }] }])));
    assert!(is_closed(&[&deny]));
    assert!(is_closed(&[&deny, &policy("b", "Egress", json!([{}]))]));
    assert!(!is_closed(&[]));
    assert!(!is_closed(&[&deny, &allow]));
    assert!(!is_closed(&[&policy("b", "Egress", json!([])), &policy("a", "Ingress", json!([]))]));
}
