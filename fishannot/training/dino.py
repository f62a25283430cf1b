"""What DINOv2 (Oquab et al. 2023) adds to a teacher: a sense of what looks like an animal, learned without labels."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from scipy.special import expit, logit

from fishannot.ml.devices import half_precision
from fishannot.ml.hub import RGB_MEAN, RGB_SPREAD, pretrained
from fishannot.model import Array, Box
from fishannot.training.crf import crf
from fishannot.training.deeplab import blobs
from fishannot.training.gathering import Excerpt, Moment
from fishannot.training.reports import TrainingProgress
from fishannot.training.teacher import SURE
from fishannot.training.truth import spread

_NAME = "facebook/dinov2-small"
_PATCH, _CROP_SIDE, _STILL_PIXELS = 14, 70, 392 * 224
_CROPS_A_TRACK, _MIN_TRACK, _FOLDS = 3, 0.05, 5
_RIDGE, _WEIGHT = 30.0, 3.0


@cache
def _network() -> Any:
    return pretrained(_NAME, "Dinov2Model")


def _tokens(pictures_bgr: Array) -> Array:
    """(n, 1 + patches, 384) with unit length: the whole picture, then its patches row by row."""
    network = _network()
    batch = torch.from_numpy((pictures_bgr[..., ::-1] - RGB_MEAN) / RGB_SPREAD).permute(0, 3, 1, 2).to(network.device)
    with torch.inference_mode(), half_precision(network.device):
        tokens = network(pixel_values=batch).last_hidden_state
    return torch.nn.functional.normalize(tokens.float(), dim=-1).cpu().numpy()


def label_stills(excerpt: Excerpt, deadline: float) -> None:
    """Saliency for unrelated stills. Those that there is no time for are dropped."""
    done = []
    for moment in excerpt.moments:
        excerpt.tracks += blobs(_saliency(moment.planes.bgr()), moment)
        done.append(moment)
        if time.monotonic() > deadline:
            break
    excerpt.moments = done


def _saliency(picture: Array) -> Array:
    """How unlike each patch is to the picture's rim, which is mostly water and ground."""
    size = picture.shape[1::-1]
    columns, rows = np.maximum(np.multiply(size, np.sqrt(_STILL_PIXELS / np.prod(size)) / _PATCH).round(), 3).astype(
        int
    )
    patches = _tokens(cv2.resize(picture, (columns * _PATCH, rows * _PATCH))[None])[0, 1:]
    rim = np.pad(np.zeros((rows - 2, columns - 2), bool), 1, constant_values=True).ravel()
    likeness = np.sort(patches @ patches[rim].T, axis=1)[:, -6:-1].mean(axis=1)
    odd = cv2.resize((1 - likeness).reshape(rows, columns), size)
    usual = np.median(odd)
    chance = expit(20 * (odd - max(usual + 0.2, (usual + odd.max()) / 2))).astype(np.float32)
    levels = torch.from_numpy(picture).permute(2, 0, 1)[None].float()
    return crf(torch.from_numpy(chance)[None, None], levels)[0, 0].numpy()


def weigh_tracks(excerpts: Sequence[Excerpt], deadline: float) -> Iterator[TrainingProgress]:
    """A linear probe learns to tell confident tracks from the same places without them, and then judges every track.

    A track is judged by a probe that did not learn from it.
    """
    judged, looks = [], []
    for excerpt in excerpts:
        moments = {moment.frame: moment for moment in excerpt.moments}
        for index, track in enumerate(excerpt.tracks):
            states = spread([state for state in track.detections if state.frame in moments], _CROPS_A_TRACK + 2)
            if states and track.confidence >= _MIN_TRACK and time.monotonic() < deadline:
                crops = np.array([_crops(moments[state.frame], state.box) for state in states[1:-1] or states])
                looks.append(_tokens(np.concatenate(crops))[:, 0].reshape(len(crops), 2, -1).mean(axis=0))
                judged.append((excerpt, index))
        yield TrainingProgress("Judging tracks by their looks")
    sureness = np.array([excerpt.tracks[index].confidence for excerpt, index in judged])
    if (sureness >= SURE).sum() < 2 * _FOLDS:
        return
    (fish, water), folds = np.swapaxes(looks, 0, 1) * 20, np.arange(len(judged)) % _FOLDS
    for fold in range(_FOLDS):
        sure = (folds != fold) & (sureness >= SURE)
        known, middle = np.r_[fish[sure], water[sure]], np.r_[fish[sure], water[sure]].mean(axis=0)
        known, sides = known - middle, np.repeat([1, -1], sure.sum())
        probe = np.linalg.solve(known.T @ known + _RIDGE * len(known) / 10 * np.eye(known.shape[1]), known.T @ sides)
        for place in np.flatnonzero(folds == fold):
            (excerpt, index), verdict = judged[place], (fish[place] - middle) @ probe
            odds = logit(np.clip(sureness[place], 0.01, 0.99)) + _WEIGHT * (verdict - 0.25)
            excerpt.tracks[index] = replace(excerpt.tracks[index], confidence=float(expit(odds)))


def _crops(moment: Moment, box: Box) -> Array:
    """The box and a little around it, in the frame and in the background, stretched to the full range of levels."""
    scale = moment.planes.size[0] / moment.source_size[0]
    zoom = _CROP_SIDE / (1.4 * scale * max(box.width, box.height, 1))
    warp = np.c_[zoom * np.eye(2), _CROP_SIDE / 2 - zoom * scale * np.array(box.centre)]
    cut = [cv2.warpAffine(each, warp, (_CROP_SIDE,) * 2, borderMode=cv2.BORDER_REPLICATE) for each in moment.planes]
    crops = np.array([cv2.cvtColor(each[..., :3].copy(), cv2.COLOR_YCrCb2BGR) for each in cut], np.float32)
    crops -= crops.mean(axis=(1, 2), keepdims=True)
    return RGB_MEAN[::-1] + crops * 45 / (crops[0].std() + 3)
