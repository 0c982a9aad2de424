#!/usr/bin/env bash
# How the bundled model is made, on a GPU: recipes/default.sh SHANGHAITECH NEGATIVES OUT
# NEGATIVES is the folder that recipes/negatives.py writes.
set -euo pipefail
data=$1 negatives=$2 out=$3
common=("$data" --negatives "$negatives/train" --device cuda --no-export --resume
    --set crop=384 --set batch=32 --set compile=true --set validations=1)

nearfar train "${common[@]}" --preset teacher --steps 4918 --out "$out/teacher"
nearfar train "${common[@]}" --teacher "$out/teacher" --steps 43987 --set averaging=0.999 --out "$out/default"
python "$(dirname "$0")/../benchmarks/calibrate.py" "$out/default/model.safetensors" "$data"
echo "To bundle it, copy $out/default/model.{safetensors,onnx} to src/nearfar/counting/weights/default.*"
