# This is what `kubectl explain records` shows. A test compares it with the Go types.
Record:
  type: object
  description: >-
    Record is what ttlgc saved of one finished run, such as a Job with its Pods. It outlasts the run, and cannot be changed.
    `kubectl ttl history`, `show` and `logs` read records.
  properties:
    apiVersion: &apiVersion {type: string, description: "It is archive.ttlgc.dev/v1."}
    kind: {type: string, description: "It is Record."}
    metadata:
      type: object
      description: The record's own metadata. That of the run is in spec.manifest.
      properties:
        name: {type: string, description: "The run's resource, name and finish, and the start of its UID."}
        namespace: {type: string, description: "The run's namespace. It is empty for a cluster-scoped object."}
        uid: {type: string, description: "The record's own UID, which all its revisions share. The run's is spec.uid."}
        creationTimestamp: {type: string, format: date-time, description: "When this revision was saved."}
        labels:
          type: object
          additionalProperties: {type: string}
          description: The run's labels, without the masked ones and those by which tools such as kapp, Tanka and Flux prune.
    spec:
      type: object
      description: The run. A list leaves out its objects, containers, events and manifest.
      properties:
        id: {type: string, description: "The same as metadata.name."}
        formatVersion: {type: integer, description: "The version of the archive's format."}
        revision: {type: integer, description: "It counts the times that the record was written, and is left out of the first."}
        resource: {type: string, description: "The run's resource with its group, such as jobs.batch."}
        apiVersion: {type: string, description: "The run's API version."}
        kind: {type: string, description: "The run's kind."}
        namespace: {type: string, description: "The run's namespace."}
        namespaceUID: {type: string, description: "The UID of that Namespace."}
        name: {type: string, description: "The run's name."}
        uid: {type: string, description: "The run's UID."}
        outcome: {type: string, description: "How the run ended: succeeded, failed or cancelled."}
        createdAt: {type: string, format: date-time, description: "When the run was created."}
        finishedAt: {type: string, format: date-time, description: "When the run finished."}
        savedAt: {type: string, format: date-time, description: "When this revision was saved."}
        reason: {type: string, description: "The reason for its end that the run's status gives."}
        message: {type: string, description: "The message that goes with that reason."}
        firstFailure: {type: string, description: "The cause in a few words, if the manifests show another than the exit codes do."}
        cause: {type: string, description: "Why the run failed, in a few words, from what failed first or else its reason."}
        error: {type: string, description: "Why the record cannot be read, if so. It then has little more than its name."}
        labels: {type: object, additionalProperties: {type: string}, description: "All of the run's labels."}
        logs: {type: object, additionalProperties: {type: integer}, description: "How many logs are in each state."}
        gaps: {type: array, items: {type: string}, description: "What the record lacks, or you may not read, and why."}
        manifest:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          description: The run's object as it was saved, with its secrets masked.
        scheduler:
          type: object
          description: The CronJob or other scheduler that made the run. It was in the run's namespace.
          properties:
            resource: {type: string, description: "Its resource with its group, such as cronjobs.batch."}
            kind: {type: string, description: "Its kind."}
            name: {type: string, description: "Its name."}
        deletion:
          type: object
          description: It is set once ttlgc has deleted the run.
          properties:
            at: {type: string, format: date-time, description: "When ttlgc deleted it."}
            ttl: {type: string, description: "The TTL that applied."}
            source: {type: string, description: "Where that TTL came from."}
            rule: {type: string, description: "The rule that set it, if one did."}
            cappedBy: {type: string, description: "It is maxTTL or keepAtMost, if one of them cut the TTL."}
        objects:
          type: array
          description: The objects whose manifests the record has. The run comes first, and then its descendants.
          items:
            type: object
            properties:
              resource: {type: string, description: "Its resource with its group."}
              kind: {type: string, description: "Its kind."}
              name: {type: string, description: "Its name."}
              uid: {type: string, description: "Its UID."}
              file: {type: string, description: "The member of the record's ZIP that has its manifest."}
              unfinished: {type: boolean, description: "It had not finished when it was read."}
        containers:
          type: array
          description: Each attempt of each container.
          items:
            type: object
            properties:
              pod: {type: string, description: "The name of its Pod."}
              podUID: {type: string, description: "The UID of its Pod."}
              name: {type: string, description: "The container's name."}
              init: {type: boolean, description: "It is an init container."}
              sidecar: {type: boolean, description: "It is a sidecar."}
              attempt: {type: integer, description: "It counts from 1 within the Pod."}
              previous: {type: boolean, description: "A later attempt has the same Pod's name and container's name."}
              node: {type: string, description: "The Node on which it ran."}
              exitCode: {type: integer, format: int32, description: "It is left out if the container had not ended."}
              reason: {type: string, description: "Why it ended. Stopped says that it was told to, and did not fail."}
              startedAt: {type: string, format: date-time, description: "When it started."}
              finishedAt: {type: string, format: date-time, description: "When it ended."}
              podReason: {type: string, description: "Why something ended the whole Pod, such as an eviction."}
              podMessage: {type: string, description: "The message that goes with podReason."}
              log:
                type: object
                description: What the record has of its output. The subresource log gives the text.
                properties:
                  state: {type: string, description: "It is complete, uncertain, truncated or unavailable."}
                  why: {type: string, description: "Why the log is not complete."}
                  file: {type: string, description: "The member of the record's ZIP that has it."}
                  bytes: {type: integer, format: int64, description: "How long it is in the record."}
                  servedBytes: {type: integer, format: int64, description: "How long it was at the kubelet, if only its end was kept."}
                  open: {type: boolean, description: "The container may have printed more after the log was read."}
        events:
          type: array
          description: The Events about the record's objects, the oldest first.
          items:
            type: object
            properties:
              uid: {type: string, description: "The UID of the object that it is about."}
              kind: {type: string, description: "That object's kind."}
              name: {type: string, description: "That object's name."}
              type: {type: string, description: "It is Normal or Warning."}
              reason: {type: string, description: "The Event's reason."}
              message: {type: string, description: "The Event's message."}
              count: {type: integer, format: int32, description: "How often it occurred."}
              at: {type: string, format: date-time, description: "When it last occurred."}
RecordList:
  type: object
  description: RecordList has records, the newest first.
  properties:
    apiVersion: *apiVersion
    kind: {type: string, description: "It is RecordList."}
    metadata:
      type: object
      description: Where the list goes on.
      properties:
        continue: {type: string, description: "It is set if there may be another page, even after a short or empty one."}
    level: {type: integer, description: "It rises when lists learn a parameter. Servers disregard those that they do not know."}
    items: {type: array, items: {$ref: Record}, description: "The records."}
