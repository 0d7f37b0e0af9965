# Any Debian or Ubuntu image whose python3 is 3.11 or later, or an official Python image.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS runtime
RUN if ! command -v python3 >/dev/null; then \
        apt-get update \
        && DEBIAN_FRONTEND=noninteractive \
            apt-get install -y --no-install-recommends python3 ca-certificates \
        && apt-get clean \
        && rm -rf /var/lib/apt/lists/*; \
    fi

FROM runtime AS build
RUN if ! python3 -c 'import ensurepip' 2>/dev/null; then \
        apt-get update \
        && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv; \
    fi
COPY pyproject.toml README.md LICENSE /src/
# The package links to the runbook, which the daemon serves.
COPY docs/runbook.md /src/docs/
COPY redismon /src/redismon
# pip lives in an environment of its own, which stays behind.
RUN python3 -m venv /opt/pip \
    && python3 -m venv --without-pip /opt/redismon \
    && /opt/pip/bin/pip install --no-cache-dir --upgrade 'pip>=22.3' \
    && /opt/pip/bin/pip --python /opt/redismon/bin/python install --no-cache-dir /src

FROM runtime
COPY --from=build /opt/redismon /opt/redismon
RUN ln -s /opt/redismon/bin/redismon /usr/local/bin/redismon \
    && mkdir -p /etc/redismon /var/lib/redismon \
    && chown 65532:0 /var/lib/redismon \
    && chmod 770 /var/lib/redismon
# /dev/shm stays writable in a container whose root is read-only.
ENV STATE_DIRECTORY=/var/lib/redismon \
    REDISMON_URL_FILE=/dev/shm/redismon.url
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 19121
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["/opt/redismon/bin/python", "-m", "redismon.service.probe"]
ENTRYPOINT ["redismon"]
# Until web.password is set, the network gets only the probes, the metrics and the gate.
CMD ["run", "--config", "/etc/redismon/redismon.yml", "--listen", "0.0.0.0:19121"]
