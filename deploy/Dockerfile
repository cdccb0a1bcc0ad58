# Build from the repository's root: docker build --file deploy/Dockerfile --tag cuecard:0.1.0 .
ARG PYTHON_IMAGE=python:3.14.8-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
RUN python -m venv /opt/cuecard
ENV PATH=/opt/cuecard/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Dependencies first, so that a change to the code does not fetch them again.
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
      > requirements.txt \
    && pip install --requirement requirements.txt --constraint constraints.txt
# With `--build-arg EXTRA=yolo`, this adds ultralytics and PyTorch.
ARG EXTRA=
RUN if [ -n "$EXTRA" ]; then \
      python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['$EXTRA'], sep='\n')" \
        > extra.txt \
      && pip install --requirement extra.txt --constraint constraints.txt; \
    fi
COPY . .
RUN pip install --no-deps .

FROM ${PYTHON_IMAGE}
# A new volume takes its owner from the folder that it is mounted on.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp cuecard \
    && install -d -o cuecard -g cuecard /models /secrets \
         /secrets/web /secrets/services /secrets/nats /secrets/redis /secrets/grafana
COPY --from=build /opt/cuecard /opt/cuecard
COPY --chown=cuecard deploy/make_secrets.py /opt/cuecard/
ENV PATH=/opt/cuecard/bin:$PATH \
    HF_HOME=/models/hub \
    HF_HUB_DISABLE_TELEMETRY=1 \
    CUECARD_MODELS_DIR=/models/ready \
    CUECARD_HOST=0.0.0.0 \
    CUECARD_LOG_FORMAT=json
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
CMD ["cuecard", "up"]
