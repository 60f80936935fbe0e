# Any image with Python 3.11 or later as `python3`, and its venv module.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ARG EXTRAS=sql,grpc
WORKDIR /src
COPY pyproject.toml README.md ./
COPY auditor auditor
RUN python3 -m venv /opt/auditor
RUN /opt/auditor/bin/pip install --no-cache-dir ".[${EXTRAS}]"
RUN mkdir -p /state/auditor

FROM ${BASE_IMAGE}
COPY --from=build /opt/auditor /opt/auditor
COPY --from=build --chown=65532:65532 /state/auditor /var/lib/auditor
# The default ledger is the only thing written, so the rest may be mounted read-only.
ENV PATH=/opt/auditor/bin:${PATH} XDG_STATE_HOME=/var/lib SQLITE_TMPDIR=/var/lib/auditor
VOLUME /var/lib/auditor
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/opt/auditor/bin/auditor"]
CMD ["--help"]
