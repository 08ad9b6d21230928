# Starts mpijob.yaml, and so its hook, every night. Give it your copy of that file first:
#
#   kubectl -n fabsweep create configmap fabsweep-mpijob --from-file=mpijob.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fabsweep-schedule
  namespace: fabsweep
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fabsweep-schedule
  namespace: fabsweep
rules:
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [create, delete, get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fabsweep-schedule
  namespace: fabsweep
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fabsweep-schedule
subjects:
  - kind: ServiceAccount
    name: fabsweep-schedule
    namespace: fabsweep
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fabsweep-schedule
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fabsweep-schedule
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fabsweep-schedule
subjects:
  - kind: ServiceAccount
    name: fabsweep-schedule
    namespace: fabsweep
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fabsweep
  namespace: fabsweep
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: fabsweep-schedule
          restartPolicy: Never
          containers:
            - name: start
              image: fabsweep
              workingDir: /job
              command:
                - bash
                - -c
                - |
                  set -euo pipefail
                  # One worker for each node that could take one. Those on busy nodes are left out.
                  workers=$(kubectl get nodes --selector fabsweep/sweep=true --no-headers |
                    awk '$2 == "Ready"' | wc -l)
                  ((workers >= 2)) || { echo "only $workers nodes to sweep" >&2; exit 1; }
                  size='{"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": '$workers'}}}}'
                  kubectl delete -f mpijob.yaml --ignore-not-found
                  kubectl patch -f mpijob.yaml --local --type merge --patch "$size" -o json |
                    kubectl create -f -
                  # A launcher that cannot be placed would leave the workers holding their nodes.
                  kubectl wait -f mpijob.yaml --for jsonpath='{.status.completionTime}' \
                    --timeout 50m || { kubectl delete -f mpijob.yaml; exit 1; }
                  kubectl wait -f mpijob.yaml --for condition=Succeeded --timeout 0
              volumeMounts:
                - {name: job, mountPath: /job}
          volumes:
            - name: job
              configMap: {name: fabsweep-mpijob}
