# One image for both of cryloop's services: the loop, and Label Studio in its own environment.
FROM python:3.11.13-slim-bookworm

RUN useradd --create-home --uid 1000 cryloop \
    && install -d -o cryloop -m 700 /project /studio /home/cryloop/.cache /home/cryloop/.cache/huggingface
COPY . /source
RUN pip install --no-cache-dir /source

USER cryloop
RUN PIP_NO_CACHE_DIR=1 python -c "from cryloop_labeling.studio.server import install; print(install().parents[1])" \
    | xargs -I {} ln -s {} /home/cryloop/label-studio
WORKDIR /project
CMD ["cryloop", "--help"]
