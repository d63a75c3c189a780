FROM python:3.13-slim-bookworm AS build
# pyradiomics has no wheel for every platform.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY . .
# "[train]" adds PyTorch, which only retraining the networks needs.
ARG EXTRAS=""
RUN python -m venv /opt/trialweb \
    && /opt/trialweb/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

FROM python:3.13-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp trialweb \
    && install -d -o trialweb -g trialweb -m 700 /data
COPY --from=build /opt/trialweb /opt/trialweb
ENV PATH=/opt/trialweb/bin:$PATH PYTHONUNBUFFERED=1 TRIALWEB_DATA_DIR=/data
USER 10001:10001
EXPOSE 8000
CMD ["trialweb", "web", "--host", "0.0.0.0", "--port", "8000"]
