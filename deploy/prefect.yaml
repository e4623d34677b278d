# The nightly flow on a work pool whose workers have tensorbg installed; see README.md.
name: tensorbg

# There is no code to fetch. Without a step, Prefect would look on each worker for the folder that this was deployed from.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

deployments:
  - name: nightly
    entrypoint: tensorbg_flows.nightly_flow:scheduled
    parameters:
      config: /etc/tensorbg/cameras.toml # as the workers see it; its own `schedule` is not used
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    # A killed run can keep its slot in Prefect for ever, so tensorbg's own locks prevent overlaps.
    concurrency_limit: null
    work_pool:
      name: tensorbg
      job_variables:
        env:
          DO_NOT_TRACK: "1"
