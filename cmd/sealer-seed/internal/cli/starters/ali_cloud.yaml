
  # Instances in Alibaba Cloud, which cost money until `sealer-seed delete`.
  # Set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET first.
  provider: ALI_CLOUD
  ssh:
    pk: ~/.ssh/id_rsa
  alicloud:
    region: cn-hangzhou
    # Who may reach SSH and the API. Without this, each seed adds its own address.
    #-allowFrom: [203.0.113.0/24]
    # With a RAM role the masters replace dead workers, and can scale them.
    #-ramRole: sealer-masters

  # Each host gets the smallest type in stock that has this much.
  masters:
    count: 3
    cpu: 2
    memory: 4 # GiB
    systemDisk: 100
  nodes:
    count: 2
    cpu: 4
    memory: 8
    systemDisk: 100
    #-dataDisks: [200]
    #-autoscaling: {minCount: 2, maxCount: 10}
