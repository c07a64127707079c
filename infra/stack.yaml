AWSTemplateFormatVersion: "2010-09-09"
Description: What the actionseg cluster in cluster.yaml needs, with its nightly schedule and alarms.

Parameters:
  SourceBucket:
    Type: String
    Description: The existing bucket of videos. It is only ever read.
  Vpc:
    Type: AWS::EC2::VPC::Id
  Subnet:
    Type: AWS::EC2::Subnet::Id
    Description: A subnet of that VPC that reaches S3, ECR, EC2, SSM and CloudWatch.
  AdminCidr:
    Type: String
    Description: Where `ray up` runs. Only this range may reach the nodes, and only by SSH.
    AllowedPattern: '(\d{1,3}\.){3}\d{1,3}/(1[6-9]|2\d|3[0-2])'
    ConstraintDescription: a range of /16 or narrower
  AlarmEmail:
    Type: String
  Schedule:
    Type: String
    Default: cron(0 2 * * ? *)
  MachineImage:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Description: Needs Docker, the AWS CLI, the SSM agent and an NVIDIA driver for CUDA 13.
    Default: /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id

Resources:
  Results:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  ResultsOverTlsOnly:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Results
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Results.Arn, !Sub "${Results.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  Images:
    Type: AWS::ECR::Repository
    Properties:
      RepositoryName: actionseg

  RayToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Ray's authentication token, which `ray up` hands to the nodes.
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  Nodes:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: actionseg nodes
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: !Ref AdminCidr}

  NodesReachEachOther:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !Ref Nodes
      SourceSecurityGroupId: !Ref Nodes
      IpProtocol: "-1"

  DataAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetObject]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${SourceBucket}
              - !Sub arn:${AWS::Partition}:s3:::${SourceBucket}/*
              - !GetAtt Results.Arn
              - !Sub ${Results.Arn}/*
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${Results.Arn}/out/*
          - Effect: Allow
            Action: [ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
            Resource: !GetAtt Images.Arn
          - Effect: Allow
            Action: ecr:GetAuthorizationToken
            Resource: "*"

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref DataAccess]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns:
        - !Ref DataAccess
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSSMManagedInstanceCore
      Policies:
        - PolicyName: autoscale-and-report
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeInstanceTypes, ec2:DescribeImages]
                Resource: "*"
              - Effect: Allow
                Action: ec2:RunInstances
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition: {StringEquals: {aws:RequestTag/ray-cluster-name: actionseg}}
              - Effect: Allow
                Action: ec2:RunInstances
                Resource:
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}::image/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:subnet/${Subnet}
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/${Nodes}
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
                  - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition: {StringEquals: {ec2:CreateAction: RunInstances}}
              - Effect: Allow
                Action: [ec2:CreateTags, ec2:TerminateInstances]
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition: {StringEquals: {aws:ResourceTag/ray-cluster-name: actionseg}}
              - Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt WorkerRole.Arn
              - Effect: Allow
                Action: cloudwatch:PutMetricData
                Resource: "*"
                Condition: {StringEquals: {cloudwatch:namespace: actionseg}}

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: actionseg-worker, Roles: [!Ref WorkerRole]}

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: actionseg-head, Roles: [!Ref HeadRole]}

  NightlyCommand:
    Type: AWS::SSM::Document
    Properties:
      DocumentType: Command
      UpdateMethod: NewVersion
      Content:
        schemaVersion: "2.2"
        description: Submit the nightly job on the head, and report how it ended.
        mainSteps:
          - action: aws:runShellScript
            name: nightly
            inputs:
              timeoutSeconds: 82800
              runCommand:
                - !Sub >-
                  docker exec -w /home/ray/actionseg actionseg
                  ray job submit --address http://127.0.0.1:8265 --working-dir . --
                  python jobs/nightly.py s3://${Results}/nightly.toml
                  && outcome=Succeeded || outcome=Failed
                - !Sub >-
                  aws cloudwatch put-metric-data --region ${AWS::Region}
                  --namespace actionseg --metric-name $outcome --value 1
                - test $outcome = Succeeded

  ScheduleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: run-the-nightly-command
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ssm:SendCommand
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:document/${NightlyCommand}
              - Effect: Allow
                Action: ssm:SendCommand
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition: {StringEquals: {ssm:resourceTag/ray-cluster-name: actionseg}}

  EveryNight:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: !Ref Schedule
      Targets:
        - Id: head
          Arn: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:document/${NightlyCommand}
          RoleArn: !GetAtt ScheduleRole.Arn
          RunCommandParameters:
            RunCommandTargets:
              - {Key: "tag:ray-cluster-name", Values: [actionseg]}
              - {Key: "tag:ray-node-type", Values: [head]}

  Alerts:
    Type: AWS::SNS::Topic
    Properties:
      Subscription: [{Protocol: email, Endpoint: !Ref AlarmEmail}]

  NightFailed:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An archive failed. Its summary.json says why, and its last result is intact.
      Namespace: actionseg
      MetricName: Failed
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  NightMissed:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No night has succeeded for 36 hours. The head may be down.
      Namespace: actionseg
      MetricName: Succeeded
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 36
      Threshold: 1
      ComparisonOperator: LessThanThreshold
      TreatMissingData: breaching
      AlarmActions: [!Ref Alerts]

Outputs:
  Results: {Value: !Ref Results}
  Image: {Value: !Sub "${Images.RepositoryUri}:latest"}
  MachineImage: {Value: !Ref MachineImage}
  Subnet: {Value: !Ref Subnet}
  SecurityGroup: {Value: !Ref Nodes}
  RayToken: {Value: !Ref RayToken}
