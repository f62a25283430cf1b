"""The multi-scale network: the solo network with a bottom-up path (Liu et al. 2018) and heads at strides 4 to 32.

It keeps every layer of the solo network, so its training can start from a solo model's weights.
"""

from typing import override

import torch
from torch import Tensor, nn

from fishannot.detection.config import ArchitectureConfig
from fishannot.detection.layers import block
from fishannot.detection.network import CellPredictor
from fishannot.detection.solo.network import FINE_WIDTH, FeatureLevels, SoloNetwork

_CONTEXT_DILATIONS = (1, 3)
_INITIAL_CONTEXT_GAIN = 0.1


class PyramidNetwork(SoloNetwork):
    def __init__(self, config: ArchitectureConfig, pretrained: bool, fold_batch_norm: bool = True) -> None:
        super().__init__(config, pretrained, fold_batch_norm)
        width = config.width
        coarse_width = self.coarse_width
        # The dilations widen the receptive field to a fish that fills the frame.
        self.context = nn.ModuleList(block(coarse_width, coarse_width, dilation=step) for step in _CONTEXT_DILATIONS)
        for module in self.context.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.constant_(module.weight, _INITIAL_CONTEXT_GAIN)
        self.bottom_up16 = block(width, width, 3, 2)
        self.bottom_up32 = block(width, coarse_width, 3, 2)
        self.tower4 = block(FINE_WIDTH, FINE_WIDTH, 1)
        self.tower16 = block(width, width)
        self.tower32 = block(coarse_width, coarse_width)
        self.grid4 = CellPredictor(FINE_WIDTH, cell_stride=4)
        self.grid16 = CellPredictor(width, cell_stride=16)
        self.grid32 = CellPredictor(coarse_width, cell_stride=32)

    @override
    def _add_context(self, level32: Tensor) -> Tensor:
        for layer in self.context:
            level32 = level32 + layer(level32)
        return level32

    @override
    def _predict_cells(self, levels: FeatureLevels) -> tuple[Tensor, Tensor, Tensor]:
        level16 = levels.level16 + self.bottom_up16(levels.level8)
        level16 = level16 + self.tower16(level16)
        level32 = levels.level32 + self.bottom_up32(level16)
        predictions = (
            self.grid4.predict_cells(levels.level4 + self.tower4(levels.level4)),
            self.grid.predict_cells(levels.level8),
            self.grid16.predict_cells(level16),
            self.grid32.predict_cells(level32 + self.tower32(level32)),
        )
        logits, ltrb_distances, kernels = (torch.cat(tensors, dim=1) for tensors in zip(*predictions, strict=True))
        return logits, ltrb_distances, kernels
