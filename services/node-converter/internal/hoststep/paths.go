package hoststep

// What is Handover's own.
const (
	journalPath   = "/var/lib/handover-node.json"
	programFolder = "/usr/local/libexec/handover" // where SELinux lets systemd run programs from
	guardProgram  = programFolder + "/handover"
	guardService  = "handover-rollback.service"
	// Drop-ins apply in the order of their names, and `systemctl edit` calls its own override.conf.
	dropInPath  = unitFolder + "/" + kubeletService + ".d/zz-handover.conf"
	asideSuffix = ".before-handover"

	// A process shows in these variables which of our files started it.
	hubStampVariable      = "HANDOVER_HUB"
	redirectStampVariable = "HANDOVER_REDIRECT"
)

// What OpenYurt's own tools use too.
const (
	hubService     = "yurthub.service"
	hubPod         = "yurt-hub"
	hubStateFolder = "/var/lib/yurthub"
	hubCacheFolder = "/etc/kubernetes/cache"
	redirectFolder = "/var/lib/openyurt"
	redirectPath   = redirectFolder + "/kubelet.conf"
)

// What kubeadm leaves. The hub has the last three built in.
const (
	unitFolder     = "/etc/systemd/system"
	bootFolder     = unitFolder + "/multi-user.target.wants"
	kubeletService = "kubelet.service"
	kubeletFolder  = "/var/lib/kubelet"

	kubeconfigPath  = "/etc/kubernetes/kubelet.conf"
	authorityPath   = "/etc/kubernetes/pki/ca.crt"
	certificatePath = kubeletFolder + "/pki/kubelet-client-current.pem"
)
