"""The detector's loss. No tensor shape depends on a network output, so a GPU never waits for the host."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fishannot.detection.config import MASK_FEATURE_COUNT, MASK_STRIDE, MASK_WINDOW, compute_position_terms
from fishannot.detection.network import BatchOutputs, DetectorNetwork
from fishannot.training.data.batches import WEIGHT_MAP_STRIDE, Batch

_SIZE_RANGES = {4: (0, 28), 8: (14, 72), 16: (44, 160), 32: (110, math.inf)}
"""The fish sizes, in input pixels, that each stride may detect. The ranges overlap; the better fit decides."""
_CANDIDATE_RADIUS = 2
_MAX_POSITIVES = 9
_IGNORE_IOU = 0.45
_IOU_BUFFER = 3
_MASK_GRID_SIDE = 28
_MASK_POSITIVES = 2
_SCORE_WEIGHT = 2.0
_BOX_WEIGHT = 2.0
_MASK_WEIGHT = 1.5


class _Assignment(NamedTuple):
    """Shape (boxes, _MAX_POSITIVES): each box's best cells, best first."""

    cells: Tensor
    """Indices into the cells of the whole batch."""
    is_positive: Tensor


def compute_detector_loss(network: DetectorNetwork, batch: Batch) -> Tensor:
    return compute_output_loss(network(batch.images), batch, network.config.strides)


def compute_output_loss(outputs: BatchOutputs, batch: Batch, strides: tuple[int, ...]) -> Tensor:
    """Quality focal loss (Li et al. 2020) on scores, generalized IoU on boxes, and Dice with cross-entropy on masks."""
    logits, ltrb_distances, kernels, mask_features = outputs
    with torch.autocast(logits.device.type, enabled=False):
        centers = _create_cell_centers(batch, strides)
        boxes = torch.cat([centers - ltrb_distances[..., :2], centers + ltrb_distances[..., 2:]], -1)
        with torch.no_grad():
            assignment = _assign_cells(batch, strides, centers, boxes, logits)
            weights = _compute_background_weights(batch, strides, boxes).flatten()
        assigned_boxes = _gather_rows(boxes, assignment.cells)
        _, generalized_iou = _compute_ious(assigned_boxes, batch.boxes[:, None])
        buffered_iou, _ = _compute_ious(_expand_boxes(assigned_boxes.detach()), _expand_boxes(batch.boxes[:, None]))
        quality = (1.2 * buffered_iou).clamp(0.1, 1) * assignment.is_positive
        logits = logits.flatten()
        targets = torch.zeros_like(logits).scatter_reduce_(0, assignment.cells.flatten(), quality.flatten(), "amax")
        score_losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        score_losses = score_losses * (logits.sigmoid() - targets).square() * torch.where(targets > 0, 1, weights)
        box_losses = (1 - generalized_iou) * assignment.is_positive
        normalizer = assignment.is_positive.sum() + 4 * len(batch.images)
        loss = (_SCORE_WEIGHT * score_losses.sum() + _BOX_WEIGHT * box_losses.sum()) / normalizer
        if len(batch.mask_box_indices):
            mask_kernels = _gather_rows(kernels, assignment.cells[batch.mask_box_indices, :_MASK_POSITIVES])
            loss = loss + _MASK_WEIGHT * _compute_mask_loss(mask_kernels, mask_features, batch)
        return loss


def _expand_boxes(boxes: Tensor) -> Tensor:
    """Add a fixed margin, so that an error of one pixel does not halve a tiny fish's IoU, and with it its score."""
    return torch.cat([boxes[..., :2] - _IOU_BUFFER, boxes[..., 2:] + _IOU_BUFFER], -1)


def _gather_rows(values: Tensor, cells: Tensor) -> Tensor:
    """Index `values`, (batch, cells, channels), by flat cell indices. The gradient is deterministic on a CPU."""
    return values.flatten(0, 1).index_select(0, cells.flatten()).unflatten(0, cells.shape)  # type: ignore[no-untyped-call]


def _create_cell_centers(batch: Batch, strides: tuple[int, ...]) -> Tensor:
    """The tensor counterpart of `compute_cell_centers`, built on the device."""
    _, height, width = batch.instance_maps.shape
    levels = []
    for stride in strides:
        y, x = (torch.arange(stride / 2, side, stride, device=batch.boxes.device) for side in (height, width))
        levels.append(torch.cartesian_prod(y, x).flip(1))
    return torch.cat(levels)


def _assign_cells(
    batch: Batch, strides: tuple[int, ...], centers: Tensor, predicted_boxes: Tensor, logits: Tensor
) -> _Assignment:
    """Task-aligned assignment (Feng et al. 2021): a box takes the central cells that already predict it best."""
    _, height, width = batch.instance_maps.shape
    box_centers = (batch.boxes[:, :2] + batch.boxes[:, 2:]) / 2
    box_sides = batch.boxes[:, 2:] - batch.boxes[:, :2]
    box_sizes = (box_sides.prod(1).sqrt() + box_sides.amax(1)) / 2
    steps = torch.arange(-_CANDIDATE_RADIUS, _CANDIDATE_RADIUS + 1, device=logits.device)
    offsets = torch.cartesian_prod(steps, steps)
    level_cells = []
    level_priors = []
    level_start = 0
    for stride in strides:
        column_count = width // stride
        row_count = height // stride
        columns, rows = ((box_centers / stride).long()[:, None] + offsets).unbind(2)
        cells = level_start + rows.clamp(0, row_count - 1) * column_count + columns.clamp(0, column_count - 1)
        radii = (box_sides / 2).clamp(min=1.1 * stride)
        squared_distances = ((centers[cells] - box_centers[:, None]) / radii[:, None]).square().sum(2)
        min_size = 0 if stride == strides[0] else _SIZE_RANGES[stride][0]
        max_size = math.inf if stride == strides[-1] else _SIZE_RANGES[stride][1]
        is_eligible = (columns >= 0) & (columns < column_count) & (rows >= 0) & (rows < row_count)
        is_eligible &= (squared_distances < 1) & ((box_sizes >= min_size) & (box_sizes < max_size))[:, None]
        level_cells.append(cells)
        level_priors.append(torch.exp(-2 * squared_distances) * is_eligible)
        level_start += row_count * column_count
    cells = torch.cat(level_cells, 1) + batch.box_crop_indices[:, None] * len(centers)
    iou, _ = _compute_ious(_gather_rows(predicted_boxes, cells), batch.boxes[:, None])
    alignments = torch.cat(level_priors, 1) * (iou + 0.1) ** 3 * (logits.flatten()[cells].sigmoid() + 0.1).sqrt()
    alignments, order = alignments.topk(_MAX_POSITIVES)
    cells = cells.gather(1, order)
    ranks = torch.arange(_MAX_POSITIVES, device=logits.device)
    is_positive = (alignments > 0) & (ranks < (1.2 * box_sizes / strides[0]).clamp(min=4)[:, None])
    # A cell that several boxes want goes first to a box that has no better cell.
    priorities = (alignments + (ranks == 0)) * is_positive
    best_priorities = logits.new_zeros(logits.numel()).scatter_reduce_(0, cells.flatten(), priorities.flatten(), "amax")
    return _Assignment(cells, is_positive & (priorities == best_priorities[cells]))


def _compute_background_weights(batch: Batch, strides: tuple[int, ...], predicted_boxes: Tensor) -> Tensor:
    """Return shape (batch, cells): the loss weight that each cell has unless it is a positive."""
    steps = [stride // WEIGHT_MAP_STRIDE for stride in strides]
    levels = [batch.background_weights[:, step // 2 :: step, step // 2 :: step].flatten(1) for step in steps]
    weights = torch.cat(levels, 1)
    iou, _ = _compute_ious(predicted_boxes[batch.ignore_crop_indices], batch.ignore_boxes[:, None])
    match_counts = torch.zeros_like(weights).index_add_(0, batch.ignore_crop_indices, (iou > _IGNORE_IOU).float())
    return weights * (match_counts == 0)


def _compute_ious(boxes1: Tensor, boxes2: Tensor) -> tuple[Tensor, Tensor]:
    """Return IoU and generalized IoU (Rezatofighi et al. 2019) of xyxy boxes, broadcast over the leading axes."""

    def compute_area(top_left: Tensor, bottom_right: Tensor) -> Tensor:
        sides = (bottom_right - top_left).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    top_left1, bottom_right1 = boxes1.chunk(2, -1)
    top_left2, bottom_right2 = boxes2.chunk(2, -1)
    intersection = compute_area(top_left1.maximum(top_left2), bottom_right1.minimum(bottom_right2))
    union = compute_area(top_left1, bottom_right1) + compute_area(top_left2, bottom_right2) - intersection + 1e-6
    enclosure = compute_area(top_left1.minimum(top_left2), bottom_right1.maximum(bottom_right2)) + 1e-6
    iou = intersection / union
    return iou, iou - 1 + union / enclosure


def _compute_mask_loss(kernels: Tensor, mask_features: Tensor, batch: Batch) -> Tensor:
    """Compare masks on a fixed grid of points over each box, so that a large fish costs no more than a small one.

    `kernels` has shape (masks, _MASK_POSITIVES, KERNEL_SIZE).
    """
    crop_count, height, width = batch.instance_maps.shape
    boxes = batch.boxes[batch.mask_box_indices]
    crop_indices = batch.box_crop_indices[batch.mask_box_indices, None, None]
    host_steps = torch.linspace(-MASK_WINDOW, MASK_WINDOW, _MASK_GRID_SIDE)
    steps = torch.linspace(-MASK_WINDOW, MASK_WINDOW, _MASK_GRID_SIDE, device=boxes.device)
    # At inference the box is a prediction, so it is perturbed here. Its coordinates seed the perturbation.
    jitter = 1 + 0.1 * torch.sin(1e3 * boxes)
    half_sides = (boxes[:, 2:] - boxes[:, :2]) / 2
    points = (boxes[:, :2] + half_sides * jitter[:, :2])[..., None] + (half_sides * jitter[:, 2:])[..., None] * steps
    x = points[:, 0, None, :].clamp(1, width - 1)
    y = points[:, 1, :, None].clamp(1, height - 1)
    instance_ids = batch.instance_maps[crop_indices, y.long(), x.long()]
    targets = (instance_ids == batch.instance_ids[batch.mask_box_indices, None, None]).flatten(1).float()[:, None]

    # The crops are stacked vertically, so that one call samples all of them.
    stacked_features = mask_features.transpose(0, 1).reshape(1, MASK_FEATURE_COUNT, -1, width // MASK_STRIDE)
    stacked_y = (y / height + crop_indices) / crop_count
    grid = torch.stack([(x / width).expand_as(instance_ids), stacked_y.expand_as(instance_ids)], -1)
    samples = functional.grid_sample(stacked_features, 2 * grid.flatten(1, 2)[None] - 1, align_corners=False)
    position_terms = torch.from_numpy(compute_position_terms(host_steps.numpy(), host_steps.numpy()))
    position_terms = position_terms.flatten(1).to(boxes.device, non_blocking=boxes.is_cuda)
    logits = kernels[..., :MASK_FEATURE_COUNT] @ samples[0].transpose(0, 1)
    logits = logits + kernels[..., MASK_FEATURE_COUNT:] @ position_terms
    probabilities = logits.sigmoid()
    dice = (2 * (probabilities * targets).sum(2) + 1) / (probabilities.square().sum(2) + targets.sum(2) + 1)
    return 1 - dice.mean() + functional.binary_cross_entropy_with_logits(logits, targets.expand_as(logits))
