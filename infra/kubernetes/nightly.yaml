apiVersion: batch/v1
kind: CronJob
metadata:
  name: actionseg-nightly
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 14400
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 82800
      template:
        metadata:
          labels: {app: actionseg-nightly}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: submit
              image: registry.example.com/actionseg:latest
              workingDir: /home/ray/actionseg
              command: [ray, job, submit, --address, "http://actionseg-head-svc:8265", --working-dir, ., --]
              args: [python, jobs/nightly.py, "s3://my-results/nightly.toml"]
              env:
                - {name: RAY_AUTH_MODE, value: token}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: actionseg, key: auth_token}
              resources:
                limits: {cpu: 500m, memory: 1Gi}
