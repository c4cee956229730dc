package clusterfile_test

import (
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func newRecipient(t *testing.T) string {
	key, err := age.GenerateX25519Identity()
	equal(t, "error", err, nil)
	return key.Recipient().String()
}

func withS3(recipient, fields string) string {
	return with("backup: {recipients: [" + recipient + "], s3: {" + fields + "}}")
}

const s3Login = "accessKey: id, secretKey: hunter2"

func TestS3IsReadAndRenderedWithoutItsSecret(t *testing.T) {
	recipient := newRecipient(t)
	for fields, want := range map[string]plan.S3{
		"endpoint: S3.example.com, bucket: vault, folder: /a/b/, region: eu-1, caFile: ca.pem": {
			Endpoint: "https://s3.example.com", Bucket: "vault", Folder: "a/b", Region: "eu-1", CAFile: "ca.pem",
		},
		"endpoint: 'http://192.0.2.9:9000/', bucket: a.b": {Endpoint: "http://192.0.2.9:9000", Bucket: "a.b"},
		"endpoint: '[2001:db8::1]:9000', bucket: vault":   {Endpoint: "https://[2001:db8::1]:9000", Bucket: "vault"},
	} {
		f := parse(t, withS3(recipient, fields+", "+s3Login))
		equal(t, fields, f.Backup.S3, want)
		equal(t, "the keys", f.S3Keys, clusterfile.S3Keys{Access: clusterfile.Secret{Text: "id"}, Secret: clusterfile.Secret{Text: "hunter2"}})
		spec := specOf(f)
		spec.Backup.S3.AccessKey, spec.Backup.S3.SecretKey = "id", "hunter2"
		again := parse(t, render(t, spec, f))
		equal(t, "what get prints", again.Backup.S3, want)
		equal(t, "its secret", again.S3Keys.Secret, clusterfile.Secret{FromEnv: "S3_SECRET_KEY"})
	}
}

func TestMistakesInS3(t *testing.T) {
	recipient := newRecipient(t)
	const place = "endpoint: s3.example.com, bucket: vault, "
	for fields, want := range map[string]string{
		"bucket: vault, " + s3Login:                                             "endpoint: is missing",
		"endpoint: s3.example.com/vault, bucket: vault, " + s3Login:             "endpoint: is not valid",
		"endpoint: 's3://vault', bucket: vault, " + s3Login:                     "endpoint: is not valid",
		"endpoint: 'id:hunter2@s3.example.com', bucket: vault, " + s3Login:      "endpoint: is not valid",
		"endpoint: 's3.example.com:99999', bucket: vault, " + s3Login:           "endpoint: is not valid",
		"endpoint: 'http://s3.example.com', bucket: abc, caFile: a, " + s3Login: "caFile: has no effect",
		"endpoint: s3.example.com, " + s3Login:                                  "bucket: is missing",
		"endpoint: s3.example.com, bucket: vault/prod, " + s3Login:              "bucket: is not valid",
		place + "folder: a/../b, " + s3Login:                                    "folder: is not valid",
		place + "region: eu/1, " + s3Login:                                      "region: is not valid",
		place + "secretKey: hunter2":                                            "accessKey: is missing",
		place + "accessKey: id, secretKey: ''":                                  "secretKey: is missing",
	} {
		problems := mistakes(t, withS3(recipient, fields))
		wantProblem(t, problems, "6: spec.backup.s3."+want)
		equal(t, "that the secret shows", strings.Contains(fmt.Sprint(problems), "hunter2"), false)
	}
	wantProblem(t, mistakes(t, withS3("", place+s3Login)), "6: spec.backup.s3: needs backup.recipients")
	unscheduled := strings.Replace(withS3(recipient, place+s3Login), "backup: {", "backup: {interval: 0, ", 1)
	wantProblem(t, parse(t, unscheduled).Warnings, "6: spec.backup.s3: gets no archive")
}

func TestRKEsBucket(t *testing.T) {
	recipient := newRecipient(t)
	rke := func(config string) string { return oneNode + "services: {etcd: {backup_config: {" + config + "}}}" }
	const place = "endpoint: s3.example.com, bucket: vault, "
	for config, c := range map[string]struct{ want, warning string }{
		"s3backupconfig: {endpoint: s3.example.com, bucket_name: vault, folder: prod, region: eu-1, access_key: id, secret_key: 00123}": {
			want: "folder: prod, region: eu-1, accessKey: id, secretKey: '00123'",
		},
		`s3BackupConfig: {endpoint: s3.example.com, bucketName: vault, accessKey: id, secretKey: hunter2, customCa: "a\nb"}`: {
			"caFile: s3-ca.pem, " + s3Login, "s3BackupConfig.customCa: becomes caFile",
		},
		"s3_backup_config: {endpoint: s3.example.com, bucket_name: vault, access_key: '', folder: ''}": {
			"accessKey: {fromEnv: S3_ACCESS_KEY}, secretKey: {fromEnv: S3_SECRET_KEY}", "s3_backup_config.access_key: is missing",
		},
	} {
		got, warnings := convert(t, rke(config), clusterfile.ConvertOptions{Image: "acme:1", Recipients: []string{recipient}})
		want := parse(t, withS3(recipient, place+c.want))
		equal(t, config, got.Backup, want.Backup)
		equal(t, config, got.S3Keys, want.S3Keys)
		if c.warning != "" {
			wantProblem(t, warnings, "2: services.etcd.backup_config."+c.warning)
		}
		for words, recipients := range map[string][]string{"with --recipient": nil, "--recipient: is not valid": {"AGE-SECRET-KEY-1"}} {
			_, _, err := clusterfile.Convert("in", []byte(rke(config)), clusterfile.ConvertOptions{Image: "acme:1", Recipients: recipients})
			equal(t, fmt.Sprint(words, " in ", err), strings.Contains(fmt.Sprint(err), words), true)
		}
	}
	got, warnings := convert(t, rke("s3backupconfig: {endpoint: '', bucket_name: ''}"), clusterfile.ConvertOptions{Image: "acme:1"})
	equal(t, "a blank one", got.Backup.S3, plan.S3{})
	equal(t, "its warnings", fieldsOf(warnings), []string{"ingress.provider"})
}
