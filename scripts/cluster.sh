#!/usr/bin/env bash
# A Kubernetes cluster of two nodes on this machine, for tests and benchmarks. It needs root and control groups of
# version 1, and lives in namespaces that have no route out. Nothing of it outlasts the command that it is started for.
#
#   cluster.sh possible                  succeed if this machine can hold one
#   cluster.sh with BRAID COMMAND...     run a command in the cluster's network, with that binary in the workers' image
#
# The command gets KUBECONFIG, kubectl, BRAID_TEST_CONTEXT and BRAID_TEST_IMAGE. It can do these to a node:
#
#   cluster.sh unplug|plug NODE          cut it off without closing its connections, or connect it again
#   cluster.sh wall|unwall NODE          keep its pods from the network, as an enforced policy would, or stop that
#   cluster.sh drop-streams NODE         restart its kubelet, which ends every exec stream and no process
set -euo pipefail

self=$(readlink -f "${BASH_SOURCE[0]}")
tools=${BRAID_CLUSTER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/braid/cluster}
export BRAID_CLUSTER_TOOLS=$tools PATH=$tools/conda/bin:$PATH:/usr/sbin
state=${BRAID_CLUSTER_STATE:-}

kubernetes_version=1.34.3
nodes=(1 2)
api=10.77.0.1
controllers=(blkio cpu cpuacct cpuset devices freezer memory pids systemd)

# Tries a command until it succeeds.
patiently() {
  local tries=900
  until "$@" &>/dev/null; do
    ((tries--)) || { echo "cluster.sh: gave up on: $*" >&2 && return 1; }
    sleep 0.1
  done
}

possible() { [ "$(id -u)" = 0 ] && [ -d /sys/fs/cgroup/memory ] && command -v micromamba >/dev/null; }

# Debian's packages are only unpacked, since installing them would start services.
install() {
  "$(dirname "$self")/packages.sh" iproute2:ip openssl:openssl git:git binutils:strip
  mkdir -p "$tools/debian"
  [ -x "$tools/conda/bin/kubectl" ] || micromamba create -qy -p "$tools/conda" -c conda-forge \
    kubernetes-{server,node,client}="$kubernetes_version"
  [ -x "$tools/debian/usr/bin/etcd" ] || (
    cd "$tools" && apt-get -qq update
    apt-get -qq -o APT::Sandbox::User=root download busybox-static containerd containernetworking-plugins runc etcd-server
    for package in ./*.deb; do dpkg-deb --extract "$package" debian && rm "$package"; done
  )
}

# One authority, and one certificate that is both the API server's and that of an administrator.
make_credentials() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2)
  "${new[@]}" -subj /CN=authority -keyout ca.key -out ca.crt
  "${new[@]}" -subj /O=system:masters/CN=all -keyout all.key -out all.crt -CA ca.crt -CAkey ca.key \
    -addext "subjectAltName=IP:$api" -addext basicConstraints=CA:FALSE
  openssl genrsa -out tokens.key
  kubectl config set-cluster own --server "https://$api:6443" --certificate-authority "$state/ca.crt"
  kubectl config set-credentials own --client-certificate "$state/all.crt" --client-key "$state/all.key"
  kubectl config set-context own --cluster own --user own
  kubectl config use-context own
}

# Three images, each the one before and more: busybox alone, the libraries that Braid needs, and Braid with git and bash.
make_images() {
  local braid=$1 programs=("$(command -v bash)" "$(command -v git)")
  mkdir -p image/{bin,usr/bin} && mkdir -m 1777 image/tmp
  cp "$(find "$tools/debian" -path '*bin/busybox' -type f)" image/bin/
  image/bin/busybox --list | grep -vx busybox | xargs -I{} ln -s busybox image/bin/{}
  save_image busybox
  ldd "$braid" "${programs[@]}" | grep -v ':$' | grep -o '/[^ ]*' | sort -u | xargs cp --parents -Lt image
  save_image libc
  cp "${programs[@]}" image/usr/bin/
  strip -o image/usr/bin/braid "$braid"
  save_image tools
}

# Writes `image` in the layout of `docker save`. Its default command makes it fit to hold a pod's namespaces too.
save_image() {
  local layer
  tar -cf layer.tar -C image .
  layer=sha256:$(sha256sum <layer.tar | cut -c-64)
  cat >config.json <<END
{"os": "linux", "architecture": "$(dpkg --print-architecture)", "rootfs": {"type": "layers", "diff_ids": ["$layer"]},
 "config": {"Cmd": ["sleep", "100000"], "Env": ["PATH=/usr/bin:/bin"]}}
END
  echo "[{\"RepoTags\": [\"localhost/braid-test:$1\"], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >manifest.json
  tar -cf "$1.image" manifest.json config.json layer.tar
}

# This process's control group for one controller.
control_group() { echo "/sys/fs/cgroup/$1$(sed -nE "s/^[0-9]+:(name=)?$1://p" /proc/self/cgroup)"; }

# Moves this process to new control groups below its present ones, whose limits so still hold.
descend() {
  local controller above
  for controller in "${controllers[@]}"; do
    above=$(control_group "$controller")
    mkdir "$above/$1"
    [ "$controller" != cpuset ] || cp "$above"/cpuset.{cpus,mems} "$above/$1/"
    echo 0 >"$above/$1/cgroup.procs"
  done
}

# A kubelet would change the whole machine's settings. Those of the network are the namespace's own.
freeze_kernel_settings() {
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
}

launch() {
  descend "$(basename "$state")"
  exec unshare --net --mount --pid --ipc --uts --fork --mount-proc --kill-child "$self" control_plane
}

# The first process of the cluster's namespaces, with which all others end.
control_plane() {
  local n client=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port=0)
  PATH=$tools/debian/usr/bin:$tools/debian/usr/sbin:$PATH
  freeze_kernel_settings
  mount -t tmpfs run /run
  ip link set lo up
  ip link add switch up type bridge
  ip address add "$api/24" dev switch
  etcd --data-dir /run/etcd &>logs/etcd &
  kube-apiserver --{bind,advertise}-address="$api" --etcd-servers=http://localhost:2379 --authorization-mode=RBAC \
    --tls-cert-file=all.crt --tls-private-key-file=all.key --client-ca-file=ca.crt --service-cluster-ip-range=10.79.0.0/24 \
    --kubelet-client-certificate=all.crt --kubelet-client-key=all.key --kubelet-preferred-address-types=InternalIP \
    --service-account-{key,signing-key}-file=tokens.key --service-account-issuer=https://cluster.invalid &>logs/api &
  for n in "${nodes[@]}"; do
    ip netns add "node$n"
    ip link add "node$n" up master switch type veth peer eth0 netns "node$n"
    ip route add "10.78.$n.0/24" via "10.77.0.1$n"
    (descend "node$n" && exec nsenter "--net=/run/netns/node$n" \
      unshare --cgroup --mount --pid --ipc --uts --fork --mount-proc "$self" node "$n") &>"logs/node$n" &
  done
  patiently kubectl get --raw /readyz
  kube-scheduler "${client[@]}" &>logs/scheduler &
  kube-controller-manager "${client[@]}" --root-ca-file=ca.crt --service-account-private-key-file=tokens.key \
    --flex-volume-plugin-dir=/run/flex &>logs/controllers &
  wait
}

# Gives a node its own view of all that a kubelet looks at.
furnish_node() {
  local controller setting
  freeze_kernel_settings
  umount --recursive /sys/fs/cgroup
  mount -t sysfs sys /sys
  mount -t tmpfs groups /sys/fs/cgroup
  for controller in "${controllers[@]}"; do
    mount --mkdir -t cgroup -o "${controller/systemd/none,name=systemd}" group "/sys/fs/cgroup/$controller"
  done
  mount -t tmpfs run /run
  mkdir lib log && mount --bind lib /var/lib && mount --bind log /var/log
  mount --make-rshared /
  # It refuses to start unless it reads these values, so it reads them from plain files.
  for setting in kernel/panic:10 kernel/panic_on_oops:1 vm/panic_on_oom:0 vm/overcommit_memory:1 \
    kernel/keys/root_maxbytes:25000000 kernel/keys/root_maxkeys:1000000; do
    echo "${setting#*:}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%:*}"
  done
}

node() {
  local n=$1 image socket=/run/containerd/containerd.sock
  mkdir -p "node$n/cni" && cd "node$n"
  furnish_node
  hostname "node$n"
  ip link set lo up
  ip link set eth0 up
  ip address add "10.77.0.1$n/24" dev eth0
  cat >cni/pods.conflist <<END
{"name": "pods", "cniVersion": "1.0.0", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.78.$n.0/24"}}]}
END
  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
cni = { conf_dir = "$PWD/cni", bin_dir = "$tools/debian/usr/lib/cni" }
sandbox_image = "localhost/braid-test:busybox"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$socket
authentication: { x509: { clientCAFile: $state/ca.crt } }
evictionHard: { memory.available: 100Mi }
imageGCHighThresholdPercent: 100
volumePluginDir: /run/flex
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
END
  containerd --config containerd.toml &
  patiently test -S "$socket"
  for image in ../*.image; do ctr --namespace k8s.io images import "$image"; done
  patiently kubectl get --raw /readyz
  mkfifo restart
  while true; do
    kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "10.77.0.1$n" &
    read -r _ <restart
    kill -KILL $!
    wait $! || true
  done
}

is_ready() {
  [ "$(kubectl get nodes --no-headers | grep -cw Ready)" = ${#nodes[@]} ] &&
    [ -z "$(kubectl get nodes -o 'jsonpath={..taints}')" ]
}

stop() {
  local controller group
  { kill -KILL "$launcher" && wait "$launcher"; } 2>/dev/null || true
  for controller in "${controllers[@]}"; do
    group=$(control_group "$controller")/$(basename "$state")
    [ ! -d "$group" ] || patiently find "$group" -depth -type d -exec rmdir {} +
  done
  rm -rf "$state"
}

with() {
  local braid
  possible || { echo "cluster.sh: a cluster needs root, micromamba and control groups of version 1." >&2 && exit 1; }
  braid=$(readlink -f "$1")
  install
  state=$(mktemp -dt braid-cluster-XXXXXX)
  export BRAID_CLUSTER_STATE=$state KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/cache
  export BRAID_TEST_CONTEXT=own BRAID_TEST_IMAGE=localhost/braid-test:tools
  # No proxy can be reached from inside.
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  launcher=
  trap stop EXIT
  (cd "$state" && mkdir logs && make_credentials &>logs/credentials && make_images "$braid")
  (cd "$state" && exec "$self" launch) </dev/null &>"$state/logs/launch" &
  launcher=$!
  export BRAID_CLUSTER_PID=$launcher
  patiently test -e "$state/logs/api"
  nsenter --target "$launcher" --net "$self" patiently is_ready || { tail -n 5 "$state"/logs/* >&2 && exit 1; }
  nsenter --target "$launcher" --net "${@:2}"
}

in_cluster() { nsenter --target "${BRAID_CLUSTER_PID:?}" --net --mount "$@"; }

case ${1:-} in
  possible | with | launch | control_plane | node | patiently) "$@" ;;
  unplug) in_cluster ip link set "$2" nomaster ;;
  plug) in_cluster ip link set "$2" master switch && patiently is_ready ;;
  wall) in_cluster ip -netns "$2" rule add from "10.78.${2#node}.0/24" blackhole ;;
  unwall) in_cluster ip -netns "$2" rule delete from "10.78.${2#node}.0/24" blackhole ;;
  drop-streams) echo >"${state:?}/$2/restart" ;;
  *) sed -n '2,12s/^# \?//p' "$self" >&2 && exit 2 ;;
esac
