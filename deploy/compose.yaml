# DYAD_HOST=relay.example.org docker compose up -d; the address is the first line of: docker compose logs
# This file has never been run: the project's tests run without a container engine.
services:
  relay:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: ["--public-host", "${DYAD_HOST:?set DYAD_HOST to this machine's name or address}"]
    ports: ["8443:8443"]
    volumes: ["state:/state"]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Equal limits keep it out of swap. They leave room for socket buffers beyond --max-memory.
    mem_limit: 512m
    memswap_limit: 512m
    ulimits:
      core: 0
      nofile: 65536

volumes:
  state:
