
  # Hosts as containers on your Docker engine, for trying things out.
  provider: CONTAINER
  masters:
    count: 1
    cpu: 2
    memory: 2.5 # GiB
  nodes:
    count: 1
    cpu: 2
    memory: 2
