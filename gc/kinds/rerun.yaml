# What `kubectl ttl rerun` drops from an object of any kind. Each definition adds its own under the key rerun.
# The time for which a run was scheduled stays in every kind, since its code may read there which day's work to do.

drop:
  - status
  - metadata.uid
  - metadata.resourceVersion
  - metadata.generation
  - metadata.generateName
  - metadata.selfLink
  - metadata.creationTimestamp
  - metadata.deletionTimestamp
  - metadata.deletionGracePeriodSeconds
  - metadata.managedFields
  - metadata.finalizers
  - metadata.ownerReferences
  # A hold in a template would keep the new run's Pods, and so the run.
  - "**.annotations[ttlgc.dev/hold]"
  - "**.annotations[ttlgc.dev/hold-until]"
  - "**.annotations[ttlgc.dev/held-*]"
  # Kueue writes these into the templates when it admits a run. The user's own, such as the queue's name, stay.
  - "**.annotations[kueue.x-k8s.io/workload]"
  - "**.annotations[kueue.x-k8s.io/workload-slice-name]"
  - "**.annotations[*autoscal*/consume-provisioning-request]"
  - "**.annotations[*autoscal*/provisioning-class-name]"
  - "**.labels[kueue.x-k8s.io/podset]"
  - "**.labels[kueue.x-k8s.io/tas]"
  - "**.labels[kueue.x-k8s.io/*-queue-name]"
  - "**.schedulingGates[name=kueue.x-k8s.io/*]"

# These stay in templates, where no tool looks for them, and where a NetworkPolicy may.
marks:
  - ttlgc.dev/owner
  - ttlgc.dev/approved
  - kubectl.kubernetes.io/last-applied-configuration
  - kubernetes.io/change-cause
  - applyset.kubernetes.io/*
  - config.k8s.io/owning-inventory
  - helm.sh/*
  - meta.helm.sh/*
  # Argo CD prunes what has this label, no owner and no place in Git.
  - app.kubernetes.io/instance
  - argocd.argoproj.io/*
  - "*.fluxcd.io/*"
  - "*.fluxcd.controlplane.io/*"
  - kapp.k14s.io/*
  - kluctl.io/*
  - objectset.rio.cattle.io/*
  - configmanagement.gke.io/*
  - configsync.gke.io/*
  - tanka.dev/environment
  - janitor/expires
  - "*propagationpolicy.karmada.io/*"
  - kueue.x-k8s.io/prebuilt-workload-name
  - kueue.x-k8s.io/parent-workload
  - kueue.x-k8s.io/original-*

cases:
  - when: self.metadata.labels["app.kubernetes.io/managed-by"] in ["Helm", "configmanagement.gke.io"]
    drop: ["metadata.labels[app.kubernetes.io/managed-by]"]
  # Like janitor/expires, a date would have the new run deleted while it runs.
  - when: self.metadata.labels["cleanup.kyverno.io/ttl"].matches("^[0-9]{4}-")
    drop: ["metadata.labels[cleanup.kyverno.io/ttl]"]
  - when: '"pipeline/runid" in self.metadata.labels'
    refuse: Kubeflow Pipelines made it, and would take a copy for the first run and delete it; clone the run there instead
  - when: '"kueue.x-k8s.io/queue-name" in self.metadata.labels'
    warn: >-
      any node selectors and tolerations that Kueue gave the first run stay, since they look like its own,
      so Kueue may admit it only to the same flavor
