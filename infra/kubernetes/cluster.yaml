# Needs KubeRay 1.6 or later, which makes the Secret `actionseg` with Ray's token.
# Replace the image with your build of infra/Dockerfile, here and in nightly.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  # Bind this to a role that reads the source and writes the results, as DataAccess in ../stack.yaml does.
  name: actionseg
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: actionseg
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "1"}
    template:
      spec:
        serviceAccountName: actionseg
        containers:
          - name: head
            image: registry.example.com/actionseg:latest
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: actionseg
          containers:
            - name: worker
              image: registry.example.com/actionseg:latest
              resources:
                limits: {cpu: "14", memory: 28Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: actionseg
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: registry.example.com/actionseg:latest
              resources:
                limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: actionseg
spec:
  podSelector:
    matchLabels: {ray.io/cluster: actionseg}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: actionseg}
    - from:
        - podSelector:
            matchLabels: {app: actionseg-nightly}
      ports: [{port: 8265}]
