"""Each stage of learning without labels, judged against the simulator's truth."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from fishannot.detection.layers import FoldedConv
from fishannot.model import Box, Detection, Track
from fishannot.training import gathering, lessons, teacher
from fishannot.training.crf import crf
from fishannot.training.data.augmentation_config import GENERAL
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.refiners import refine
from fishannot.training.truth import Footage
from fishannot.video import open_video
from tests.helpers import write_stills

PIXELS = 512 * 288


def finished(job):
    try:
        while True:
            next(job)
    except StopIteration as end:
        return end.value


def overlaps(excerpt, truth):
    """For each true box on the excerpt's frames, how well the best sure label fits it."""
    frames = {moment.frame for moment in excerpt.moments}
    sure = [state for track in excerpt.tracks if track.confidence >= teacher.SURE for state in track.detections]
    wanted = [state for track in truth.tracks for state in track.detections if state.frame in frames]
    return np.array([max([a.box.iou(b.box) for b in sure if b.frame == a.frame], default=0) for a in wanted])


@pytest.fixture
def excerpt(reef):
    found, samples = gathering.read(Footage(open_video(reef[0])), gathering.Piece(0, 5, range(40)), PIXELS)
    found.tracks = teacher.motion_tracks(samples, 5)
    return found


def test_motion_gives_the_first_labels(excerpt, reef):
    assert (overlaps(excerpt, reef[1]) > 0.5).mean() > 0.8


def test_saliency_gives_the_first_labels_for_stills(tmp_path, needs):
    needs("facebook/dinov2-small")
    truth = write_stills(tmp_path / "stills", 8)
    (stills,) = finished(
        lessons.first_labels([Footage(open_video(tmp_path / "stills"))], lessons.Start(PIXELS, 600, None, step_count=1))
    )
    assert all(moment.alone for moment in stills.moments)
    assert (overlaps(stills, truth) > 0.3).mean() > 0.4


def test_deeplab_restores_labels_that_were_left_out(excerpt, reef, needs):
    needs("timm/mobilenetv3_large_100.ra_in1k")
    excerpt.tracks = [replace(t, detections=[each for each in t.detections if each.frame % 4]) for t in excerpt.tracks]
    before = (overlaps(excerpt, reef[1]) > 0.4).mean()
    finished(refine([excerpt], ["deeplab"], math.inf, step_count=120))
    assert (overlaps(excerpt, reef[1]) > 0.4).mean() > before


def test_dino_tells_doubtful_fish_from_doubtful_ground(excerpt, needs):
    needs("facebook/dinov2-small")
    states = [state for track in excerpt.tracks if track.confidence > 0.5 for state in track.detections]
    ground = [Detection(frame, Box(200 + 9 * frame, 230, 240 + 9 * frame, 255)) for frame in range(5)]
    doubtful = [Track(0, [state], confidence=0.4) for state in (*states[1::20][:5], *ground)]
    excerpt.tracks = doubtful + [Track(0, [state], confidence=0.9) for state in states[::4]]
    finished(refine([excerpt], ["dino"], math.inf))
    verdicts = [track.confidence > teacher.SURE for track in excerpt.tracks[: len(doubtful)]]
    assert sum(verdicts[:-5]) >= 4 and not any(verdicts[-5:])


def test_sam_tightens_loose_boxes(excerpt, reef, needs):
    needs("facebook/sam2.1-hiera-tiny")
    excerpt.moments = excerpt.moments[18:22]
    loose = np.array([-4, -4, 4, 4])
    excerpt.tracks = [
        replace(track, detections=[Detection(each.frame, Box(*(each.box + loose))) for each in track.detections])
        for track in reef[1].tracks
    ]
    before = overlaps(excerpt, reef[1]).mean()
    finished(refine([excerpt], ["sam"], math.inf))
    assert overlaps(excerpt, reef[1]).mean() > before + 0.1


def test_the_crf_moves_an_outline_to_the_edge_in_the_picture():
    picture = torch.zeros(1, 3, 20, 40)
    picture[..., 20:] = 100
    chance = torch.linspace(0.1, 0.9, 40).expand(1, 1, 20, 40) + 0.03
    assert int((chance[0, 0, 10] > 0.5).sum()) == 21
    assert (crf(chance, picture)[0, 0, 10] > 0.5).tolist() == [False] * 20 + [True] * 20


@pytest.mark.parametrize("seed", range(4))
def test_in_any_crop_each_mask_lies_in_its_own_box(excerpt, seed):
    config = replace(GENERAL, simulated_variant_count=20)
    sampler = CropSampler([TrainingSource(teacher.examples_of(excerpt), config)], PIXELS)
    rng = np.random.default_rng(seed)
    drawn = [crop for _ in range(8) for crop in sampler.sample_batch(rng, 8)]
    assert max(len(crop.boxes) for crop in drawn) > 5
    for crop in drawn:
        assert len(crop.outlined) == len(crop.boxes) >= crop.owners.max()
        for number, box in enumerate(crop.boxes, 1):
            y, x = np.nonzero(crop.owners == number)
            assert ((x >= box[0] - 3) & (x <= box[2] + 3) & (y >= box[1] - 3) & (y <= box[3] + 3)).all()


@pytest.mark.parametrize(("side", "stride"), [(3, 2), (5, 2), (3, 1)])
def test_the_quick_depthwise_layer_has_torchs_own_values_and_gradients(side, stride):
    conv, norm = torch.nn.Conv2d(4, 4, side, stride, side // 2, groups=4), torch.nn.BatchNorm2d(4)
    norm.running_var.uniform_(0.5, 2)
    x = torch.randn(2, 4, 10, 12, requires_grad=True)
    results = FoldedConv(conv, norm)(x), norm(conv(x))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(each.square().sum(), x)[0] for each in results)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
