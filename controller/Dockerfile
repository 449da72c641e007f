# The controller's image. The build context is the package's folder:
#
#   docker build -t IMAGE -f node_modules/warmfleet/controller/Dockerfile node_modules/warmfleet
#
# Nothing runs during the build and the bundle is plain JavaScript, so any --platform builds without emulation.

# Any image with Node 20.19 or later, on its PATH or in /nodejs/bin.
ARG BASE=gcr.io/distroless/nodejs24-debian13:nonroot
FROM ${BASE}

LABEL org.opencontainers.image.title="warmfleet" \
      org.opencontainers.image.description="Keeps CI build caches warm and limits concurrent Tekton runs" \
      org.opencontainers.image.version="0.3.0" \
      org.opencontainers.image.licenses="Apache-2.0"

# The bundle ends with the licences of the libraries in it.
COPY LICENSE dist/controller.cjs /warmfleet/

ENV PATH=/nodejs/bin:${PATH}
# A number, or the kubelet cannot check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["node", "/warmfleet/controller.cjs"]
