# All that fabsweep-cordon needs. It cannot touch pods, so it cannot evict any.
apiVersion: v1
kind: Namespace
metadata:
  name: fabsweep
  labels:
    # Workers use the host's network and RDMA devices.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fabsweep-cordon
  namespace: fabsweep
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fabsweep-cordon
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fabsweep-cordon
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fabsweep-cordon
subjects:
  - kind: ServiceAccount
    name: fabsweep-cordon
    namespace: fabsweep
---
# Kubernetes keeps the Events of nodes in the namespace "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fabsweep-cordon
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fabsweep-cordon
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fabsweep-cordon
subjects:
  - kind: ServiceAccount
    name: fabsweep-cordon
    namespace: fabsweep
