# Serves /models/model.uptd. docs/deployment.md says how to run it.
FROM python:3.11-slim AS base

# Numba keeps its compiled loops by processor model. With a fixed one, they are also found on another machine.
FROM base AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3
FROM base AS arm64
ENV NUMBA_CPU_NAME=generic

FROM ${TARGETARCH}
ENV NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/var/cache/uptdnet

COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt /tmp/source && rm -r /tmp/source

# Numba uses only a cache that it can write to, and the container runs as whoever owns the model file.
RUN uptdnet demo && chmod -R a+rwX "$NUMBA_CACHE_DIR"

RUN useradd --uid 1000 uptdnet
USER 1000
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["uptdnet", "serve", "--host", "0.0.0.0"]
CMD ["/models/model.uptd"]
