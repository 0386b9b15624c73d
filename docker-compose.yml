# Label Studio on PostgreSQL, and cryloop's loop. docs/teams.md says what goes in the file .env.
name: cryloop

services:
  database:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_DB: studio
      POSTGRES_USER: studio
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, studio]
      interval: 5s
      retries: 20

  studio:
    build: .
    init: true
    restart: unless-stopped
    depends_on:
      database: {condition: service_healthy}
    command:
      [/home/cryloop/label-studio/bin/python, /source/labeling/cryloop_labeling/studio/inside/serve.py, 0.0.0.0, "8080"]
    environment:
      DJANGO_DB: default
      POSTGRE_HOST: database
      POSTGRE_NAME: studio
      POSTGRE_USER: studio
      POSTGRE_PASSWORD: ${DATABASE_PASSWORD:?}
      LABEL_STUDIO_BASE_DATA_DIR: /studio
      LABEL_STUDIO_ALLOWED_HOSTS: studio,127.0.0.1,localhost
      LABEL_STUDIO_USERNAME: ${LEAD_EMAIL:?set LEAD_EMAIL in .env}
      LABEL_STUDIO_PASSWORD: ${LEAD_PASSWORD:?set LEAD_PASSWORD in .env}
      LABEL_STUDIO_USER_TOKEN: ${STUDIO_TOKEN:?set STUDIO_TOKEN in .env, to 40 hexadecimal digits}
    ports: ["127.0.0.1:8080:8080"]
    volumes: [studio:/studio]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]
      interval: 10s
      start_period: 5m

  loop:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    depends_on:
      studio: {condition: service_healthy}
    command:
      - cryloop
      - run
      - /recordings
      - --classes=${CLASSES:?set CLASSES in .env}
      - --infant-from=${INFANT_FROM:?set INFANT_FROM in .env}
      - --set=studio.url=http://studio:8080
      - --set=studio.public_url=http://127.0.0.1:8080
    environment:
      LABEL_STUDIO_API_KEY: ${STUDIO_TOKEN:?}
    volumes:
      - project:/project
      - weights:/home/cryloop/.cache/huggingface
      - ${RECORDINGS:?set RECORDINGS in .env}:/recordings:ro
    healthcheck:
      test: [CMD-SHELL, "find /project/.alive -mmin -30 | grep -q ."]
      interval: 1m
      start_period: 15m

volumes:
  database:
  studio:
  project:
  weights:
