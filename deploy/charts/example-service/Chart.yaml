apiVersion: v2
name: example-service
description: A service in any language, with its migrations in an image of their own.
version: 0.1.0
dependencies:
  - name: mongo-predeploy
    alias: migrations
    version: 0.1.0
    repository: file://../mongo-predeploy
