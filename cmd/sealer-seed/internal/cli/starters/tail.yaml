
  # These ranges cannot change later, and must not overlap your own networks.
  # For dual stack, add a comma and an IPv6 range to each, as in 10.244.0.0/16,fd00:10:244::/56.
  network:
    podCIDR: 10.244.0.0/16
    svcCIDR: 10.96.0.0/22
    #-policy: true # NetworkPolicy is enforced

  # More names for the API server's certificate.
  #-certSANS: [api.example.com]

  #-addons:
  #-  metricsServer: {enabled: true}
  #-  ingress: {enabled: true}

  # Each master keeps its own backups.
  #-backup: {interval: 12h, retention: 6}
