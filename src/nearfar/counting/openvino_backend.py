"""The OpenVINO back end: a batch of images to named arrays."""

import os
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearfar.core.errors import ModelError
from nearfar.core.spec import METADATA_KEY, ModelSpec

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # without it, the import sends an analytics event
import openvino


class Inputs(NamedTuple):
    """The arguments of a back end."""

    images: NDArray[np.uint8]
    levels: NDArray[np.uint8] | None


class OpenVinoBackend:
    def __init__(self, source: Path | bytes) -> None:
        """`source` is an ONNX file, or its contents."""
        path, contents = (source, source.read_bytes()) if isinstance(source, Path) else ("the export", source)
        core = openvino.Core()
        try:
            model = core.read_model(contents)
        except RuntimeError as error:
            raise ModelError(f"{path} is damaged or not an ONNX file") from error
        key = ["framework", METADATA_KEY]
        self.spec = ModelSpec.from_json(
            model.get_rt_info(key).astype(str) if model.has_rt_info(key) else None, path
        )
        if not model.is_dynamic():
            raise ModelError(f"{path} takes one size only, and counting needs several: export without --size")
        # Left alone, newer processors would compute the points' coordinates in bfloat16.
        self._model = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        self._names = [output.any_name for output in self._model.outputs]
        self._thread = threading.local()
        # The first read of a tensor sets up OpenVINO's link to NumPy, and deadlocks if two threads race to it.
        _ = openvino.Tensor(openvino.Type.u8, [1]).data

    def __call__(
        self, images: NDArray[np.uint8], levels: NDArray[np.uint8] | None
    ) -> dict[str, NDArray[np.float32]]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._model.create_infer_request()
        outputs = self._thread.request.infer([images] if levels is None else [images, levels])
        return dict(zip(self._names, outputs.values(), strict=True))
