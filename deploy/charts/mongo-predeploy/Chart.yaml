apiVersion: v2
name: mongo-predeploy
description: Jobs that migrate MongoDB before a release's pods start, under Argo CD or Helm.
type: library
version: 0.1.0
