# All that Braid may do in the namespace of its workers. Whoever can make pods there can read its secrets, so give the
# workers a namespace that holds nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: braid
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: braid
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete, deletecollection]
  # Over a WebSocket, an exec counts as `get`, and from Kubernetes 1.35 as `create` too.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: braid
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: braid
subjects:
  - kind: ServiceAccount
    name: braid
