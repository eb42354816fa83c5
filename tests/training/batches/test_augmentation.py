from dataclasses import replace

import torch

from edge_derm.config.recipe import ONE_CLINIC, OTHER_CLINICS, Augmentation
from edge_derm.training.batches.augmentation import augment

ONLY_TURNS = Augmentation()


def views_of(image, limits, count=200):
    return augment(image.expand(count, -1, -1, -1), limits, torch.Generator().manual_seed(0))


def test_turning_moves_a_spot_all_the_way_round_and_keeps_its_colour():
    image = torch.zeros(1, 3, 32, 32)
    image[0, 0, 14:18, 22:26] = 1
    views = views_of(image, ONLY_TURNS)
    assert views[:, 1:].max() == 0
    brightest = views[:, 0].flatten(1).argmax(dim=1)
    rows, columns = brightest // 32 - 15.5, brightest % 32 - 15.5
    assert ((torch.hypot(rows, columns) - 8).abs() < 3.5).all()
    assert len(set(zip((rows > 0).tolist(), (columns > 0).tolist(), strict=True))) == 4


def test_each_image_gets_its_own_colours_within_the_limits():
    colour = torch.tensor([0.7, 0.5, 0.4])
    means = views_of(colour.view(1, 3, 1, 1).expand(1, 3, 32, 32), ONE_CLINIC).mean(dim=(2, 3))
    assert (means.std(dim=0) > 0.01).all()
    assert ((means / colour).log().abs() < 0.3).all()


def test_a_mask_moves_with_its_image():
    both = torch.full((1, 4, 32, 32), 0.1)
    both[:, 3] = 0
    both[:, :, 8:20, 12:26] = 1
    limits = replace(OTHER_CLINICS, refocused=0, vignetted=0)
    views, masks = views_of(both, limits).split(3, dim=1)
    assert set(masks.unique().tolist()) == {0, 1}
    brightness = views.mean(dim=1, keepdim=True)
    assert torch.equal(brightness > brightness.mean(dim=(2, 3), keepdim=True), masks == 1)


def test_a_recipe_can_forbid_every_change():
    image = torch.rand(1, 3, 16, 16)
    still = Augmentation(rotation_degrees=0, flip_horizontal=False, flip_vertical=False)
    assert (views_of(image, still, 4) - image).abs().max() < 1e-5


def test_half_of_the_images_stay_free_of_noise():
    views = views_of(torch.full((1, 3, 32, 32), 0.5), Augmentation(noise=0.05))
    deviations = views.std(dim=(1, 2, 3)).sort().values
    assert (deviations[:100] < 1e-6).all()
    assert ((deviations[100:] - 0.05).abs() < 0.005).all()
