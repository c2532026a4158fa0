replicaCount: 2
image: example/studies:2.0.0
# Built FROM the mongo-predeploy image, with COPY migrations migrations.
migrationsImage: example/studies-migrations:2.0.0
# Has MONGODB_URI and MONGODB_DATABASE, and exists before the first install.
existingSecret: studies-mongodb
