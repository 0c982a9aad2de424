"""The figures of docs/video.md and docs/zones.md.

python benchmarks/video.py speed DATA       a video against its frames as photos, and memory against length
python benchmarks/video.py intervals DATA   the interval's coverage with part of each picture ignored
python benchmarks/video.py geometry         people per square metre on simulated cameras

DATA is ShanghaiTech's folder. Its validation images are used.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import nearfar
from nearfar.datasets import load_dataset

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from clips import pan, write_clip
from simulated_cameras import crowd, density_error, random_camera, yard

SECONDS, RATE = 20, 25


def timed(*arguments):
    """Seconds and peak megabytes of `nearfar count`."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "nearfar", "count", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def speed(data):
    image = Image.open(load_dataset(Path(data, "part_B_final"), "val")[0].image_path).resize((1600, 1200))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shots = pan(image, [], (1280, 720), SECONDS * RATE)
        clip = write_clip(folder / "clip.ts", (shot.picture for shot in shots), RATE)
        (folder / "long.ts").write_bytes(5 * clip.read_bytes())
        (folder / "photos").mkdir()
        for frame in nearfar.count_video(clip, 2):
            frame.image.save(folder / "photos" / f"{frame.number}.jpg", quality=90)
        runs = {
            "the same frames as JPEG photos": [folder / "photos"],
            "the video": [clip],
            "the video, with --save": [clip, "--save", folder / "out"],
            "five times the video, with --save": [folder / "long.ts", "--save", folder / "out"],
        }
        for label, arguments in runs.items():
            print("{}: {:.1f} s, {:.0f} MB".format(label, *timed(*arguments, "--fps", 2)))


def intervals(data):
    samples = load_dataset(data, "val")
    results = list(nearfar.CrowdCounter().count_many(sample.image_path for sample in samples))
    boxes = {
        "nothing": None,
        "top half": (0, 0, 1, 0.5),
        "bottom half": (0, 0.5, 1, 1),
        "left 80%": (0, 0, 0.8, 1),
    }
    for label, box in boxes.items():
        corners = box and [[box[x], box[y]] for x, y in ((0, 1), (2, 1), (2, 3), (0, 3))]
        scene, held = nearfar.parse_scene({"ignore": [corners]}), []
        for sample, result in zip(samples, results, strict=True):
            low, high = scene.apply(result).interval
            held.append(low <= scene.kept(sample.points_xy, result.image.size).sum() <= high)
        print(f"{label} ignored: {np.mean(held):.0%} of {len(held)}")


def geometry():
    rng = np.random.default_rng(0)
    for tilts in ((10, 45), (45, 70), (70, 90)):
        errors, asked = [], 0
        for camera in (random_camera(rng, tilts) for _ in range(300)):
            try:
                errors.append(density_error(camera, rng))
            except nearfar.DataError:
                errors.append(density_error(camera, rng, camera_height=camera.height))
                asked += 1
        median, most, worst = np.percentile(errors, [50, 95, 100])
        print(
            f"tilt {tilts}: asked {asked / 300:.0%}; error {median:.1%}, 95%: {most:.1%}, worst {worst:.1%}"
        )
    crowds = {
        "even, 2": lambda: crowd((0, 0), (20, 10), 2, rng),
        "even, 4": lambda: crowd((0, 0), (20, 10), 4, rng),
        "at random, 2": lambda: rng.random((400, 2)) * (20, 10),
        "6 in a strip 1 m deep": lambda: np.vstack(
            [crowd((0, 0), (20, 1), 6, rng), crowd((0, 1), (20, 10), 1, rng)]
        ),
        "6 in a strip 2 m deep": lambda: np.vstack(
            [crowd((0, 0), (20, 2), 6, rng), crowd((0, 2), (20, 10), 1, rng)]
        ),
        "three in a corner": lambda: [[0.2, 0.2], [0.6, 0.2], [0.4, 0.55]],
    }
    for label, people in crowds.items():
        figures = [yard(people()) for _ in range(50)]
        print(
            f"{label}: mean {figures[0].density:.2f}, peak {np.mean([one.peak_density for one in figures]):.1f}"
        )


if __name__ == "__main__":
    {"speed": speed, "intervals": intervals, "geometry": geometry}[sys.argv[1]](*sys.argv[2:])
