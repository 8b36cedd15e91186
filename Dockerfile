# docker build -t cpl-explorer .
# docker run --rm -v cpl:/data -p 127.0.0.1:8501:8501 cpl-explorer
# Behind a proxy, add its public name: -e STREAMLIT_SERVER_ALLOWED_HOSTS=cpl.example.com
FROM python:3.11.13-slim-bookworm

# numba needs a cache folder that it can write to, and the install is read-only for the app's user.
ENV PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 \
    NUMBA_CACHE_DIR=/var/cache/cpl \
    CPL_WORK_DIR=/data/work

COPY requirements.txt /src/
RUN pip install -r /src/requirements.txt

COPY . /src
RUN pip install --no-deps /src \
    && useradd --create-home --uid 10001 cpl \
    && install -d -o cpl -g cpl /var/cache/cpl /data

USER cpl
WORKDIR /data
RUN python -c "from cplcore.linear import warm_up; warm_up()"

# Visitors' saved work, and the files that `cpl` reads and writes.
VOLUME /data
EXPOSE 8501
HEALTHCHECK --start-period=30s CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]

# Inside a container the app must listen on every interface; `docker run -p` decides who reaches it.
CMD ["cpl", "app", "--host", "0.0.0.0", "--port", "8501", "--no-browser"]
