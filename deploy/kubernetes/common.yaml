# What the other manifests need, besides this secret:
#   kubectl create secret generic sweepengine-s3 --from-env-file=s3.env
# s3.env sets AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, outside AWS, AWS_ENDPOINT_URL.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sweepengine-config
data:
  sweep.toml: |
    input = ["/data"]
    store = "s3://sweeps/run.zarr"
    method = ["dbscan", "kmeans"]
---
# The input files. The workers read them, so every pod mounts the volume.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sweepengine-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
---
# Whoever reaches a scheduler or a worker can run code in it and read its secret. So only pods
# with this label, in this namespace, and the operator are let in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sweepengine
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: sweepengine}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: sweepengine}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
      ports:
        - port: 8786
        - port: 8787
