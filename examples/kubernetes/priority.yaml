# Sweeps take only idle nodes, and any pod of the default priority, 0, preempts them.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: fabsweep
value: -10
preemptionPolicy: Never
description: Fabric sweeps, which give way to every other pod.
