# NOT RUN: this image has never been built. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t dulcet .
#   docker run -p 8765:8765 -e DULCET_TOKEN -v dulcet:/data --stop-timeout 60 dulcet

FROM python:3.14-slim AS build
COPY pyproject.toml hatch_build.py README.md LICENSE /source/
COPY dulcet /source/dulcet
RUN python -m venv /opt/dulcet && /opt/dulcet/bin/pip install --no-cache-dir '/source[postgres]'

FROM python:3.14-slim
COPY --from=build /opt/dulcet /opt/dulcet
RUN useradd --uid 10001 --create-home dulcet && install -d -o dulcet /data
USER 10001
ENV PATH=/opt/dulcet/bin:$PATH XDG_DATA_HOME=/data HF_HOME=/data/huggingface \
    NUMBA_CACHE_DIR=/home/dulcet/numba
# Compiles the kernels now. A machine with another kind of processor does it again as it starts.
RUN python -c "import dulcet; dulcet.Scorer().warm_up()"
VOLUME /data
EXPOSE 8765
ENTRYPOINT ["dulcet", "serve", "--host", "0.0.0.0"]
