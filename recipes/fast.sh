#!/usr/bin/env bash
# How the fast model is made, on a CPU: recipes/fast.sh SHANGHAITECH NEGATIVES OUT
# NEGATIVES is the folder that recipes/negatives.py writes.
set -euo pipefail
data=$1 negatives=$2 out=$3

# Part B is named again, so that street scenes are drawn twice as often.
nearfar train "$data" "$data"/part_B* --negatives "$negatives/train" --preset fast --teacher default \
    --steps 18260 --set validations=1 --no-export --resume --out "$out"
python "$(dirname "$0")/../benchmarks/calibrate.py" "$out/model.safetensors" "$data"
echo "To bundle it, copy $out/model.{safetensors,onnx} to src/nearfar/counting/weights/fast.*"
