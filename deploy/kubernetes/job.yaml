# One sweep on a cluster of its own, which the operator deletes when the sweep ends.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: sweep
  labels: {app.kubernetes.io/part-of: sweepengine}
spec:
  job:
    spec:
      # A restarted sweep resumes; the deadline ends one that keeps failing.
      restartPolicy: OnFailure
      activeDeadlineSeconds: 86400
      automountServiceAccountToken: false
      securityContext: &user {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: job
          image: &image sweepengine:0.3.0
          # Status 1 means that some series failed and the rest are stored: no cause to restart.
          args:
            - sh
            - -c
            - |
              sweepengine run --config /config/sweep.toml \
                --scheduler "$DASK_SCHEDULER_ADDRESS" &
              trap 'kill $!; wait $!; exit' TERM
              wait $! || [ $? -eq 1 ]
          envFrom: &secret [{secretRef: {name: sweepengine-s3}}]
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &at-tmp {name: tmp, mountPath: /tmp}
            - &at-data {name: data, mountPath: /data, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        - &tmp {name: tmp, emptyDir: {}}
        - &data {name: data, persistentVolumeClaim: {claimName: sweepengine-data}}
        - {name: config, configMap: {name: sweepengine-config}}
  cluster:
    spec:
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: worker
              image: *image
              args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=2, --memory-limit=8GiB]
              envFrom: *secret
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext: *confined
              volumeMounts: [*at-tmp, *at-data]
          volumes: [*tmp, *data]
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler]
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
          selector: {dask.org/cluster-name: sweep, dask.org/component: scheduler}
          ports:
            - {name: tcp-comm, protocol: TCP, port: 8786}
            - {name: http-dashboard, protocol: TCP, port: 8787}
