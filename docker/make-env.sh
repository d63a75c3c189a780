#!/bin/sh
# Writes the .env file beside it, with new secrets. See docs/deployment.md.
set -euC
[ $# -eq 2 ] || { echo "usage: $0 HOST internal|EMAIL|'CERTIFICATE KEY'" >&2; exit 2; }
file="$(dirname "$0")/.env"
[ ! -e "$file" ] || { echo "$file exists, and the database depends on its password. Edit it." >&2; exit 1; }

secret() { od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n'; }

umask 077
# Docker would make it for root alone.
mkdir -p "$(dirname "$0")/certificates"
cat >"$file" <<END
COMPOSE_PROJECT_NAME=trialweb
TRIALWEB_HOST=$1
TRIALWEB_TLS=$2
TRIALWEB_SECRET_KEY=$(secret)
TRIALWEB_METRICS_TOKEN=$(secret)
POSTGRES_PASSWORD=$(secret)
REDIS_PASSWORD=$(secret)
END
echo "Wrote $file. Keep a copy with your backups."
