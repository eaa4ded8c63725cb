# The server itself, with its sub-agents in pods beside it. Set both images, and make the secret first:
#   kubectl create secret generic braid --from-literal=BRAID_TOKEN=… --from-literal=ANTHROPIC_API_KEY=…
#   kubectl port-forward braid-0 7420
# Most clusters forbid the sandbox's namespaces, so each command of the main agent asks first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: braid
data:
  config.toml: |
    sub_agent_machine = "cluster"
    max_parallel = 32

    [machines.cluster]
    kind = "kubernetes"
    image = "rust:1"
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: braid
spec:
  # A session is open in one process at a time.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: braid
  template:
    metadata:
      labels:
        app.kubernetes.io/name: braid
    spec:
      serviceAccountName: braid
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: braid
          # Built from deploy/Dockerfile.
          image: braid
          envFrom:
            - secretRef:
                name: braid
          env:
            - name: XDG_CONFIG_HOME
              value: /config
          ports:
            - containerPort: 7420
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /config/braid, readOnly: true }
            - { name: data, mountPath: /home/braid, subPath: home }
            - { name: data, mountPath: /workspace, subPath: workspace }
      volumes:
        - name: config
          configMap:
            name: braid
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 50Gi
