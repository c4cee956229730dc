package clusterfile

// OwnCA says where the operator's CA for Kubernetes is. It is no part of the spec.
type OwnCA struct {
	// CertFile is a path as typed. It is empty if the cluster is to make its own CA.
	CertFile string
	Key      Secret
}

func (r *reader) ownCA(v value) OwnCA {
	m := r.fields(v, "certFile", "key")
	ca := OwnCA{CertFile: m.text("certFile"), Key: r.secret(m.get("key"))}
	if (ca.CertFile == "") != ca.Key.IsZero() {
		r.fail(v, "needs both certFile and key", "write {certFile: ca.crt, key: {fromFile: ca.key}}")
	}
	return ca
}
