# Every night, sweep the series that are new or have changed, on the cores of one pod, and log the
# new events. A quiet night logs nothing.
# For more, apply cluster.yaml and add --scheduler tcp://sweepengine-scheduler:8786 below.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sweep-nightly
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A restarted sweep resumes. The restarts outlast a killed pod's lock, which holds 5 minutes.
      backoffLimit: 8
      activeDeadlineSeconds: 72000
      template:
        metadata:
          labels: {app.kubernetes.io/part-of: sweepengine}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: sweep
              image: sweepengine:0.3.0
              args:
                - sh
                - -c
                - |
                  sweepengine run --config /config/sweep.toml --store "$STORE" --workers 4 --quiet &
                  trap 'kill $!; wait $!; exit' TERM
                  wait $!
                  status=$?
                  [ $status -gt 1 ] || sweepengine events "$STORE" --new --format csv || exit
                  exit $status
              env: [{name: STORE, value: "s3://sweeps/run.zarr"}]
              envFrom: [{secretRef: {name: sweepengine-s3}}]
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: data, mountPath: /data, readOnly: true}
                - {name: config, mountPath: /config, readOnly: true}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: data, persistentVolumeClaim: {claimName: sweepengine-data}}
            - {name: config, configMap: {name: sweepengine-config}}
      # Status 1 means that some series failed and the rest are stored: trying again would not help.
      podFailurePolicy:
        rules:
          - {action: FailJob, onExitCodes: {operator: In, values: [1]}}
