"""Build train, val and test folders of pictures with no people in them, from Debian 12 packages.

Usage: python recipes/negatives.py OUT [--cache DIR]

negatives.toml says which files of which package go to which split. Needs apt-get and dpkg.
"""

import argparse
import io
import random
import re
import struct
import subprocess
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from PIL import Image, ImageOps

PICTURES = (".jpg", ".jpeg", ".png", ".webp")
SPLITS = ("train", "val", "test")


def unpack(package: str, version: str, cache: Path) -> Path:
    """Download and extract a package, unless the cache has it, and return its usr folder."""
    root = cache / package
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=cache) as tmp:
            subprocess.run(["apt-get", "download", f"{package}={version}"], cwd=tmp, check=True)
            subprocess.run(["dpkg", "-x", next(Path(tmp).glob("*.deb")), f"{tmp}/root"], check=True)
            Path(tmp, "root").rename(root)
    return root / "usr"


def qt_resources(blob: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the base name and content of each picture in a Qt .rcc bundle."""
    version, tree, data, names = struct.unpack_from(">4I", blob, 4)
    nodes = [0]
    for node in nodes:
        name_at, flags, count, at = struct.unpack_from(
            ">IHII", blob, tree + node * (22 if version > 1 else 14)
        )
        if flags & 2:  # a folder
            nodes.extend(range(at, at + count))
            continue
        (length,) = struct.unpack_from(">H", blob, names + name_at)
        name = blob[names + name_at + 6 :][: 2 * length].decode("utf-16-be")
        if name.endswith(PICTURES):
            (size,) = struct.unpack_from(">I", blob, data + at)
            content = blob[data + at + 4 : data + at + 4 + size]
            yield name, zlib.decompress(content[4:]) if flags & 1 else content


def pictures(root: Path, patterns: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each picture that the globs match, looking inside archives too."""
    for path in sorted({p for pattern in patterns for p in root.glob(pattern)}):
        name = path.relative_to(root).as_posix()
        if path.is_symlink():
            continue
        if path.suffix == ".rcc":
            yield from ((f"{name}/{n}", content) for n, content in sorted(qt_resources(path.read_bytes())))
        elif path.suffix in (".zip", ".pk3", ".sh3f"):
            with zipfile.ZipFile(path) as archive:
                for member in sorted(archive.namelist()):
                    if member.endswith(PICTURES):
                        yield f"{name}/{member}", archive.read(member)
        elif path.suffix.lower() in PICTURES:
            yield name, path.read_bytes()


def matches(name: str, patterns: list[str]) -> bool:
    """Whether a pattern matches the end of the name, from a slash on."""
    return any(fnmatchcase(f"/{name}", f"*/{pattern}") for pattern in patterns)


def load(content: bytes, side: int) -> Image.Image:
    """Decode a picture as RGBA, upright, with a long side of at most `side`."""
    image = Image.open(io.BytesIO(content))
    image.draft("RGB", (side, side // 2))
    image = ImageOps.exif_transpose(image).convert("RGBA")
    image.thumbnail((side, side))
    return image


def flatten(image: Image.Image) -> Image.Image:
    """Crop away transparent margins and fill what is still transparent with a pale sky."""
    image = image.crop(image.getbbox())
    return Image.alpha_composite(Image.new("RGBA", image.size, (190, 205, 225)), image).convert("RGB")


def collages(cutouts: list[Image.Image], grounds: list[Path], each: int = 7) -> Iterator[Image.Image]:
    """Scatter every cut-out once over a training picture, some as a group of copies."""
    rng = random.Random(0)
    rng.shuffle(cutouts)
    for start in range(0, len(cutouts), each):
        canvas = ImageOps.fit(Image.open(rng.choice(grounds)), (640, 480))
        for cutout in cutouts[start : start + each]:
            copies = rng.choice((1, 1, 1, 6))
            for _ in range(copies):
                piece = cutout.rotate(rng.uniform(-20, 20), Image.Resampling.BICUBIC, expand=True)
                piece.thumbnail((rng.randint(120, 320) if copies == 1 else rng.randint(30, 90),) * 2)
                at = rng.randint(0, 640 - piece.width), rng.randint(0, 480 - piece.height)
                canvas.paste(piece, at, piece)
        yield canvas


def build(out: Path, cache: Path) -> None:
    """Write the three splits under `out`, which must not hold them yet."""
    cache.mkdir(parents=True, exist_ok=True)
    for split in SPLITS:
        (out / split).mkdir(parents=True)
    cutouts: list[Image.Image] = []
    for package, source in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items():
        root = unpack(package, source["version"], cache)
        for group in source["group"]:
            for name, content in pictures(root, group["files"]):
                if not matches(name, group.get("only", ["*"])) or matches(name, group.get("exclude", [])):
                    continue
                image = load(content, group["side"])
                if group.get("cutouts"):
                    cutouts.append(image)
                    continue
                stem = re.sub(r"[^\w-]+", "-", Path(name).stem, flags=re.ASCII)
                target = out / group["split"] / f"{package}_{stem}_{zlib.crc32(name.encode()):08x}.jpg"
                flatten(image).save(target, quality=80 if group["split"] == "train" else 90, optimize=True)
    for number, image in enumerate(collages(cutouts, sorted((out / "train").iterdir()))):
        image.save(out / "train" / f"collage_{number:03}.jpg", quality=80, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the sets of pictures with no people in them.")
    parser.add_argument("out", type=Path, help="folder to create train, val and test in")
    parser.add_argument("--cache", type=Path, help="keep the extracted packages here between runs")
    args = parser.parse_args()
    if taken := [split for split in SPLITS if (args.out / split).exists()]:
        parser.error(f"{args.out} already holds {', '.join(taken)}")
    with tempfile.TemporaryDirectory() as scratch:
        build(args.out, (args.cache or Path(scratch)).resolve())
