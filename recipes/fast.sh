#!/usr/bin/env bash
# How the fast model is made, on a CPU: recipes/fast.sh SHANGHAITECH NEGATIVES OUT
# NEGATIVES is the folder that recipes/negatives.py writes.
set -euo pipefail
data=$1 negatives=$2 out=$3

nearfar train "$data" --negatives "$negatives/train" --preset fast --teacher default --steps 7200 \
    --set validations=5 --no-export --resume --out "$out"
python "$(dirname "$0")/../benchmarks/calibrate.py" "$out/model.safetensors" "$data" --plain-mae
echo "To bundle it, copy $out/model.{safetensors,onnx} to src/nearfar/counting/weights/fast.*"
