# From the repository's root:
#   docker build -f docker/Dockerfile -t driftline .
#   docker build -f docker/Dockerfile -t driftline:cuda --build-arg VARIANT=cuda .
ARG BASE=python:3.15-slim-trixie

FROM ${BASE} AS build
ARG VARIANT=cpu
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
RUN pip install --no-cache-dir uv==0.14.1
WORKDIR /source

# The libraries come first, so that a change to the source does not install PyTorch again.
# PyPI's PyTorch brings the CUDA libraries with it; the host supplies only the driver.
COPY pyproject.toml uv.lock ./
RUN case "$VARIANT" in \
        cpu) export UV_TORCH_BACKEND=cpu ;; \
        cuda) ;; \
        *) echo "VARIANT must be cpu or cuda." >&2; exit 1 ;; \
    esac \
    && uv venv /opt/driftline \
    && uv export --quiet --frozen --no-dev --no-emit-project --no-hashes --output-file locked.txt \
    && uv pip install --python /opt/driftline --constraints locked.txt --requirements pyproject.toml
COPY . .
RUN uv pip install --python /opt/driftline --no-deps .

# Kernels are compiled for a kind of processor, and not for the one that builds the image.
# On an x86 without AVX2, run with NUMBA_CPU_NAME=generic: they are then compiled at the start.
FROM ${BASE} AS for-amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM ${BASE} AS for-arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

FROM for-${TARGETARCH}
RUN useradd --uid 10001 --create-home driftline \
    && install --directory --owner driftline /var/lib/driftline
COPY --from=build /opt/driftline /opt/driftline
ENV PATH=/opt/driftline/bin:$PATH SQLITE_TMPDIR=/var/lib/driftline
# The worker's copy of the models: a cache, which needs a real disk.
VOLUME /var/lib/driftline
USER 10001
WORKDIR /home/driftline
# Fill the user's kernel cache, so that a container starts without compiling.
RUN python -c "import driftline.worker.loop, driftline.learners.committee.learner; driftline.kernels.load_kernels()"
ENTRYPOINT ["driftline"]
CMD ["worker"]
