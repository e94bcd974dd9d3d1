# From the repository's root: docker build -f deploy/Dockerfile -t scrubjay .
FROM python:3.13-slim
COPY pyproject.toml README.md /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[all]" && rm -r /source \
    && useradd --create-home scrubjay && install -d -o scrubjay -m 700 /data
USER scrubjay
ENV SCRUBJAY_HOME=/data/home HF_HOME=/data/models SCRUBJAY_PROFILE=server SCRUBJAY_HOST=0.0.0.0
VOLUME /data
EXPOSE 8766
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 8766), 3)"]
CMD ["scrubjay", "serve"]
