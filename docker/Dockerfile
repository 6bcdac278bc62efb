# From the top folder: docker build -f docker/Dockerfile -t tilewright .
# BASE is any Debian or Ubuntu image whose python3 is 3.11 or newer.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS runtime
# libgomp1 runs threaded kernels; libseccomp2 confines the children.
# tini reaps the children of a fork server that was killed, which become those of process 1.
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 libgomp1 libseccomp2 tini \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends binutils ca-certificates python3-pip python3-venv
RUN python3 -m venv --without-pip /opt/tilewright
# `onnx,s3` adds stores of blobs that speak S3.
ARG EXTRAS=onnx
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY service service
COPY strategies strategies
# pip also compiles the bytecode, which the unprivileged user could not write later.
RUN pip --python /opt/tilewright/bin/python install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"
# The symbol tables of MLIR and LLVM take over 100 MB, and only a debugger reads them.
RUN find /opt/tilewright \( -name libIREECompiler.so -o -name libllvmlite.so \) -exec strip {} +

FROM runtime
RUN useradd --uid 10001 --no-create-home --home-dir /data tilewright \
    && install -d -o tilewright -g tilewright /data /cache /blobs /run/tilewright-lock
COPY --from=build /opt/tilewright /opt/tilewright
ENV PATH=/opt/tilewright/bin:/usr/bin:/bin \
    TILEWRIGHT_DATA_DIR=/data \
    TILEWRIGHT_CACHE_DIR=/cache \
    TILEWRIGHT_LOCK_DIR=/run/tilewright-lock
USER 10001
WORKDIR /data
VOLUME /data /cache
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["tini", "-s", "--", "tilewright"]
CMD ["serve", "--host", "0.0.0.0"]
