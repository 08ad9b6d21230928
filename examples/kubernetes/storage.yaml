# Holds the database. Any worker may become rank 0, so every pod mounts it. The file system must
# have working locks, as NFS 4, CephFS and Lustre with flock do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fabsweep
  namespace: fabsweep
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
