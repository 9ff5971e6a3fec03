apiVersion: v2
name: ttlgc
description: Deletes finished Kubernetes jobs of many kinds once their time to live has passed
type: application
version: 0.1.0
appVersion: "0.1.0"
