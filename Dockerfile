ARG BUILD_IMAGE=docker.io/library/node:26-slim
ARG RUNTIME_IMAGE=docker.io/library/node:26-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc tsconfig.json ./
COPY scripts/bundle.js scripts/
COPY scripts/bundle scripts/bundle
COPY src src
RUN npm ci --ignore-scripts --no-audit --no-fund && node scripts/bundle.js

FROM ${RUNTIME_IMAGE}
WORKDIR /app
COPY --from=build /app/dist dist
# What `init --image` installs.
COPY config/default config/default
COPY config/chart/crds config/chart/crds
COPY package.json LICENSE ./
ENV NODE_ENV=production
USER 65532:65532
# No shell in between, so SIGTERM reaches the operator.
ENTRYPOINT ["node", "/app/dist/cli/main.cjs"]
CMD ["run"]
