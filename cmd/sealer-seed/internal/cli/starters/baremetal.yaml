
  # Machines that you have. They need systemd and SSH, and no container runtime.
  provider: BAREMETAL
  # What is not given here comes from ~/.ssh/config and ssh-agent.
  ssh:
    user: root # any other user needs sudo
    #-pk: ~/.ssh/id_ed25519
    #-passwd: {fromEnv: SSH_PASSWORD}
    #-bastion: {address: jump.example.com, user: ops}

  # Put your own addresses here. Three masters survive the loss of one.
  masters:
    ipList:
      - 192.0.2.11-192.0.2.13
  nodes:
    ipList:
      - 192.0.2.21
      - 192.0.2.22

  # Groups of hosts with settings of their own, and files for every host.
  #-pools:
  #-  - name: gpu
  #-    hosts: [192.0.2.21]
  #-    taints: [gpu=yes:NoSchedule]
  #-    kubelet: {config: {maxPods: 55}}
  #-files:
  #-  - {path: /etc/acme.conf, content: "site = north", mode: "0644"}

  #-hostOverrides:
  #-  - address: 192.0.2.22
  #-    labels: {disk: ssd}
  #-    taints: [dedicated=db:NoSchedule]

  # Where containerd, the kubelet and etcd keep their data.
  #-dataRoot: /data

  # Free addresses of the hosts' network: one for the API, and some for Services of the type LoadBalancer.
  #-controlPlaneVIP: 192.0.2.10
  #-loadBalancer:
  #-  addresses: [192.0.2.200-192.0.2.220]

  # Claims get a directory on the host of their first pod.
  #-storage:
  #-  local: {enabled: true}
