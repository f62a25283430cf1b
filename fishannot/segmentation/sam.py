"""Outlines from boxes or clicks, by Segment Anything 2.1 (Ravi et al. 2024)."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from fishannot.ml.devices import half_precision
from fishannot.ml.hub import RGB_MEAN, RGB_SPREAD, SAM, pretrained
from fishannot.model import Array, Box, Mask, Point

ACROSS = 6
AT_ONCE = ACROSS**2
_SIDE, _MASK_STEP = 1024, 4
_ROOM = 1.9
_PRIOR_WEIGHT, _THRESHOLD = 2.0, 0.5
_MAX_SHARE, _MIN_PART = 0.5, 0.1

Embedding = list[torch.Tensor]


class Sam:
    """Its cost is per picture, so for boxes the surroundings of many fish are laid side by side in one."""

    def __init__(self) -> None:
        self._network = pretrained(SAM, "Sam2Model")

    def outlines(self, fish: Sequence[tuple[Array, Box]]) -> list[Mask | None]:
        """For up to `AT_ONCE` pairs of a BGR picture and a rough box in it."""
        return [Mask.cropped(odds > 0, extent) for odds, extent in self._tiled(fish, ACROSS)]

    def outlines_within(
        self, fish: Sequence[tuple[Array, Box]], priors: Sequence[Array], across: int
    ) -> list[Mask | None]:
        """For boxes that fit their fish, up to `across` squared of them. Fewer across gives finer outlines.

        Each prior is a grid of log odds that fills its box.
        """
        masks = []
        for (_, box), prior, (odds, extent) in zip(fish, priors, self._tiled(fish, across), strict=True):
            step = extent.width / len(odds)
            cells = np.maximum(np.round(2 * np.array([box.width, box.height]) / step), 4).astype(int)
            zoom = cells * step / (box.width, box.height)
            warp = np.c_[np.diag(zoom), zoom * np.subtract(extent[:2], box[:2]) / step + (zoom - 1) / 2]
            inside = cv2.warpAffine(odds, warp, cells.tolist(), borderMode=cv2.BORDER_REPLICATE)
            masks.append(Mask.cropped(inside + _PRIOR_WEIGHT * cv2.resize(prior, cells.tolist()) > _THRESHOLD, box))
        return masks

    def encode(self, picture: Array) -> Embedding:
        """The slow part, once for all the clicks on a BGR picture."""
        shrinks = picture.shape[1] > _SIDE
        square = cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        with torch.inference_mode(), half_precision(self._network.device):
            return self._network.get_image_embeddings(
                self._tensor((square[..., ::-1] - RGB_MEAN) / RGB_SPREAD).movedim(3, 1)
            )

    def outline_at(self, embedding: Embedding, area: Box, clicks: Sequence[tuple[Point, bool]]) -> Mask | None:
        """`area` is where the encoded picture lies in the frame. A click is true on the fish and false off it."""
        places = (np.array([point for point, _ in clicks]) - area[:2]) / (area.width, area.height)
        on_fish = np.array([wanted for _, wanted in clicks])
        with torch.inference_mode(), half_precision(self._network.device):
            found = self._network(
                image_embeddings=embedding,
                input_points=self._tensor(places[None] * _SIDE),
                input_labels=self._tensor(on_fish[None]).int(),
                multimask_output=len(clicks) == 1,
            )
        choices, scores = (each[0, 0].float().cpu().numpy() for each in (found.pred_masks, found.iou_scores))
        odds = choices[np.argmax(scores - ((choices > 0).mean(axis=(1, 2)) > _MAX_SHARE))]  # not the water itself
        cells = cv2.resize(odds, None, fx=2, fy=2) > 0
        _, parts, sizes, _ = cv2.connectedComponentsWithStats(cells.astype(np.uint8))
        keep = sizes[:, cv2.CC_STAT_AREA] >= _MIN_PART * sizes[1:, cv2.CC_STAT_AREA].max(initial=0)
        x, y = np.clip(places[on_fish] * len(cells), 0, len(cells) - 1).astype(int).T
        keep[parts[y, x]] = True
        return Mask.cropped(cells & keep[parts], area)

    def segment_boxes(self, image: Array, boxes: Array) -> tuple[Array, Array]:
        """Segment every box of one image with a single encoding.

        Args:
            image: Shape (height, width, 3), uint8 BGR.
            boxes: Shape (N, 4), xyxy, in image pixels.

        Returns:
            The masks, shape (N, height, width) bool, and the IoU that the model predicts for each, shape (N,).
        """
        height, width = image.shape[:2]
        with torch.inference_mode(), half_precision(self._network.device):
            outputs = self._network(
                image_embeddings=self.encode(image),
                input_boxes=self._tensor(boxes / (width, height, width, height) * _SIDE),
                multimask_output=False,
            )
            logits = torch.nn.functional.interpolate(outputs.pred_masks[0].float(), (height, width), mode="bilinear")
        return (logits[:, 0] > 0).cpu().numpy(), outputs.iou_scores[0, :, 0].float().cpu().numpy()

    def _tiled(self, fish: Sequence[tuple[Array, Box]], across: int) -> list[tuple[Array, Box]]:
        """For each fish, the log odds over a square around it, and where that lies."""
        sheet, side, prompts, places = np.zeros((_SIDE, _SIDE, 3), np.float32), _SIDE // across // 8 * 8, [], []
        for index, (picture, box) in enumerate(fish):
            zoom, corner = side / (_ROOM * max(box.width, box.height, 4)), np.array(divmod(index, across)) * side
            offset = side / 2 - zoom * np.array(box.centre)
            warp = np.c_[zoom * np.eye(2), offset + (zoom - 1) / 2]
            tile = cv2.warpAffine(picture, warp, (side, side), borderMode=cv2.BORDER_REPLICATE)[..., ::-1]
            sheet[corner[1] :, corner[0] :][:side, :side] = (tile - RGB_MEAN) / RGB_SPREAD
            prompts.append((np.reshape(box, (2, 2)) * zoom + offset + corner).ravel())
            places.append((corner // _MASK_STEP, Box.around((np.array([(0, 0), (side, side)]) - offset) / zoom)))
        with torch.inference_mode(), half_precision(self._network.device):
            pixels, boxes = self._tensor(sheet).movedim(3, 1), self._tensor(np.array(prompts))
            odds = self._network(pixel_values=pixels, input_boxes=boxes, multimask_output=False).pred_masks
        cells, found = side // _MASK_STEP, odds[0, :, 0].float().cpu().numpy()
        return [(each[y:, x:][:cells, :cells], extent) for each, ((x, y), extent) in zip(found, places, strict=True)]

    def _tensor(self, values: Array) -> torch.Tensor:
        """A batch of one."""
        return torch.from_numpy(values.astype(np.float32))[None].to(self._network.device)
