# Sweeps the nodes labelled fabsweep/sweep=true, then runs the hook. Needs the Kubeflow MPI
# Operator, rbac.yaml, storage.yaml and priority.yaml. Set the image, the workers' replicas and
# their resources. Workers that find no idle node in PLACEMENT_SECONDS are left out.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: fabsweep
  namespace: fabsweep
spec:
  slotsPerWorker: 1
  # A launcher that waited for all workers might never start, and nor would its deadline.
  launcherCreationPolicy: AtStartup
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 0
    activeDeadlineSeconds: 3000
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          serviceAccountName: fabsweep-cordon
          # On the workers' network, but on another node: mpirun would run that node's rank here.
          hostNetwork: true
          dnsPolicy: ClusterFirstWithHostNet
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      fabsweep/role: worker
          containers:
            - name: launcher
              image: fabsweep
              command:
                - bash
                - -c
                - |
                  # The operator lists the workers that run. Give the others some time.
                  until
                    sh /etc/mpi/discover_hosts.sh >/tmp/hosts
                    placed=$(wc -l </tmp/hosts) wanted=$(wc -l </etc/mpi/hostfile)
                    ((placed >= wanted || SECONDS >= PLACEMENT_SECONDS))
                  do sleep 2; done
                  echo "$placed of $wanted workers were placed"
                  fabsweep-launch --hostfile /tmp/hosts -- --db /data/sweep.db $SWEEP_OPTIONS
                  # 0, 1 and 3 are verdicts. After anything else the newest run is not this one.
                  case $? in 0 | 1 | 3) ;; *) exit 2 ;; esac
                  fabsweep-cordon --db /data/sweep.db $HOOK_OPTIONS
              env:
                - {name: SWEEP_OPTIONS, value: ""}
                - {name: HOOK_OPTIONS, value: ""} # --apply, once you agree with what the hook prints
                - {name: PLACEMENT_SECONDS, value: "300"}
                - name: FABSWEEP_NOTIFY_URL
                  valueFrom:
                    secretKeyRef: {name: fabsweep-notify, key: url, optional: true}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: fabsweep}
    Worker:
      replicas: 16
      template:
        metadata:
          labels:
            fabsweep/role: worker
        spec:
          automountServiceAccountToken: false
          priorityClassName: fabsweep
          # A pod with a network of its own sees none of the ports' counters.
          hostNetwork: true
          dnsPolicy: ClusterFirstWithHostNet
          nodeSelector:
            fabsweep/sweep: "true"
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      fabsweep/role: worker
          containers:
            - name: worker
              image: fabsweep
              # sshd hides its environment, so a shell stays as process 1 to show NODE_NAME.
              # When the pod is preempted it stops the sweep, or its node would seem to have died.
              command:
                - sh
                - -c
                - |
                  trap 'kill $(pidof fabsweep-run) && sleep 10; exit' TERM
                  ssh-keygen -A
                  /usr/sbin/sshd -D -e &
                  wait $!
              env:
                - name: NODE_NAME
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
              resources:
                limits:
                  nvidia.com/gpu: 8 # all of a node's, so that no training job shares it
                  rdma/hca: 1 # as your RDMA device plugin names it
              securityContext:
                capabilities:
                  add: [IPC_LOCK, SYS_CHROOT]
              readinessProbe:
                tcpSocket: {port: 2222}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: fabsweep}
