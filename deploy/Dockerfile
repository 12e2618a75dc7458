# From the repository's root: docker build -f deploy/Dockerfile -t sweepengine .
# One image serves as client, scheduler and worker, so that their versions match.
ARG BASE=docker.io/library/python:3.15-slim
# With a C toolchain, for dependencies that have no wheel for this Python, such as orjson.
ARG BUILD_BASE=docker.io/library/python:3.15

FROM ${BUILD_BASE} AS build
ARG EXTRAS=s3,excel,netcdf
COPY pyproject.toml README.md /source/
COPY sweepengine /source/sweepengine
RUN python3 -m venv /opt/sweepengine \
    && /opt/sweepengine/bin/pip install --no-cache-dir "/source[${EXTRAS}]"
# Cache the kernels in the installation, for the CPU baseline that sitecustomize.py selects.
COPY deploy/sitecustomize.py /opt/sweepengine/lib/python3.15/site-packages/
RUN /opt/sweepengine/bin/sweepengine compile

FROM ${BASE}
COPY --from=build /opt/sweepengine /opt/sweepengine
RUN useradd --uid 10001 --no-create-home --home-dir /nonexistent sweepengine
# Only /tmp is written to. A CPU below the baseline compiles its own kernels there.
# The MALLOC settings let a task reuse the memory that it frees, which Dask's default does not.
ENV PATH=/opt/sweepengine/bin:/usr/local/bin:/usr/bin:/bin \
    MPLCONFIGDIR=/tmp/matplotlib \
    XDG_CACHE_HOME=/tmp/cache \
    MALLOC_TRIM_THRESHOLD_=67108864 \
    MALLOC_MMAP_THRESHOLD_=33554432 \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1
USER 10001:10001
WORKDIR /tmp
CMD ["sweepengine", "--help"]
