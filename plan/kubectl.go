package plan

// ConfigureKubectl gives root a kubeconfig on a master, unless root has one.
const ConfigureKubectl StepKind = "configure-kubectl"

// CredentialCommand is the agent's command from which that kubeconfig gets the admin's certificate.
const CredentialCommand = "kubectl-credential"
