package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// init keeps the help in the order of use.
func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "sealer-seed", Short: "Turns a Clusterfile into a Kubernetes cluster that looks after itself",
		Example: example("init", "apply", "kubeconfig >admin.kubeconfig"), SilenceErrors: true, SilenceUsage: true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Write a Clusterfile", a.initCommand(), a.validateCommand(), a.convertCommand(), a.schemaCommand())
	group("Make and change a cluster", a.checkCommand(), a.planCommand(), a.applyCommand(), a.runCommand(), a.getCommand(), a.deleteCommand())
	group("Get in", a.kubeconfigCommand(), a.revokeCommand(), a.tunnelCommand())
	group("See what happens, and why", a.statusCommand(), a.eventsCommand(), a.logsCommand(), a.reportCommand())
	group("Maintain", a.certsCommand(), a.backupCommand(), a.restoreCommand(), a.pauseCommand(true), a.pauseCommand(false), a.recoverCommand())
	group("Patch and reboot", a.rebootCommand(), a.restartCommand(), a.maintenanceCommand(), a.cancelCommand())
	group("Cluster images", a.buildCommand(), a.mergeCommand(), a.imagesCommand(), a.inspectCommand(), a.tagCommand(), a.rmiCommand(),
		a.saveCommand(), a.loadCommand(), a.loginCommand(), a.pushCommand(), a.pullCommand())
	group("Replace keys", a.rotateCommand())
	group("Sign images", a.keygenCommand(), a.signCommand(), a.verifyCommand(), a.sbomCommand())
	root.AddCommand(a.versionCommand())
	// The completion command takes its output from the root as it is made.
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		cmd.Example = examples[cmd.Name()]
	}
	return root
}

func example(lines ...string) string {
	return "  sealer-seed " + strings.Join(lines, "\n  sealer-seed ")
}

var examples = map[string]string{
	"init":     example("init", "init --provider CONTAINER --name dev"),
	"validate": example("validate -f prod.yaml --strict"),
	"schema":   example("schema >clusterfile.schema.json"),
	"convert":  example("convert -f cluster.yml >Clusterfile"),
	"check":    example("check -f prod.yaml"),
	"plan":     example("plan", "plan --exit-code -o json"),
	"apply": example(
		"apply",
		"apply --detach  # return once the laptop may close",
		"apply --prune   # also remove the hosts that the file lacks",
	),
	"run":        example("run kubernetes:v1.37.2 --masters 192.0.2.11 --nodes 192.0.2.21"),
	"get":        example("get >committed.yaml", "get --generation 7 --write-files >rollback.yaml"),
	"delete":     example("delete"),
	"kubeconfig": example("kubeconfig >admin.kubeconfig", "kubeconfig --user ann --group developers --ttl 8h"),
	"revoke":     example("revoke admin-3fa9c1d27b40", "revoke ann"),
	"tunnel":     example("tunnel &", "kubeconfig --server 127.0.0.1:6443 >tunnel.kubeconfig"),
	"status":     example("status --watch", "status -o json", "status --exit-code -f prod.yaml -f staging.yaml"),
	"events":     example("events --since 24h", "events 192.0.2.21"),
	"logs": example(
		"logs 192.0.2.11 --follow",
		"logs 192.0.2.11 --step write-control-plane",
		"logs 192.0.2.21 --unit kubelet -n 50",
		"logs --failing-pods",
	),
	"report":     example("report -o report.tar.gz"),
	"certs":      example("certs", "certs --kubeconfigs", "certs --renew"),
	"rotate":     example("rotate", "rotate service-account secrets", "rotate --retire"),
	"backup":     example("backup -o prod.backup", "backup list"),
	"restore":    example("restore -i prod.backup --identity key.txt", "restore --latest --identity key.txt --verify"),
	"pause":      example("pause", "pause 192.0.2.21"),
	"resume":     example("resume", "resume 192.0.2.21"),
	"recover":    example("recover --from 192.0.2.11"),
	"build":      example("build --kubernetes v1.37.2", "build -f Kubefile -t shop:v1 ."),
	"images":     example("images -o json"),
	"inspect":    example("inspect kubernetes:v1.37.2"),
	"merge":      example("merge kubernetes:v1.37.2 shop:v1 -t site:v1"),
	"tag":        example("tag shop:v1 registry.example.com/shop:v1"),
	"rmi":        example("rmi shop:v1"),
	"save":       example("save kubernetes:v1.37.2 -o kubernetes.tar", "save shop:v2 --since shop:v1 -o update.tar"),
	"load":       example("load -i kubernetes.tar"),
	"login":      example("login registry.example.com -u ops"),
	"push":       example("push registry.example.com/shop:v1"),
	"pull":       example("pull registry.example.com/shop:v1 --ca-file ca.pem"),
	"keygen":     example("keygen", "keygen release --password-stdin <password.txt"),
	"sign":       example("sign shop:v1 --key cosign.key"),
	"verify":     example("verify shop:v1 --key cosign.pub"),
	"sbom":       example("sbom shop:v1 >shop.cdx.json"),
	"version":    example("version"),
	"completion": example("completion bash >~/.local/share/bash-completion/completions/sealer-seed"),

	"reboot":      example("reboot", "reboot 192.0.2.21 --run 'apt-get update && apt-get -y upgrade'"),
	"restart":     example("restart kubelet", "restart etcd 192.0.2.11"),
	"maintenance": example("maintenance 192.0.2.21"),
	"cancel":      example("cancel", "cancel reboot"),
}
