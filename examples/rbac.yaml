# The least that Poolwright needs in a cluster, with a service account and a lasting token.
# docs/kubernetes.md shows how to turn the token into a kubeconfig.
apiVersion: v1
kind: ServiceAccount
metadata: { name: poolwright, namespace: kube-system }
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: poolwright-token
  namespace: kube-system
  annotations: { kubernetes.io/service-account.name: poolwright }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: poolwright }
rules:
  # Tell this cluster from any other.
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
  # Find, label, untaint, cordon and remove nodes.
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete] }
  # Drain, by evictions only.
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
  # Say in a dry run which budgets would hold a rollout.
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
  # Wait for volumes to detach, but for those of pods that stay.
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get] }
  # Approve the serving certificates of its own kubelets.
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list] }
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [patch] }
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: poolwright }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwright }
subjects: [{ kind: ServiceAccount, name: poolwright, namespace: kube-system }]
---
# Bootstrap tokens. RBAC cannot narrow this to a prefix of names, so it covers every Secret in kube-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: poolwright, namespace: kube-system }
rules:
  - { apiGroups: [""], resources: [secrets], verbs: [create, get, patch, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: poolwright, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolwright }
subjects: [{ kind: ServiceAccount, name: poolwright, namespace: kube-system }]
---
# The CA that joining nodes are told to trust.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: poolwright, namespace: kube-public }
rules:
  - { apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: poolwright, namespace: kube-public }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolwright }
subjects: [{ kind: ServiceAccount, name: poolwright, namespace: kube-system }]
