# The tool alone. From the repository's root:
#   docker build --file packages/mongo-predeploy/Dockerfile --tag mongo-predeploy .
# Your own image is then two lines:
#   FROM mongo-predeploy
#   COPY migrations migrations
FROM node:24-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.base.json ./
COPY packages/mongo-predeploy packages/mongo-predeploy
RUN npx tsc --build packages/mongo-predeploy && tar -xzf "$(npm pack --silent ./packages/mongo-predeploy)"
RUN chmod +x package/dist/bin.js && mkdir package/bin && ln -s ../dist/bin.js package/bin/mongo-predeploy
# Keeps only the tool's own dependencies and the driver, at their locked versions.
RUN cp package/package.json . && npm prune --ignore-scripts --no-audit --no-fund

FROM node:24-slim
# Migrations go below this folder, where a script among them can import the driver.
WORKDIR /app
COPY --from=build /source/node_modules node_modules
COPY --from=build /source/package .
ENV NODE_ENV=production PATH=/app/bin:$PATH
USER 1001:1001
ENTRYPOINT ["mongo-predeploy"]
