package cluster

import (
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeFlags are kubectl's flags for a connection. cli-runtime has them too, but brings kustomize and every API group into the build.
type kubeFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	// loader reads the kubeconfig once, when it is first asked, which must be after the flags are parsed.
	loader clientcmd.ClientConfig
}

func newKubeFlags() *kubeFlags {
	k := &kubeFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	// With these defaults, a missing kubeconfig leads where it does for kubectl: to the Pod's own cluster, or else to localhost.
	k.rules.DefaultClientConfig, k.overrides.ClusterDefaults = &clientcmd.DefaultClientConfig, clientcmd.ClusterDefaults
	k.loader = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, &k.overrides)
	return k
}

func (k *kubeFlags) addTo(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.AuthOverrideFlags.Impersonate.Description += ". User could be a regular user or a service account in a namespace."
	// A flag without a name is left out. client-go's own --namespace would read ns/a as a, which kubectl does not.
	names.ContextOverrideFlags.Namespace.BindStringFlag(flags, &k.overrides.Context.Namespace)
	names.ContextOverrideFlags.Namespace.LongName = ""
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	clientcmd.BindOverrideFlags(&k.overrides, flags, names)
	flags.StringVar(&k.rules.ExplicitPath, "kubeconfig", "", "Path to the kubeconfig file to use for CLI requests.")
	flags.String("cache-dir", "", "Has no effect, since nothing is cached")
	flags.Func("as-user-extra", "An extra `key=value` of the user to impersonate", k.addUserExtra)
}

// addUserExtra passes over a word without =, as kubectl does.
func (k *kubeFlags) addUserExtra(extra string) error {
	if key, value, found := strings.Cut(extra, "="); found {
		user := &k.overrides.AuthInfo
		if user.ImpersonateUserExtra == nil {
			user.ImpersonateUserExtra = map[string][]string{}
		}
		user.ImpersonateUserExtra[key] = append(user.ImpersonateUserExtra[key], value)
	}
	return nil
}
