extras: {enabled: false}
