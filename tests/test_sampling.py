"""Crops: where they are cut, and that their labels follow their pixels."""

import pytest
import torch
from tiny_training import sampler, scene, tiny

import nearfar.training.sampling

GRID = [(x + y // 8, y) for x in range(20, 230, 40) for y in range(20, 180, 40)]


@pytest.mark.parametrize("zoom", [0.45, 1.0, 2.5])
@pytest.mark.parametrize("augment", [False, True])
def test_labels_follow_the_pixels(zoom, augment, tmp_path, monkeypatch):
    """Through zoom and flips, and with `augment` through rotation, stretch and collage."""
    monkeypatch.setattr(nearfar.training.sampling, "degrade", lambda images: images)
    recipe = tiny("default", batch=64, zooms=((1, zoom, zoom),), augment=augment)
    batch = sampler([scene(tmp_path / "a.png", GRID, (260, 200), radius=6)], recipe)()
    crop, row = batch.present.nonzero().unbind(dim=1)
    x, y = batch.points_xy[crop, row].long().unbind(dim=1)
    assert len(crop) > 20
    # The edge of a pasted rectangle can pass between a head and the centre of its pixel.
    assert (batch.images[crop, y, x, 0] > 200).float().mean() >= (0.98 if augment else 1)


def test_every_head_in_a_crop_is_labelled_and_flips_go_both_ways(tmp_path):
    batch = sampler(
        [scene(tmp_path / "a.png", [(10, 20)], (64, 64))], tiny("p2pnet", batch=16, zooms=((1, 1, 1),))
    )()
    assert batch.present.all()
    assert {tuple(point) for point in batch.points_xy[:, 0].tolist()} == {(10, 20), (54, 20)}
    ink = batch.images[..., 0].sum(dim=1)
    centres = (ink * (torch.arange(64) + 0.5)).sum(dim=1) / ink.sum(dim=1)
    assert torch.allclose(centres, batch.points_xy[:, 0, 0], atol=0.01)


def test_max_side_shrinks_the_labels_with_the_image(tmp_path):
    crops = sampler([scene(tmp_path / "a.png", [(200, 60)], (256, 128))], tiny("p2pnet", max_side=64))
    assert crops.bank.sizes_wh[0, 0].tolist() == [64, 32]
    assert crops.bank.heads[0, 0, :2].tolist() == [50, 15]


@pytest.mark.parametrize("tau", [4, 8])
def test_branch_sampling_is_even_over_the_levels_in_every_batch(tau, tmp_path):
    recipe = tiny("nfnet-paper", {"network.tau": tau}, batch=16)
    crops = sampler([scene(tmp_path / "a.png", [], (80, 2048))], recipe)
    for _ in range(3):
        assert crops().levels[:, 4, 4].bincount().tolist() == pytest.approx([4, 4, 4, 4], abs=1)


def test_negatives_take_their_share_of_the_crops(tmp_path):
    recipe = tiny("p2pnet", batch=400, negative_share=0.25, textures=8, zooms=((1, 1, 1),))
    people, nobody = scene(tmp_path / "a.png", [(32, 32)], (64, 64)), scene(tmp_path / "b.png", [])
    batch = sampler([people], recipe, [nobody])()
    assert float(batch.present.any(dim=1).float().mean()) == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize(("least_head", "width"), [(0, 4), (8, 8), (32, 16)])
def test_least_head_stops_the_shrinking_and_never_enlarges(least_head, width, tmp_path):
    recipe = tiny("default", zooms=((1, 0.25, 0.25),), least_head=least_head, augment=False)
    batch = sampler([scene(tmp_path / "a.png", [(64, 64)], (128, 128))], recipe)()  # a lone head is 16 px
    assert set(batch.heads[batch.present][:, 2].tolist()) == {width}
