#!/bin/bash
# Untried on a real TPU. Installs this checkout on every worker of an existing TPU VM, and trains:
#   launch/cluster/tpu_vm.sh NAME ZONE --flagfile=ggt_gpu --data_dir=gs://b/data --workdir=gs://b/run
# The workers need Python 3.11 or later as python3. Run it again to resume.
set -euo pipefail

name=${1:?name the TPU VM}
workers=("--zone=${2:?name its zone}" --worker=all)
shift 2
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

git -C "$(dirname "$0")/../.." archive --output="$scratch/streetgraph.tar.gz" HEAD
gcloud compute tpus tpu-vm scp "$scratch/streetgraph.tar.gz" "$name:" "${workers[@]}"
gcloud compute tpus tpu-vm ssh "$name" "${workers[@]}" --command="
  python3 -m venv streetgraph-env &&
  streetgraph-env/bin/pip install './streetgraph.tar.gz[tpu,gcs]' &&
  streetgraph-env/bin/ggt train --coordinator=auto ${*@Q}"
