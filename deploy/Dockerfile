# One image for the command, the scheduler and the workers. From the repository's root:
#   docker build -f deploy/Dockerfile -t gigactf .
#   docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/data" gigactf gigactf label my.model slides -o out
FROM python:3.11-slim

# The GDAL in rasterio's wheel links to it.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY gigactf /src/gigactf
RUN pip install --no-cache-dir "/src[s3]" && rm -r /src

# Any user may run it, and needs a place for compiled code.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
USER 1000:1000
WORKDIR /data
CMD ["gigactf", "--help"]
