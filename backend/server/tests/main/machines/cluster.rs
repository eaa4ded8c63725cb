//! A real cluster, which `make test-cluster` supplies. Each test has a namespace of its own, set up from
//! `deploy/kubernetes`, and Braid has only the rights of the service account there.

use super::{commit_all, one_task, places, results_there, until_printed};
use crate::fixture::{Fixture, USER_CONFIG, finish, of_type, soon};
use crate::server::{Events, SERVE, Server, accepted};
use braid_testkit::{Script, Step, bash, say, task};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/kubernetes");

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run these tests with `make test-cluster`."))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

struct Cluster {
    fixture: Fixture,
    namespace: String,
}

impl Cluster {
    /// `table` is added to the machine's.
    fn new(script: Script, image: &str, table: &str) -> Self {
        let namespace = format!("braid-test-{:08x}", fastrand::u32(..));
        let cluster = Self { fixture: Fixture::new(script), namespace };
        cluster.kubectl(&format!("create namespace {}", cluster.namespace));
        cluster
            .kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce=restricted", cluster.namespace));
        cluster.kubectl(&format!("apply -f {DEPLOY}/rbac.yaml -f {DEPLOY}/network-policy.yaml"));
        cluster.kubectl("wait --for=create serviceaccount/default");
        let mut config: Value =
            serde_json::from_str(&cluster.kubectl("config view --minify --flatten -o json")).unwrap();
        config["users"][0]["user"] = json!({ "token": cluster.kubectl("create token braid") });
        cluster.fixture.write("home/.kube/config", config.to_string());
        cluster.configure(image, table);
        cluster
    }

    fn configure(&self, image: &str, table: &str) {
        let machine =
            format!("[machines.pods]\nkind = 'kubernetes'\nimage = '{image}'\nnamespace = '{}'", self.namespace);
        let resources = if table.contains("resources") { "" } else { "resources.requests.cpu = '10m'" };
        let config = format!("sub_agent_machine = 'pods'\nmax_parallel = 32\n{machine}\n{resources}\n{table}");
        self.fixture.write(USER_CONFIG, config);
    }

    fn kubectl(&self, arguments: &str) -> String {
        let (context, namespace) = (setting("BRAID_TEST_CONTEXT"), &self.namespace);
        output(Command::new("kubectl").args(["--context", &context, "-n", namespace]).args(arguments.split(' ')))
    }

    fn pods(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.kubectl("get pods -o json")).unwrap()["items"].as_array().unwrap().clone()
    }

    async fn until_pods(&self, condition: impl Fn(&[Value]) -> bool) {
        soon(async {
            while !condition(&self.pods()) {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        })
        .await;
    }

    /// A server, and a session in `mode` whose main agent is delegating. In full mode, nothing is asked.
    async fn delegate(&self, mode: &str) -> (Server, String, Events) {
        let server = Server::start(self.fixture.braid(&SERVE).env("BRAID_MODE", mode)).await;
        let session = server.say("Delegate").await;
        let events = server.events(&session).await;
        (server, session, events)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.kubectl(&format!("delete namespace {} --wait=false", self.namespace));
    }
}

fn image() -> String {
    setting("BRAID_TEST_IMAGE")
}

/// The next record that says why a sub-agent waits, beyond the usual steps of a start.
async fn next_hold_up(events: &mut Events) -> (String, String) {
    loop {
        let placed = events.next_of("placed").await;
        if let Some(wait @ ("room" | "quota" | "image")) = placed["wait"].as_str() {
            return (wait.into(), placed["detail"].as_str().unwrap().into());
        }
    }
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn thirty_two_sub_agents_work_across_the_nodes_and_merge_back() {
    let tasks = (1..32).fold(task("0", "Part 0."), |step, n| step.task(&n.to_string(), &format!("Part {n}.")));
    let mut script = Script::new().agent("Delegate", [tasks, say("Done.")]);
    for n in 0..32 {
        let work = bash(&format!("hostname > part{n}; sed -i 's/^line {n}$/done {n}/' all; git status --short"));
        script = script.agent(&format!("Part {n}."), [work, say("Done.").gate("all")]);
    }
    let cluster = Cluster::new(script, &image(), "");
    let lines = |word: &str| (0..32).map(|n| format!("{word} {n}\n-\n-\n")).collect::<String>();
    cluster.fixture.write("work/all", lines("line"));
    commit_all(&cluster.fixture);
    let (_server, _, mut events) = cluster.delegate("full").await;
    let mut records = Vec::new();
    while of_type(&records, "tool_call_result").count() < 32 {
        records.extend(events.until("tool_call_result").await);
    }

    let pods = cluster.pods();
    assert_eq!(pods.len(), 32);
    assert!(
        pods.iter().all(|pod| pod["spec"]["volumes"] == json!([{ "name": "braid", "emptyDir": {} }])),
        "{}",
        pods[0]
    );
    assert!(of_type(&records, "files_changed").all(|it| it["guessed"] == false), "writes in a pod are not watched");
    cluster.fixture.model.release("all");
    events.until("run_finished").await;
    let nodes: BTreeSet<&str> = places(&records).iter().map(|place| place.split('/').next().unwrap()).collect();
    let hosts: BTreeSet<String> = (0..32).map(|n| cluster.fixture.read(&format!("work/part{n}"))).collect();
    assert!(nodes.len() >= 2 && hosts.len() == 32, "{nodes:?} {hosts:?}");
    assert_eq!((cluster.fixture.read("work/all"), cluster.pods().len()), (lines("done"), 0));
}

/// Steps whose second command runs until something ends it.
fn interrupted_steps() -> [Step; 4] {
    let first = bash("echo kept > kept; git add kept; git commit -qm Kept");
    [first, bash("echo half > half; echo begun; sleep 600"), bash("ls; git log --format=%s"), say("Done.")]
}

async fn interrupted() -> (Cluster, Server, String, Events) {
    let cluster = Cluster::new(one_task(interrupted_steps()), &image(), "");
    cluster.fixture.write("work/a", "a\n");
    commit_all(&cluster.fixture);
    let (server, session, mut events) = cluster.delegate("full").await;
    until_printed(&mut events, "begun").await;
    (cluster, server, session, events)
}

/// The command was not run again, the rest was done in a new pod from the recorded files, and no pod is left.
async fn assert_goes_on(cluster: &Cluster, events: &mut Events) {
    events.next_of("placed").await;
    events.until("run_finished").await;
    let results = results_there(&cluster.fixture);
    assert!(results[1].contains("unknown") && results[2].trim() == "a\nkept\nKept\nFirst", "{results:?}");
    assert_eq!(
        (cluster.fixture.read("work/kept"), cluster.fixture.path("work/half").exists()),
        ("kept\n".into(), false)
    );
    assert_eq!(cluster.pods(), Vec::<Value>::new());
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_pod_is_evicted() {
    let (cluster, _server, _, mut events) = interrupted().await;
    let name = cluster.pods()[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": name } });
    cluster.fixture.write("eviction.json", eviction.to_string());
    let address = format!("/api/v1/namespaces/{}/pods/{name}/eviction", cluster.namespace);
    cluster.kubectl(&format!("create --raw {address} -f {}", cluster.fixture.path("eviction.json").display()));
    assert_goes_on(&cluster, &mut events).await;
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn braid_is_killed() {
    let (cluster, server, session, _) = interrupted().await;
    server.end(Signal::KILL).await;
    cluster.until_pods(|pods| pods[0]["status"]["phase"] == "Succeeded").await;
    let server = Server::start(cluster.fixture.braid(&SERVE).env("BRAID_MODE", "full")).await;
    server.post(&format!("{session}/resume"), json!({})).await;
    let mut events = server.events(&session).await;
    events.until("interrupted").await;
    assert_goes_on(&cluster, &mut events).await;
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn stopping_or_shutting_down_leaves_no_pod() {
    let (cluster, server, session, mut events) = interrupted().await;
    server.post(&format!("{session}/stop"), json!({})).await;
    events.until("run_finished").await;
    assert_eq!((cluster.fixture.read("work/half"), cluster.pods().len()), ("half\n".into(), 0));

    let (cluster, server, ..) = interrupted().await;
    server.end(Signal::TERM).await;
    assert_eq!(cluster.pods().len(), 0);

    // One that finds no room would never end by itself.
    cluster.configure(&image(), "resources.requests.cpu = '5000'");
    let (server, _, mut events) = cluster.delegate("full").await;
    next_hold_up(&mut events).await;
    server.end(Signal::TERM).await;
    assert_eq!(cluster.pods().len(), 0);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_next_braid_deletes_a_pod_that_only_a_second_container_keeps_running() {
    let second = format!("{{ name = 'db', image = '{}', command = ['sleep', '600'] }}", image());
    let cluster = Cluster::new(
        one_task([bash("echo begun; sleep 600")]),
        &image(),
        &format!("pod.spec.containers = [{{}}, {second}]"),
    );
    let (server, _, mut events) = cluster.delegate("full").await;
    until_printed(&mut events, "begun").await;
    server.end(Signal::KILL).await;
    cluster.until_pods(|pods| pods[0]["status"]["containerStatuses"].to_string().contains("terminated")).await;
    finish(&mut cluster.fixture.braid(&["doctor"])).await;
    assert_eq!(cluster.pods().len(), 0);
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn a_sub_agent_says_why_it_waits() {
    let cluster = Cluster::new(one_task([bash("touch a"), say("Done.")]), &image(), "resources.requests.cpu = '5000'");
    for (image, table, wait, words) in [
        (&*image(), "resources.requests.cpu = '5000'", "room", "Insufficient cpu"),
        ("localhost:1/missing:1", "", "image", "localhost:1/missing:1"),
        (&*image(), "pod.spec.initContainers = [{ name = 'a', image = 'localhost:1/init:1' }]", "image", "init:1"),
    ] {
        cluster.configure(image, table);
        let (server, session, mut events) = cluster.delegate("full").await;
        let (kind, detail) = next_hold_up(&mut events).await;
        assert!(kind == wait && detail.contains(words), "{kind} {detail}");
        server.post(&format!("{session}/stop"), json!({})).await;
        cluster.until_pods(<[_]>::is_empty).await;
    }

    cluster.configure(&image(), "");
    cluster.kubectl("create quota none --hard=pods=0");
    cluster.kubectl("wait --for=jsonpath={.status.used.pods}=0 quota/none");
    let (_server, _, mut events) = cluster.delegate("full").await;
    let (kind, detail) = next_hold_up(&mut events).await;
    assert!(kind == "quota" && detail.starts_with("exceeded quota: none"), "{kind} {detail}");
    cluster.kubectl("delete quota none");
    events.until("run_finished").await;
    assert!(cluster.fixture.path("work/a").exists());
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn without_a_policy_a_command_asks_first() {
    let cluster = Cluster::new(one_task([bash("touch a"), bash("touch b"), say("Done.")]), &image(), "");
    cluster.kubectl("delete networkpolicy --all");
    assert_asks_once(&cluster).await;
}

async fn assert_asks_once(cluster: &Cluster) {
    let (server, session, mut events) = cluster.delegate("sandbox").await;
    let request = events.next_of("approval_requested").await;
    assert_eq!(request["grant"], "network:pods");
    accepted(server.deciding(&session, &request, json!({ "decision": "approve", "for_session": true }))).await;
    assert_eq!(of_type(&events.until("run_finished").await, "approval_requested").count(), 0);
    assert!(cluster.fixture.path("work/b").exists());
    let doctor = finish(&mut cluster.fixture.braid(&["doctor"])).await.stdout;
    assert!(doctor.contains("ok    machine  pods: a worker ran on") && doctor.contains("will ask first"), "{doctor}");
}

#[tokio::test]
#[ignore = "needs a cluster"]
async fn the_manifest_for_the_server_is_admitted() {
    let cluster = Cluster::new(Script::new(), &image(), "");
    let applied = cluster.kubectl(&format!("apply --dry-run=server --warnings-as-errors -f {DEPLOY}/server.yaml"));
    assert!(applied.contains("statefulset.apps/braid created"), "{applied}");
}

/// What can only be done to the cluster that `scripts/cluster.sh` starts.
mod own {
    use super::*;

    fn script(arguments: &[&str]) {
        output(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/cluster.sh")).args(arguments));
    }

    /// Puts the cluster right again when it is dropped.
    struct Fault(&'static str, String);

    impl Fault {
        fn begin(verb: &str, undo: &'static str, node: &str) -> Self {
            script(&[verb, node]);
            Self(undo, node.into())
        }
    }

    impl Drop for Fault {
        fn drop(&mut self) {
            script(&[self.0, &self.1]);
        }
    }

    fn node_of(cluster: &Cluster) -> String {
        cluster.pods()[0]["spec"]["nodeName"].as_str().unwrap().into()
    }

    #[tokio::test]
    #[ignore = "needs a cluster"]
    async fn a_node_dies() {
        let (cluster, _server, _, mut events) = interrupted().await;
        let _dead = Fault::begin("unplug", "plug", &node_of(&cluster));
        assert_goes_on(&cluster, &mut events).await;
    }

    #[tokio::test]
    #[ignore = "needs a cluster"]
    async fn the_stream_drops() {
        let (cluster, _server, _, mut events) = interrupted().await;
        script(&["drop-streams", &node_of(&cluster)]);
        assert_goes_on(&cluster, &mut events).await;
    }

    #[tokio::test]
    #[ignore = "needs a cluster"]
    async fn a_policy_that_is_not_enforced_is_found_out() {
        let cluster = Cluster::new(one_task([bash("touch a"), bash("touch b"), say("Done.")]), &image(), "");
        assert_asks_once(&cluster).await;
    }

    #[tokio::test]
    #[ignore = "needs a cluster"]
    async fn behind_a_wall_a_pod_reaches_a_host_only_through_the_server() {
        let cluster = Cluster::new(Script::new(), &image(), "[web]\nallow_private = true");
        let _walls = ["node1", "node2"].map(|node| Fault::begin("wall", "unwall", node));
        // The model's server stands for any host. Only this server's loopback has it.
        let models = format!("{}/models", cluster.fixture.model.url());
        cluster.fixture.model.set_script(one_task([bash("id -u"), bash(&format!("wget -qO- {models}")), say("Done.")]));
        let (server, session, mut events) = cluster.delegate("sandbox").await;
        let request = events.next_of("approval_requested").await;
        assert_eq!(request["grant"], "host:127.0.0.1");
        accepted(server.deciding(&session, &request, json!({ "decision": "approve" }))).await;
        events.until("run_finished").await;
        let results = results_there(&cluster.fixture);
        assert!(results[0].trim() == "1000" && results[1].contains("scripted"), "{results:?}");
    }

    #[tokio::test]
    #[ignore = "needs a cluster"]
    async fn an_image_without_braid_is_sent_it_or_says_what_it_needs() {
        let cluster = Cluster::new(one_task([bash("touch a"), say("Done.")]), "localhost/braid-test:libc", "");
        cluster.delegate("full").await.2.until("run_finished").await;
        assert!(cluster.fixture.path("work/a").exists());

        cluster.configure("localhost/braid-test:busybox", "");
        let doctor = finish(&mut cluster.fixture.braid(&["doctor"])).await.stdout;
        assert!(
            doctor.contains("FAIL  machine  pods: It has no braid") && doctor.contains("does not run there"),
            "{doctor}"
        );
        assert_eq!(cluster.pods().len(), 0);
    }
}
