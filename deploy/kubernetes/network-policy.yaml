# Workers get no network of their own. A command reaches the hosts that you allow through its exec stream and the server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: braid-workers
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: braid-worker
  policyTypes: [Ingress, Egress]
