# A scheduler and workers on one machine. DATA is the folder with the model and the images; all see it as /data.
#   export DATA=$PWD/data OWNER="$(id -u):$(id -g)"
#   docker compose -f deploy/compose.yaml up --build --detach --scale worker=4
#   docker compose -f deploy/compose.yaml run --rm gigactf label my.model slides -o out --scheduler scheduler:8786
# No port is published, and the network has no way out. For s3:// or https://, remove `internal`.
name: gigactf

x-common: &common
  image: gigactf
  pull_policy: never
  user: ${OWNER:-1000:1000}
  init: true
  cap_drop: [ALL]
  volumes:
    - ${DATA:?name the folder that holds the model and the images}:/data

services:
  scheduler:
    <<: *common
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    volumes: []

  worker:
    <<: *common
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "2", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    restart: unless-stopped

  gigactf:
    <<: *common
    entrypoint: [gigactf]
    profiles: [command]

networks:
  default:
    internal: true
