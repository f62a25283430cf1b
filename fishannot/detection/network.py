"""The interface that every detector network implements."""

from typing import Self

import torch
from torch import Tensor, nn

from fishannot.detection.config import KERNEL_SIZE, MASK_FEATURE_COUNT, ArchitectureConfig, Outputs
from fishannot.model import Array

type BatchOutputs = tuple[Tensor, Tensor, Tensor, Tensor]
"""The arrays of `Outputs` as float32 tensors, each with a leading batch axis."""


class DetectorNetwork(nn.Module):
    """`forward` maps encoded input channels, (batch, height, width, 8) uint8, to `BatchOutputs`."""

    def __init__(self, config: ArchitectureConfig) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def export_weights(self) -> dict[str, Array]:
        return {name: values.cpu().numpy().copy() for name, values in self.state_dict().items()}

    def load_weights(self, weights: dict[str, Array]) -> Self:
        """Raises RuntimeError if the names or shapes in `weights` are not this network's."""
        self.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
        return self

    def run(self, encoded: Array) -> Outputs:
        """Run one image, (height, width, 8) uint8, on the network's device."""
        with torch.inference_mode():
            tensors = self(torch.from_numpy(encoded)[None].to(self.device))
        logits, ltrb_distances, kernels, mask_features = (tensor[0].cpu().numpy() for tensor in tensors)
        return Outputs(logits, ltrb_distances, kernels, mask_features, self.config.strides)


class CellPredictor(nn.Conv2d):
    """The last layer of one level: a logit, four box distances and a mask kernel per cell."""

    def __init__(self, channel_count: int, cell_stride: int) -> None:
        super().__init__(channel_count, 5 + KERNEL_SIZE, 1)
        self._distance_scale = 0.75 * cell_stride
        # The initial mask is the ellipse inscribed in the box.
        initial_kernel = [*[0.3] * MASK_FEATURE_COUNT, 2, 0, 0, -3, -3, 0]
        assert self.bias is not None
        with torch.no_grad():
            self.weight *= 0.1
            self.bias.copy_(torch.tensor([-4.0, 1, 1, 1, 1, *initial_kernel]))

    def predict_cells(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, ltrb distances and kernels for `features`, (batch, channels, rows, columns)."""
        with torch.autocast(features.device.type, enabled=False):  # half precision is too coarse for boxes
            cells = self(features.float()).flatten(2).transpose(1, 2)
        # The distance is a sinh: precise near 0, able to be negative, and exponential for large boxes.
        exponential = cells[..., 1:5].clamp(-1, 5.5).exp()
        return cells[..., 0], self._distance_scale * (exponential - 1 / exponential), cells[..., 5:]
