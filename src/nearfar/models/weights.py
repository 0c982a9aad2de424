"""Model files: safetensors, with the `ModelSpec` in their metadata. Nothing is ever unpickled."""

from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from nearfar.core.errors import ModelError, UsageError
from nearfar.core.files import write_atomically
from nearfar.core.spec import METADATA_KEY, ModelSpec
from nearfar.models.nfnet import NFNet


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} is damaged or not a safetensors file ({error})") from error


def save_model(path: Path, model: NFNet, spec: ModelSpec) -> None:
    """Kernels are stored in half precision. Biases and normalisation statistics need their range."""
    tensors = {
        name: tensor.half() if name.endswith("weight") and tensor.ndim > 1 else tensor
        for name, tensor in model.state_dict().items()
    }
    write_tensors(path, tensors, {METADATA_KEY: spec.to_json()})


def load_model(path: Path) -> tuple[NFNet, ModelSpec]:
    tensors, metadata = read_tensors(path)
    spec = ModelSpec.from_json(metadata.get(METADATA_KEY), path)
    try:
        model = NFNet(spec.network)
        model.load_state_dict(tensors)
    except UsageError as error:
        raise ModelError(f"{path} describes a network that cannot be built: {error}") from error
    except RuntimeError as error:
        raise ModelError(f"{path} is damaged: its weights do not fit its description") from error
    return model.eval(), spec
