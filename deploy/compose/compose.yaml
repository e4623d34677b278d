# The variables come from .env in this folder; see ../README.md.
name: tensorbg

x-service: &service
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
    args:
      UID: ${OWNER_UID:?set it in .env to the user who owns dask.key and the results}
      GID: ${OWNER_GID:?set it in .env to the group of that user}
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-with-data: &with-data
  <<: *service
  secrets: [dask.crt, dask.key]
  env_file:
    - path: s3.env # AWS_* variables, for s3:// sources and stores
      required: false
  volumes:
    - home:/home/tensorbg
    - ./config:/etc/tensorbg:ro
    - type: bind
      source: ${RECORDINGS:?set it in .env to the folder of the footage}
      target: /recordings
      read_only: true
    - type: bind
      source: ${RESULTS:?set it in .env to the folder for the stores}
      target: /results

services:
  prefect:
    <<: *service
    command: [prefect, server, start, --host=0.0.0.0, --port=4200]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: &password tensorbg:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/tensorbg"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      start_period: 2m

  nightly:
    <<: *with-data
    command: [tensorbg, nightly, /etc/tensorbg/cameras.toml]
    env_file:
      - {path: s3.env, required: false}
      - {path: messages.env, required: false} # the variables that `notify` names, which no worker needs
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *password
    stop_grace_period: 1m
    depends_on:
      prefect: {condition: service_healthy}
      scheduler: {condition: service_started}

  # Dask always serves HTTP without a password, so that stays on each container's own loopback.
  scheduler:
    <<: *service
    command:
      - dask
      - scheduler
      - --host=0.0.0.0
      - --port=8786
      - --protocol=tls
      - --tls-ca-file=/run/secrets/dask.crt
      - --tls-cert=/run/secrets/dask.crt
      - --tls-key=/run/secrets/dask.key
      - --no-dashboard
      - --dashboard-address=127.0.0.1:8787
    secrets: [dask.crt, dask.key]

  worker:
    <<: *with-data
    command:
      - dask
      - worker
      - tls://scheduler:8786
      - --protocol=tls
      - --tls-ca-file=/run/secrets/dask.crt
      - --tls-cert=/run/secrets/dask.crt
      - --tls-key=/run/secrets/dask.key
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
      - --nthreads=1
      - --memory-limit=2GiB
      - --no-nanny # Docker restarts it
    environment:
      OMP_NUM_THREADS: "1"
    deploy:
      replicas: ${WORKERS:-2}
      resources:
        limits: {memory: 2g}
    depends_on: [scheduler]

secrets:
  dask.crt: {file: dask.crt}
  dask.key: {file: dask.key}

volumes:
  home: # the compiled kernels
  prefect: # its database
