# An image with the `millrace` command and the PostgreSQL client. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t millrace .
#
# For a pipeline with packages of its own, start from it, copy the project to /app and run `npm ci` there.
FROM node:22-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm pack --ignore-scripts --pack-destination /tmp

FROM node:22-bookworm-slim
WORKDIR /opt/millrace
COPY --from=build /tmp/millrace-*.tgz /tmp/
RUN npm install --omit=dev /tmp/millrace-*.tgz pg@8 \
  && rm -rf /tmp/millrace-*.tgz /root/.npm \
  && install -d -o node -g node /var/lib/millrace /app
ENV PATH=/opt/millrace/node_modules/.bin:$PATH
COPY deploy/pipeline.ts /app/
WORKDIR /app
# The user `node`, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 7400 7401
ENTRYPOINT ["millrace"]
