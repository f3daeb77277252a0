# From the repository's root: docker build -f deploy/Dockerfile --target cpu -t codalta:0.1.0 .
# The base is any Debian image with Python 3.11 and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS runtime
# TLS needs the system's authorities, training OpenMP, and scans Tesseract.
# Debian withdraws superseded versions, so a pin would break the build.
# Python's own images drop the standard library's bytecode, which every process would then compile anew.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libgomp1 tesseract-ocr tesseract-ocr-spa tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -c 'import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2)' \
    && groupadd --gid 10001 codalta \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /tmp --shell /usr/sbin/nologin codalta \
    && install -d -o codalta -g codalta -m 700 /var/lib/codalta
ENV PATH=/opt/codalta/bin:${PATH} \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    TZ=Europe/Madrid \
    CODALTA_DATA_DIR=/var/lib/codalta \
    CODALTA_HOST=0.0.0.0
LABEL org.opencontainers.image.title=Codalta org.opencontainers.image.licenses=Apache-2.0
EXPOSE 2575 8000
USER 10001:10001
ENTRYPOINT ["codalta"]
CMD ["serve"]

# Dependencies come before the source, so that a change of code or pack does not download them again.
FROM ${BASE} AS dependencies
WORKDIR /src
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/codalta \
    && python3 -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*p["dependencies"], sep="\n", file=open("cpu.txt", "w")); \
print(*p["optional-dependencies"]["gpu"], sep="\n", file=open("gpu.txt", "w"))' \
    && /opt/codalta/bin/pip install --no-cache-dir --constraint constraints.txt --requirement cpu.txt

FROM dependencies AS build-gpu
# torch's wheels bring the CUDA libraries. The driver is the host's.
RUN /opt/codalta/bin/pip install --no-cache-dir --constraint constraints.txt --requirement gpu.txt
COPY . .
RUN /opt/codalta/bin/pip install --no-cache-dir --no-deps .

FROM dependencies AS build-cpu
COPY . .
RUN /opt/codalta/bin/pip install --no-cache-dir --no-deps .

FROM runtime AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-gpu /opt/codalta /opt/codalta

FROM runtime AS cpu
COPY --from=build-cpu /opt/codalta /opt/codalta
