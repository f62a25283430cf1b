"""Training batches, from examples in memory and on disk."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from fishannot.detection.config import KERNEL_SIZE, MASK_FEATURE_COUNT, compute_cell_centers
from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.training.data.augmentation_config import GENERAL, NO_PASTING
from fishannot.training.data.batches import BatchLoader, collate_crops
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.data.frame_store import write_examples
from fishannot.training.data.synthetic_motion import inpaint_fish
from fishannot.training.detector.loss import compute_output_loss
from fishannot.training.examples import Example

SIDE = 256
STRIDES = (4, 8, 16, 32)
BACKGROUND_DIFFERENCE_CHANNEL = 4


def make_still(length=60):
    """Return a still with one bright fish, `length` pixels long, in its center."""
    pixels = np.full((SIDE, SIDE, 3), (90, 128, 128), np.uint8)
    instance_map = np.zeros((SIDE, SIDE), np.uint8)
    cv2.ellipse(instance_map, ((SIDE / 2, SIDE / 2), (length, length / 2), 0), 1, cv2.FILLED)
    pixels[instance_map > 0, 0] = 170
    boxes = SIDE / 2 + length * np.array([(-0.5, -0.25, 0.5, 0.25)], np.float32)
    return Example(Planes.of_still(pixels), instance_map, boxes, np.array([True]))


def test_worker_processes_reading_from_disk_give_the_same_batches(tmp_path):
    examples = [make_still(30), make_still(90)]
    config = replace(GENERAL, simulated_variant_count=3)
    stored = list(write_examples(tmp_path / "examples", examples))
    from_memory = BatchLoader(CropSampler([TrainingSource(examples, config)], SIDE**2), seed=5)
    from_disk = BatchLoader(CropSampler([TrainingSource(stored, config)], SIDE**2), seed=5, worker_count=1)
    for index in (7, 8, 9):
        torch.testing.assert_close(from_disk.load_batch(index, 4), from_memory.load_batch(index, 4), rtol=0, atol=0)
    assert not torch.equal(from_memory.load_batch(0, 4).boxes, from_memory.load_batch(1, 4).boxes)


def test_synthetic_motion_shows_the_fish_of_a_still_and_nothing_else():
    source = TrainingSource([inpaint_fish(make_still())], NO_PASTING, is_inpainted=True)
    batch = BatchLoader(CropSampler([source], SIDE**2), seed=0).load_batch(0, 16)
    differences = (batch.images[..., BACKGROUND_DIFFERENCE_CHANNEL].float() - 128).abs()
    assert differences[batch.instance_maps > 0].median() > 60
    assert differences[batch.instance_maps == 0].median() < 15


@pytest.mark.parametrize(("length", "expected_stride"), [(7, 4), (44, 8), (110, 16), (250, 32)])
def test_each_fish_size_trains_the_level_that_suits_it(length, expected_stride):
    batch = collate_crops([make_still(length)], np.random.default_rng(0))
    cell_count = len(compute_cell_centers(SIDE, SIDE, STRIDES))
    logits = torch.full((1, cell_count), -4.0, requires_grad=True)
    distances = torch.full((1, cell_count, 4), length / 3)
    mask_features = torch.zeros(1, MASK_FEATURE_COUNT, SIDE // 2, SIDE // 2)
    outputs = logits, distances, torch.zeros(1, cell_count, KERNEL_SIZE), mask_features
    compute_output_loss(outputs, batch, STRIDES).backward()
    cell_strides = np.repeat(STRIDES, [(SIDE // stride) ** 2 for stride in STRIDES])
    assert set(cell_strides[logits.grad[0] < 0]) == {expected_stride}
