"""`nearfar train`: train a preset, or go on from a model, and export the best weights."""

from pathlib import Path
from typing import Annotated

import typer

from nearfar.cli import options
from nearfar.cli.training_support import ConfigOption, SetOption, follow, needs_train_extra, parse_settings


def train(
    data: Annotated[list[Path], typer.Argument(metavar="DATA...", help="Benchmark folders, as downloaded.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's folder.")] = Path("runs/train"),
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="default, teacher, p2pnet or nfnet-paper.")
    ] = "default",
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Start from this model's network and weights."),
    ] = None,
    minutes: Annotated[float | None, typer.Option(metavar="N", help="Stop after this long.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Stop after this many steps.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")] = False,
    config: ConfigOption = None,
    changes: SetOption = None,
    negatives: Annotated[Path | None, typer.Option(metavar="DIR", help="Pictures of nobody.")] = None,
    teacher: Annotated[str | None, typer.Option(metavar="MODEL", help="Distil this model.")] = None,
    fold: Annotated[int | None, typer.Option(metavar="0-4", help="The fold of UCF_CC_50.")] = None,
    export: Annotated[bool, typer.Option(help="Finish with an int8 export.")] = True,
    device: options.DeviceOption = "cpu",
    depth: options.DepthOption = None,
    depth_large: options.DepthLargeOption = options.DepthLarge.FAR,
) -> None:
    """Train a model. The run's folder then works as --model."""
    from dataclasses import replace

    from nearfar.core.settings import updated
    from nearfar.counting.backends import WEIGHTS, find_model
    from nearfar.datasets import load_dataset, load_negatives

    with needs_train_extra():
        from nearfar.training import loop, recipe
        from nearfar.training.run_folder import RunFolder

        if export:  # a missing package is reported before the training, not after it
            from nearfar.training.export import export_model

    material = loop.Material(
        train=[sample for path in data for sample in load_dataset(path, "train", fold)],
        val=[sample for path in data for sample in load_dataset(path, "val", fold)],
        negatives=load_negatives(negatives) if negatives else (),
        depth=options.parse_depth(depth, depth_large),
        start=find_model(start, (WEIGHTS,)) if start else None,
        teacher=find_model(teacher, (WEIGHTS,)) if teacher else None,
    )
    folder = RunFolder(out)
    settings = recipe.preset(preset)
    if resume and folder.checkpoint.exists():
        settings = folder.load()[1]
    elif material.start:
        settings = replace(settings, network=loop.network_of(material.start))
    budget = {name: value for name, value in (("minutes", minutes), ("steps", steps)) if value is not None}
    for layer in (*parse_settings(config, changes), budget):
        settings = updated(settings, layer)

    follow(loop.train(material, settings, out, device, resume))
    if export:
        export_model(folder.weights, folder.export, material.train, material.depth)
    print(out)
