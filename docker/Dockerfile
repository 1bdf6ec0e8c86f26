# From the top of the checkout: docker build -f docker/Dockerfile -t jmsgate .
FROM debian:12-slim AS build
COPY . /source
RUN /source/scripts/package /dist

FROM debian:12-slim
# A fixed number, so that a mounted volume or key can be given to this user.
RUN --mount=from=build,source=/dist,target=/dist \
    useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin jmsgate && \
    apt-get update && \
    apt-get install --yes --no-install-recommends /dist/*.deb ca-certificates && \
    rm -rf /var/lib/apt/lists && \
    install -d -o jmsgate -g jmsgate -m 700 /var/lib/jmsgate
COPY docker/healthcheck /usr/local/bin/healthcheck

USER 10001:10001
# Temporary files go to the volume too, so that the root can be read-only.
ENV STATE_DIRECTORY=/var/lib/jmsgate TMPDIR=/var/lib/jmsgate
VOLUME /var/lib/jmsgate
EXPOSE 5672 9404 61616
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["healthcheck"]
ENTRYPOINT ["jmsgate"]
CMD ["--help"]
