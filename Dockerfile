# docker build -t confusion-atlas .
# mkdir -p runs
# docker run --gpus all --user "$(id -u):$(id -g)" -p 8050:8050 -v "$PWD/runs:/runs" confusion-atlas
FROM python:3.12-slim

# On x86-64, PyPI's torch brings its own CUDA libraries; --gpus adds the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY pyproject.toml README.md LICENSE /source/
COPY analysis /source/analysis
COPY app /source/app
COPY assets /source/assets
COPY data /source/data
RUN pip install --no-cache-dir /source \
    && useradd --no-create-home --uid 1000 atlas \
    && install -d -m 1777 /runs /home/atlas

# With --user, the process is whoever owns the mounted folder. The image has no entry for that user, so these give
# it a home that anyone may write to, and the name for which torch asks.
ENV HOME=/home/atlas USER=atlas CONFUSION_ATLAS_HOME=/home/atlas/cache
USER 1000
WORKDIR /runs
VOLUME /runs
EXPOSE 8050
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8050/health', timeout=5)"]
ENTRYPOINT ["confusion-atlas"]
# Off loopback the server requires a token, which it prints with its address.
CMD ["serve", "/runs", "--host", "0.0.0.0", "--port", "8050", "--no-browser"]
