# The engine, and its migration Jobs. From the repository's root:
#   docker build --file deploy/Dockerfile --tag harness-engine .
FROM node:24-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && tar -xzf "$(npm pack --silent --ignore-scripts)"
RUN chmod +x package/dist/cli/main.js && mkdir package/bin && ln -s ../dist/cli/main.js package/bin/harness-engine

# The Claude Agent SDK is proprietary. With `true` you accept its terms, which may not let you pass the image on.
ARG WITH_CLAUDE_SDK=false
RUN node deploy/adopt-peers.mjs && npm prune --ignore-scripts --no-audit --no-fund

FROM node:24-slim AS engine
WORKDIR /app
COPY --from=build /source/node_modules node_modules
COPY --from=build /source/package .
# Nothing here belongs to the user or is written to, so any other user serves as well.
ENV NODE_ENV=production HOME=/tmp PATH=/app/bin:$PATH
# Node.js 24 gives new objects up to four times this much on a large machine, which the engine gains little from.
ENV NODE_OPTIONS=--max-semi-space-size=16
USER 1001:1001
EXPOSE 8001
ENTRYPOINT ["harness-engine"]
CMD ["serve"]

# With `--target programs`: for the sandboxes that run teams' own code.
FROM engine AS programs
USER root
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git python3 python3-pip python3-venv \
  && rm -rf /var/lib/apt/lists/*
USER 1001:1001

# With `--target coding`: the same, with Claude Code, Codex and OpenCode. Claude Code is proprietary. To build this is
# to accept its terms, which may not let you pass the image on.
FROM programs AS coding
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends ripgrep && rm -rf /var/lib/apt/lists/*
RUN npm install --global --no-audit --no-fund $(node --print \
  'require("./dist/harnesses/coding-harnesses.js").DESCRIPTORS.map((each) => each.package.join("@")).join(" ")') \
  && rm -rf /tmp/.npm
USER 1001:1001

FROM engine
