"""Batches of tensors. A batch is a pure function of a seed and its index, so runs repeat and resume exactly."""

import multiprocessing
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fishannot.machine import keep_freed_memory
from fishannot.training.data.crop_sampler import CropSampler
from fishannot.training.examples import Example

WEIGHT_MAP_STRIDE = 4
_MASKS_PER_CROP = 5
_MAX_BATCH_INDEX = 2**31


class Batch(NamedTuple):
    """B crops of one size. Boxes are xyxy float32 in crop pixels, concatenated over the crops."""

    images: Tensor
    """Shape (B, height, width, 8) uint8: encoded input channels."""
    instance_maps: Tensor
    """Shape (B, height, width) uint8: the instance id at each pixel, or 0."""
    background_weights: Tensor
    """Shape (B, height / WEIGHT_MAP_STRIDE, width / WEIGHT_MAP_STRIDE): the loss weight of a cell without a fish."""
    boxes: Tensor
    box_crop_indices: Tensor
    instance_ids: Tensor
    mask_box_indices: Tensor
    """Indices into `boxes` of the instances whose masks are trained on."""
    ignore_boxes: Tensor
    """Possible fish. A cell whose predicted box matches one has no loss."""
    ignore_crop_indices: Tensor

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device, non_blocking=device.type == "cuda") for tensor in self))


def collate_crops(crops: Sequence[Example], rng: np.random.Generator) -> Batch:
    def get_crop_indices(box_arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.repeat(np.arange(len(crops)), [len(boxes) for boxes in box_arrays])

    boxes = [crop.boxes for crop in crops]
    ignore_boxes = [crop.unsure for crop in crops]
    masked_indices = np.flatnonzero(np.concatenate([crop.outlined for crop in crops]))
    arrays = (
        np.stack([crop.planes.encoded() for crop in crops]),
        np.stack([crop.owners for crop in crops]),
        np.stack([_draw_background_weights(crop) for crop in crops]),
        np.concatenate(boxes, dtype=np.float32),
        get_crop_indices(boxes),
        np.concatenate([np.arange(1, len(crop.boxes) + 1) for crop in crops]),
        rng.permutation(masked_indices)[: _MASKS_PER_CROP * len(crops)],
        np.concatenate(ignore_boxes, dtype=np.float32),
        get_crop_indices(ignore_boxes),
    )
    return Batch(*map(torch.from_numpy, arrays))


def _draw_background_weights(crop: Example) -> np.ndarray:
    """In an incomplete example, the ignore boxes are unlabeled regions rather than single fish."""
    weights = np.full([side // WEIGHT_MAP_STRIDE for side in crop.owners.shape], crop.background_weight, np.float32)
    if not crop.complete:
        for left, top, right, bottom in (crop.unsure / WEIGHT_MAP_STRIDE).astype(int).tolist():
            weights[top : bottom + 1, left : right + 1] = 0
    return weights


class BatchDataset(Dataset[Batch]):
    def __init__(self, sampler: CropSampler, seed: int, crop_count: int) -> None:
        self._sampler = sampler
        self._seed = seed
        self._crop_count = crop_count

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self._seed, index])
        return collate_crops(self._sampler.sample_batch(rng, self._crop_count), rng)


class BatchLoader:
    """Loads batches by index. With workers, it prefetches the following indices, and must be used by one thread."""

    def __init__(self, sampler: CropSampler, seed: int, worker_count: int = 0) -> None:
        self._sampler = sampler
        self._seed = seed
        self._worker_count = worker_count
        self._prefetched: Iterator[Batch] = iter(())
        self._next_request: tuple[int, int] | None = None

    def load_batch(self, index: int, crop_count: int) -> Batch:
        dataset = BatchDataset(self._sampler, self._seed, crop_count)
        if not self._worker_count:
            return dataset[index]
        if (index, crop_count) != self._next_request:
            self._prefetched = self._start_workers(dataset, index)
        self._next_request = index + 1, crop_count
        return next(self._prefetched)

    def _start_workers(self, dataset: BatchDataset, first_index: int) -> Iterator[Batch]:
        # The window's jobs are daemon processes, which may not have children. Workers exit when their parent does.
        multiprocessing.current_process().daemon = False
        loader = DataLoader(
            dataset,
            batch_size=None,
            sampler=range(first_index, _MAX_BATCH_INDEX),
            num_workers=self._worker_count,
            pin_memory=torch.cuda.is_available(),
            worker_init_fn=_initialize_worker,
        )
        return iter(loader)


def _initialize_worker(worker_id: int) -> None:
    cv2.setNumThreads(1)
    keep_freed_memory()
