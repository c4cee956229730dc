# yaml-language-server: $schema=clusterfile.schema.json
#
# `sealer-seed validate` checks this file, and `sealer-seed apply` makes the
# cluster match it, now and after each edit. A line that starts with "#-" is
# a setting: take those two characters away to use it.
apiVersion: sealer.aliyun.com/v1alpha1
kind: Cluster
metadata:
  name: CLUSTER_NAME
spec:
  # Built from upstream's releases if it is missing. For an air gap, give the
  # path of an archive from `sealer-seed save`. Changing it upgrades the cluster.
  image: kubernetes:v1.37.2
