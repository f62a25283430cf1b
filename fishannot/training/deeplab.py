"""Stage two of Saleh et al.: a DeepLabv3-style network learns the pseudo-labels, and they settle towards it."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fishannot.detection.config import DEFAULT_CONFIG
from fishannot.detection.layers import Backbone, as_input, block
from fishannot.detection.preprocessing.input_channels import CHANNELS, network_size
from fishannot.ml.devices import half_precision
from fishannot.model import Array, Track
from fishannot.pseudolabel.silhouettes import Silhouette
from fishannot.training.crf import crf
from fishannot.training.data.augmentation_config import NO_PASTING
from fishannot.training.data.batches import Batch, BatchLoader
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.examples import Example
from fishannot.training.gathering import Excerpt, Moment
from fishannot.training.optimization import GradientStepper
from fishannot.training.reports import TrainingProgress
from fishannot.training.schedule import Schedule
from fishannot.training.teacher import examples_of
from fishannot.training.truth import spread
from fishannot.video.sampling import Sample

_BETA_SQUARED = 0.3
_KEPT = 0.5
"""The paper's a: how much of a label's moving average stays at each round."""
_ROUNDS, _SETTLED = 3, 0.02
_TRIAL_FRAMES, _MIN_AGREEMENT = 20, 0.5
_FRAMES_A_SECOND, _MIN_AREA = 3, 12
_WIDTH, _PIXELS = 64, 512 * 288


class DeepLab(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone(DEFAULT_CONFIG.backbone, CHANNELS, pretrained=True)
        by4, _, by16, by32 = self.backbone.channels
        self.atrous = nn.ModuleList([block(by16, _WIDTH, 1), *(block(by16, _WIDTH, dilation=rate) for rate in (2, 4))])
        self.overall, self.fine, self.direct = nn.Linear(by32, _WIDTH), block(by4, 24, 1), block(CHANNELS, 24, 6, 4)
        self.narrow, self.decoder = block(_WIDTH, 24, 1), nn.Sequential(block(24, 24), nn.Conv2d(24, 1, 1))

    def forward(self, encoded: Tensor) -> tuple[Tensor]:
        """(n, 1, h, w) log odds of fish."""
        x = as_input(encoded)
        by4, _, by16, by32 = self.backbone(x)
        pyramid = sum(branch(by16) for branch in self.atrous) + self.overall(by32.mean((2, 3)))[..., None, None]
        coarse = functional.interpolate(self.narrow(pyramid), scale_factor=4.0, mode="bilinear")
        odds = 4 * self.decoder(coarse + self.fine(by4) + self.direct(x)).float() - 3
        return (functional.interpolate(odds, scale_factor=4.0, mode="bilinear"),)


def compute_f_beta_loss(network: DeepLab, batch: Batch) -> Tensor:
    """1 - F_beta over the batch. It favours precision, so it takes no notice of labels that it cannot confirm."""
    chance = network(batch.images)[0][:, 0].sigmoid()
    fish = batch.instance_maps > 0
    return 1 - ((1 + _BETA_SQUARED) * (chance * fish).sum() + 1) / (_BETA_SQUARED * fish.sum() + chance.sum() + 1)


def settle(excerpts: Sequence[Excerpt], deadline: float, step_count: int | None = None) -> Iterator[TrainingProgress]:
    """Keeps as many frames of each excerpt as the time allows, and gives them the settled labels."""
    began = time.monotonic()
    share = min(1, _FRAMES_A_SECOND * (deadline - began) / sum(len(excerpt.moments) for excerpt in excerpts))
    chosen = [replace(each, moments=spread(each.moments, max(2, int(share * len(each.moments))))) for each in excerpts]
    examples = [example for excerpt in chosen for example in examples_of(excerpt)]
    moments = [moment for excerpt in chosen for moment in excerpt.moments]
    averages = [(example.owners > 0).astype(np.float16) for example in examples]
    applied = False
    with closing(GradientStepper(DeepLab(), compute_f_beta_loss)) as stepper:
        for number in range(_ROUNDS):
            until = time.monotonic() + 0.6 * (deadline - time.monotonic()) / (_ROUNDS - number)
            schedule = Schedule(step_count * (number + 1) / _ROUNDS if step_count else math.inf, until)
            loader = BatchLoader(CropSampler([TrainingSource(examples, NO_PASTING)], _PIXELS), seed=0)
            while schedule.get_progress(stepper.step_count) < 1 or not stepper.step_count:
                stepper.run_step(loader, 2 - 1.5 * number / _ROUNDS)
            changed = 0
            if _agreement(stepper.averaged_network, spread(examples, _TRIAL_FRAMES)) < _MIN_AGREEMENT:
                continue  # it has not yet learned the labels, and would only wipe them out
            for place, (example, moment, average) in enumerate(zip(examples, moments, averages, strict=True)):
                average[:] = (1 - _KEPT) * _predicted(stepper.averaged_network, example) + _KEPT * average
                changed += int(np.count_nonzero((average > 0.5) != (example.owners > 0)))
                fish = [track.detections[0] for track in blobs(average, moment)]
                examples[place] = Example.of(moment.planes, moment.source_size, fish)
            applied = True
            yield TrainingProgress(f"Refining the labels: round {number + 1}")
            if number and changed < _SETTLED * sum(np.count_nonzero(each.owners) for each in examples):
                break
    if not applied:
        yield TrainingProgress("Refining the labels", warnings=["deeplab had too little time, and changed no label"])
        return
    settled = iter(averages)
    for excerpt, part in zip(excerpts, chosen, strict=True):
        excerpt.moments = part.moments
        excerpt.tracks = [track for moment in part.moments for track in blobs(next(settled), moment)]


def _agreement(network: DeepLab, examples: Sequence[Example]) -> float:
    found = np.concatenate([_predicted(network, example).ravel() > 0.5 for example in examples])
    labelled = np.concatenate([example.owners.ravel() > 0 for example in examples])
    return float(2 * (found & labelled).sum() / max(found.sum() + labelled.sum(), 1))


def _predicted(network: DeepLab, example: Example) -> Array:
    encoded = example.planes.resized(network_size(example.planes.size, _PIXELS)).encoded()
    batch = torch.from_numpy(encoded)[None].to(network.overall.weight.device)
    with torch.inference_mode():
        with half_precision(batch.device):
            odds = network(batch)[0]
        chance = crf(odds.sigmoid(), batch[..., :3].permute(0, 3, 1, 2).contiguous().float())
    return cv2.resize(chance[0, 0].cpu().numpy(), example.planes.size)


def blobs(chance: Array, moment: Moment) -> Iterator[Track]:
    """Each patch of a map that is more likely fish than not, as a track of one frame."""
    chance, sample = chance.astype(np.float32), Sample(moment.frame, chance, moment.source_size)
    for contour in cv2.findContours((chance > 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(contour) >= _MIN_AREA:
            silhouette = Silhouette.inside([contour], 1)
            sureness = cv2.mean(chance[silhouette.window], silhouette.cells)[0]
            yield Track(0, [silhouette._replace(confidence=sureness).detection(sample)], confidence=sureness)
