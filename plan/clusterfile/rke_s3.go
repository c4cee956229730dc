package clusterfile

// s3CAFile is where the operator is to save RKE's custom_ca, which is inline there.
const s3CAFile = "s3-ca.pem"

// s3 carries over s3backupconfig. RKE uploads in the clear, so its file has no key to encrypt to.
func (f *rkeFile) s3(given *section) {
	if given.blank() {
		given.leaveOutRest("they name no bucket", doWithout)
		return
	}
	if len(f.Recipients) == 0 {
		f.r.fail(
			given.value,
			"needs a key, since off-site archives are always encrypted here",
			recipientRemedy+"give its public key with --recipient",
		)
	}
	s3 := f.in("backup").in("s3")
	for _, names := range [][2]string{{"endpoint", "endpoint"}, {"bucket_name", "bucket"}, {"folder", "folder"}, {"region", "region"}} {
		at := trimmed(given.take(names[0]))
		s3.set(names[1], at, f.r.text(at))
	}
	for _, key := range []struct{ theirs, ours, variable string }{
		{"access_key", "accessKey", "S3_ACCESS_KEY"}, {"secret_key", "secretKey", "S3_SECRET_KEY"},
	} {
		at := given.take(key.theirs)
		if at.given() {
			s3.set(key.ours, at, f.r.secret(at).Text)
			continue
		}
		s3.in(key.ours).set("fromEnv", at, key.variable)
		f.r.warn(at, "is missing, and the hosts' cloud role is not used here", "export a key for the bucket as "+key.variable)
	}
	if at := given.take("custom_ca"); at.given() {
		s3.set("caFile", at, s3CAFile)
		f.r.warn(at, "becomes caFile: "+s3CAFile, "save the certificate under that name, beside the Clusterfile")
	}
}

// recipients lists those of --recipient.
func (c *conversion) recipients() {
	for _, key := range c.Recipients {
		c.in("backup").add("recipients", value{path: "--recipient"}, key)
	}
}
