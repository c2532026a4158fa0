apiVersion: v2
name: harness-engine
description: An agent server, on several replicas, with its MongoDB migrations run before each release.
type: application
version: 0.1.0
appVersion: 0.1.0
dependencies:
  - name: mongo-predeploy
    alias: migrations
    version: 0.1.0
    repository: file://../mongo-predeploy
