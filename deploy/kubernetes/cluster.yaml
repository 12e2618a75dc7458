# A long-lived cluster that grows with its work. Use it from a pod that has the label below,
# the secret and the data volume: sweepengine run … --scheduler tcp://sweepengine-scheduler:8786
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: sweepengine
  labels: {app.kubernetes.io/part-of: sweepengine}
spec:
  worker:
    replicas: 1
    spec:
      automountServiceAccountToken: false
      securityContext: &user {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: &image sweepengine:0.3.0
          args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=2, --memory-limit=8GiB]
          envFrom: [{secretRef: {name: sweepengine-s3}}]
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &at-tmp {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - &tmp {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: sweepengine-data}}
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: *user
      containers:
        - name: scheduler
          image: *image
          args: [dask, scheduler]
          env:
            # A sweep queues only a few short tasks per thread, too little for Dask's default
            # of 5 s to grow past a few workers.
            - {name: DASK_DISTRIBUTED__ADAPTIVE__TARGET_DURATION, value: 250ms}
          ports: [{name: tcp-comm, containerPort: 8786}, {name: http, containerPort: 8787}]
          readinessProbe: {httpGet: {path: /health, port: http}}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: *confined
          volumeMounts: [*at-tmp]
      volumes: [*tmp]
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: sweepengine, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786}
        - {name: http-dashboard, protocol: TCP, port: 8787}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: sweepengine
spec:
  cluster: sweepengine
  minimum: 1
  maximum: 50
