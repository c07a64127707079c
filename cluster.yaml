# A Ray cluster on AWS: a small head, and spot workers that scale to zero. docs/cluster.md has the steps.
# Replace each value that holds zeros with the output of infra/stack.yaml that is named beside it.
cluster_name: actionseg
max_workers: 20
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: 000000000000.dkr.ecr.us-east-1.amazonaws.com/actionseg:latest # Image
  container_name: actionseg
  run_options: ["--ulimit nofile=65536:65536"]

initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1 |
    docker login --username AWS --password-stdin 000000000000.dkr.ecr.us-east-1.amazonaws.com

head_node_type: head
available_node_types:
  head:
    # One CPU for Ray, so that a quiet night needs no worker; the rest is the driver's.
    resources: {CPU: 1}
    node_config:
      <<: &node
        ImageId: ami-00000000000000000 # MachineImage
        SubnetIds: [subnet-00000000000000000] # Subnet
        SecurityGroupIds: [sg-00000000000000000] # SecurityGroup
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
      InstanceType: m7a.xlarge
      IamInstanceProfile: {Name: actionseg-head}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      <<: &worker
        <<: *node
        IamInstanceProfile: {Name: actionseg-worker}
        InstanceMarketOptions: {MarketType: spot}
      InstanceType: c7a.4xlarge
  # With the CPU workers, 80 cores decode for each GPU. docs/sizing.md says why.
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16, GPU: 1}
    node_config:
      <<: *worker
      InstanceType: g6.4xlarge

# The image holds everything. Ray's defaults for these would install other versions.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard, which takes the jobs, listens on the head's loopback only.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
