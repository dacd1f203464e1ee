FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY alembic alembic
COPY app app
COPY ingest ingest
RUN python -m venv /opt/specbridge && /opt/specbridge/bin/pip install --no-cache-dir '.[otel]'
# The model for search by meaning, so that a container starts without a download.
RUN /opt/specbridge/bin/python -I -c "import shutil; from app.search.local_model import from_hub; \
from app.settings import Settings; shutil.copytree(from_hub(Settings().embeddings).folder, '/opt/specbridge/model')" \
    && chmod -R a+rX /opt/specbridge

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/specbridge specbridge
COPY --from=build /opt/specbridge /opt/specbridge
ENV PATH=/opt/specbridge/bin:$PATH \
    SPECBRIDGE_HOME=/var/lib/specbridge \
    SPECBRIDGE_EMBEDDINGS=/opt/specbridge/model
USER 10001:10001
WORKDIR /var/lib/specbridge
VOLUME /var/lib/specbridge
EXPOSE 8787
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8787, timeout=5); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["specbridge"]
CMD ["serve", "--host", "0.0.0.0"]
