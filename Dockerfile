# The executors' image, with lgfr in /opt/lgfr.
#   docker build -t lgfr .
#   docker build --build-arg VARIANT=gpu -t lgfr-gpu .    # Horovod with NCCL
ARG VARIANT=cpu

# Spark's own entry point is what Kubernetes starts executors with.
FROM apache/spark:4.3.0 AS spark

FROM eclipse-temurin:25-jre AS java

FROM ubuntu:24.04 AS cpu
ENV LGFR_TRAIN=train

FROM nvidia/cuda:12.9.1-cudnn-devel-ubuntu24.04 AS gpu
ENV LGFR_TRAIN=train-gpu HOROVOD_GPU_OPERATIONS=NCCL

FROM ${VARIANT}
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      build-essential ca-certificates pipx tini \
    && rm -rf /var/lib/apt/lists/*
COPY . /tmp/lgfr
COPY --from=java /opt/java/openjdk /opt/java
ENV JAVA_HOME=/opt/java UV_PYTHON_INSTALL_DIR=/opt/python PATH=/opt/lgfr/bin:$PATH
RUN pipx run uv venv --python 3.14 /opt/lgfr \
    && pipx run uv pip install --no-cache --compile-bytecode --python /opt/lgfr/bin/python \
      --constraint /tmp/lgfr/requirements.lock "/tmp/lgfr[encode,$LGFR_TRAIN,s3]" \
    && lgfr setup --s3 \
    && cp /tmp/lgfr/spark_conf/find-gpus.sh /opt/lgfr/ \
    && useradd --uid 185 --create-home spark
COPY --from=spark /opt/entrypoint.sh /opt/entrypoint.sh
ENV SPARK_HOME=/opt/lgfr/lib/python3.14/site-packages/pyspark
USER spark
WORKDIR /home/spark
ENTRYPOINT ["/opt/entrypoint.sh"]
