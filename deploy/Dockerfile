# One image for every role. From the repository's root: docker build -f deploy/Dockerfile -t tensorbg .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/tensorbg UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim
# Those of the user who owns the results.
ARG UID=1000
ARG GID=1000
RUN groupadd --non-unique --gid "$GID" tensorbg && useradd --no-log-init --create-home --uid "$UID" --gid "$GID" tensorbg
COPY --from=build /opt/tensorbg /opt/tensorbg
# Kernels are compiled for the processor that runs them, so they go in the home folder and not in the image.
ENV PATH=/opt/tensorbg/bin:$PATH \
    HOME=/home/tensorbg \
    NUMBA_CACHE_DIR=/home/tensorbg/.cache/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/tensorbg/.cache/prefect-ui \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1 \
    PYTHONUNBUFFERED=1
USER $UID:$GID
WORKDIR /home/tensorbg
CMD ["tensorbg", "--help"]
