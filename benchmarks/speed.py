"""Speed and memory, from file to result, beside P2PNet in the same run. Prints Markdown.

    python benchmarks/speed.py FOLDER [--sections headline sizes scaling training peak]

Needs the train extra, and Linux or macOS. Contenders take turns, so that drift in the machine cancels.
"""

import argparse
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from nearfar import CrowdCounter
from nearfar.core.spec import CELL, ModelSpec
from nearfar.counting.backends import EXPORT, WEIGHTS, find_model
from nearfar.counting.openvino_backend import SETTINGS, OpenVinoBackend, openvino
from nearfar.datasets import Sample, load_negatives
from nearfar.imaging.read import read_image
from nearfar.models.backend import TorchBackend
from nearfar.models.nfnet import NFNet
from nearfar.models.weights import load_model, save_model
from nearfar.training.bank import ImageBank
from nearfar.training.export import export_model
from nearfar.training.learner import Learner
from nearfar.training.objective import Objective
from nearfar.training.recipe import preset
from nearfar.training.sampling import CropSampler

SIZES = ((320, 240), (1024, 768), (1920, 1080), (3840, 2160), (8192, 6144), (11552, 8664))
PHOTO = (1024, 768)
# A child inherits its parent's peak memory, so a small process starts the command and reports on it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Bench:
    images: list[Path]
    model: str
    rounds: int
    megapixels: float
    scratch: Path

    @cached_property
    def counter(self) -> CrowdCounter:
        return CrowdCounter(self.model)

    def folder(self, count: int) -> Path:
        """A folder of `count` images, repeated if there are too few."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for index, path in enumerate(itertools.islice(itertools.cycle(self.images), count)):
            (folder / f"{index:05}{path.suffix}").symlink_to(path.resolve())
        return folder

    def command(self, source: Path) -> tuple[float, float]:
        """The seconds and the peak MiB of `nearfar count` in a new process."""
        words = [sys.executable, "-m", "nearfar", "count", str(source), "--json", "--model", self.model]
        seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, *words]).split()
        return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    turns = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(list, zip(*turns, strict=True)), strict=True))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def p2pnet_weights(path: Path) -> Path:
    """Random weights that cost what trained ones do.

    He's initialisation keeps activations far from slow denormals, and the heads' prior returns no points.
    """
    torch.manual_seed(0)
    spec = ModelSpec(preset("p2pnet").network)
    model = NFNet(spec.network)
    for module in model.backbone.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    save_model(path, model, spec)
    return path


def headline(bench: Bench) -> None:
    weights = p2pnet_weights(bench.scratch / f"p2pnet{WEIGHTS}")
    export_model(weights, weights.with_suffix(EXPORT), [], int8=False)
    in_torch = CrowdCounter(weights)
    on_openvino = CrowdCounter(OpenVinoBackend(weights.with_suffix(EXPORT).read_bytes()))  # and not cached
    images, folder = bench.images, bench.folder(len(bench.images))
    for baseline in (in_torch, on_openvino):
        if baseline(read_image(images[0]).resize((320, 240))).count > 100:
            raise SystemExit("the baseline returns many points, which would slow it unfairly")
    list(bench.counter.count_many(images[:4]))
    bench.command(images[0])

    def one_of(counter: CrowdCounter) -> Callable[[], float]:
        """P2PNet's time follows the pixels alone, so one image a round is scaled to the mean size."""
        pixels = [math.prod(read_image(path).size) for path in images]
        return lambda: timed(partial(counter, images[0])) * statistics.mean(pixels) / pixels[0]

    def each(work: Callable[[], object]) -> Callable[[], float]:
        return lambda: timed(work) / len(images)

    name = f"`{Path(bench.model).stem}`"
    seconds = in_turns(
        {
            "`p2pnet`, PyTorch float32": one_of(in_torch),
            f"{name}, one call a file": each(lambda: [bench.counter(path).count for path in images]),
            f"{name}, `count_many`": each(lambda: sum(1 for _ in bench.counter.count_many(images))),
            "`p2pnet`, OpenVINO float32": one_of(on_openvino),
            f"{name}, the command on a folder": lambda: bench.command(folder)[0] / len(images),
            f"{name}, the cold command on one photo": lambda: bench.command(images[0])[0],
        },
        bench.rounds,
    )
    baselines = [times for label, times in seconds.items() if label.startswith("`p2pnet`,")]
    table(
        f"From file to result: {len(images)} images, median (range) of {bench.rounds} rounds",
        ["", "ms an image", "Against PyTorch", "Against OpenVINO"],
        (
            [label, _spread(1000 * np.array(times), ",.0f")]
            + [_spread(np.divide(baseline, times), ".1f", "x") for baseline in baselines]
            for label, times in seconds.items()
        ),
    )


def _spread(values: np.ndarray, style: str, unit: str = "") -> str:
    return f"{np.median(values):{style}}{unit} ({values.min():{style}}-{values.max():{style}})"


def mosaic(paths: Sequence[Path], size_wh: tuple[int, int], out: Path) -> Path:
    """Photos side by side, each near `PHOTO` in size, so that heads stay as large at any size of mosaic."""
    columns, rows = (max(1, round(side / photo)) for side, photo in zip(size_wh, PHOTO, strict=True))
    width, height = math.ceil(size_wh[0] / columns), math.ceil(size_wh[1] / rows)
    canvas = Image.new("RGB", size_wh)
    for (row, column), path in zip(np.ndindex(rows, columns), itertools.cycle(paths)):
        canvas.paste(read_image(path).resize((width, height)), (column * width, row * height))
    canvas.save(out, quality=92)
    return out


def sizes(bench: Bench) -> None:
    ranked = sorted(bench.images, key=lambda path: bench.counter(path).count)
    quarter = max(1, len(ranked) // 4)
    scenes = {"sparse": ranked[:quarter], "dense": ranked[::-1][:quarter]}

    def row(size_wh: tuple[int, int], scene: str) -> list[str]:
        path = mosaic(scenes[scene], size_wh, bench.scratch / "mosaic.jpg")
        megapixels, count = math.prod(size_wh) / 1e6, bench.counter(path).count
        rounds = bench.rounds if megapixels < 10 else 1
        call = statistics.median(timed(partial(bench.counter, path)) for _ in range(rounds))
        command, peak = bench.command(path)
        figures = [
            f"{count:,}",
            f"{call:.3f}",
            f"{1000 * call / megapixels:.0f}",
            f"{command:.2f}",
            f"{peak:,.0f}",
        ]
        return ["{} x {}".format(*size_wh), scene, *figures]

    table(
        "Image size",
        ["Size", "Scene", "People", "Call, s", "ms a megapixel", "Command, s", "Peak MiB"],
        (row(size, scene) for size in SIZES if math.prod(size) <= 1e6 * bench.megapixels for scene in scenes),
    )


def scaling(bench: Bench) -> None:
    bench.command(bench.images[0])
    runs = {
        count: bench.command(bench.folder(count)) for count in (len(bench.images), 10 * len(bench.images))
    }
    least, _ = runs[len(bench.images)]
    table(
        "Ten times the images",
        ["Images", "Command, s", "Ratio", "Peak MiB"],
        (
            [count, f"{took:.2f}", f"{took / least:.1f}x", f"{peak:.0f}"]
            for count, (took, peak) in runs.items()
        ),
    )


def training(bench: Bench) -> None:
    """Each preset's own batch and crop, with the counter's points as labels."""
    samples = [Sample(path, bench.counter(path).points) for path in bench.images[:8]]
    recipes = {name: replace(preset(name), textures=0, negative_share=0.0) for name in ("p2pnet", "default")}
    cpu, steps = torch.device("cpu"), {}
    for name, recipe in recipes.items():
        sampler = CropSampler(ImageBank(samples, (), recipe, cpu), recipe)
        learner = Learner(Objective(NFNet(recipe.network), recipe), sampler, recipe, cpu)
        learner.step(0.0)
        steps[name] = partial(timed, partial(learner.step, 0.5))
    seconds = {name: statistics.median(times) for name, times in in_turns(steps, bench.rounds).items()}
    rates = {name: recipe.batch * recipe.crop**2 / seconds[name] / 1e6 for name, recipe in recipes.items()}
    table(
        "A training step",
        ["Preset", "Batch", "s a step", "Megapixels a second", "Against `p2pnet`"],
        (
            [
                f"`{name}`",
                f"{recipe.batch} of {recipe.crop} x {recipe.crop}",
                f"{seconds[name]:.2f}",
                f"{rates[name]:.3f}",
                f"{rates[name] / rates['p2pnet']:.1f}x",
            ]
            for name, recipe in recipes.items()
        ),
    )


def int8_convolutions(channels: int, side: int, layers: int = 12) -> Callable[[], float]:
    """A function that gives the operations a second of a chain of plain int8 convolutions."""
    ops, random = openvino.opset13, np.random.default_rng(0)
    pixels = random.integers(0, 256, (1, channels, side, side), np.uint8)
    source = ops.parameter(pixels.shape, np.uint8)
    features, limits = ops.convert(source, np.float32), np.float32([0, 255, 0, 255])
    for _ in range(layers):
        steps = ops.constant(random.integers(-64, 65, (channels, channels, 3, 3), np.int8))
        kernel = ops.multiply(ops.convert(steps, np.float32), np.float32(1e-3))
        rounded = ops.fake_quantize(features, *map(ops.constant, limits), 256)
        features = ops.convolution(rounded, kernel, [1, 1], [1, 1], [1, 1], [1, 1])
    request = openvino.compile_model(
        openvino.Model(features, [source]), "CPU", SETTINGS
    ).create_infer_request()
    operations = 2 * 9 * channels**2 * side**2 * layers
    return lambda: operations / timed(partial(request.infer, [pixels], share_outputs=True))


def peak(bench: Bench) -> None:
    """Useful operations are those of the convolutions, on the pixels that the counter gave the network."""
    model, spec = load_model(find_model(bench.model, (WEIGHTS,)))
    photo = np.asarray(read_image(bench.images[0]).resize(PHOTO))[None]
    levels = (
        np.zeros((1, PHOTO[1] // CELL, PHOTO[0] // CELL), np.uint8) if spec.network.takes_levels else None
    )
    with FlopCounterMode(display=False) as flops:
        TorchBackend(model, spec)(photo, levels)
    backend, looks = OpenVinoBackend(find_model(bench.model, (EXPORT,))), []

    def watched(images: np.ndarray, levels: np.ndarray | None) -> dict[str, np.ndarray]:
        looks.append(images.size / photo.size)
        return backend(images, levels)

    def from_files() -> float:
        looks.clear()
        seconds = timed(lambda: sum(1 for _ in counter.count_many(bench.images)))
        return flops.get_total_flops() * sum(looks) / seconds

    watched.spec = spec
    counter = CrowdCounter(watched)
    chains = [int8_convolutions(channels, side) for channels, side in ((128, 96), (256, 48))]
    rates = in_turns(
        {
            "Plain int8 convolutions (the measured peak)": lambda: max(chain() for chain in chains * 3),
            "The network on 1024 x 768": lambda: (
                flops.get_total_flops() / min(timed(partial(backend, photo, levels)) for _ in range(6))
            ),
            "`count_many`, from file to result": from_files,
        },
        bench.rounds,
    )
    best = max(next(iter(rates.values())))
    table(
        "Share of the int8 peak",
        ["", "Billion operations a second", "Share"],
        ([label, f"{max(rate) / 1e9:,.0f}", f"{max(rate) / best:.0%}"] for label, rate in rates.items()),
    )


SECTIONS = {section.__name__: section for section in (headline, sizes, scaling, training, peak)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="photos of crowds")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--model", default="default", help="a bundled name or a run's folder")
    parser.add_argument("--images", type=int, default=32, help="how many, from all through the folder")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--megapixels", type=float, default=math.inf, help="leave out larger sizes")
    arguments = parser.parse_args()
    paths = [sample.image_path for sample in load_negatives(arguments.folder)]
    count = min(arguments.images, len(paths))
    images = [paths[index * len(paths) // count] for index in range(count)]
    processor = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    versions = f"PyTorch {torch.__version__}, OpenVINO {openvino.__version__.split('-')[0]}"
    print(f"{processor}, {os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}. {versions}.")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(images, arguments.model, arguments.rounds, arguments.megapixels, Path(scratch))
        for name in arguments.sections:
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
