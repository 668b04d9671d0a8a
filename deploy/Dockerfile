# From the top of the checkout: docker build --file deploy/Dockerfile --tag streamnb .
FROM python:3.11-slim

COPY . /usr/src/streamnb
ARG EXTRAS="avro,checkpoints,encoder"
# For checkpoints in an object store, add its package: --build-arg PACKAGES=s3fs
ARG PACKAGES=""
RUN pip install --no-cache-dir "/usr/src/streamnb[$EXTRAS]" $PACKAGES \
    && useradd --uid 10001 --user-group --home-dir /var/lib/streamnb streamnb \
    && install --directory --owner streamnb --group streamnb \
        /var/lib/streamnb /var/cache/streamnb /var/backups/streamnb
USER 10001:10001

# Kernels for a generic processor are valid on whichever machine runs the image.
ENV NUMBA_CPU_NAME=generic
ENV NUMBA_CACHE_DIR=/var/cache/streamnb
RUN ["python", "-c", "from streamnb.runtime.warm_up import warm_up; warm_up()"]

# Off loopback, the worker starts only with a token: set STREAMNB_HTTP__TOKEN.
ENV STREAMNB_HTTP__ADDRESS=0.0.0.0:8480
ENV STREAMNB_STATE=/var/lib/streamnb/state
VOLUME /var/lib/streamnb
EXPOSE 8480
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8480'); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["streamnb"]
CMD ["serve"]
