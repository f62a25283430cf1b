"""The network of model format 1: one grid at stride 8. Its layer names are the names of stored weights.

As in SOLOv2 (Wang et al. 2020), each cell predicts a score and a kernel over shared mask features. Each cell also
predicts a box, so boxes alone can train the network, and masks are computed only for detections that survive NMS.
"""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from fishannot.detection.config import MASK_FEATURE_COUNT, ArchitectureConfig
from fishannot.detection.layers import Backbone, as_input, block, doubled
from fishannot.detection.network import BatchOutputs, CellPredictor, DetectorNetwork
from fishannot.detection.preprocessing.input_channels import CHANNELS

FINE_WIDTH = 24


class FeatureLevels(NamedTuple):
    """Feature maps, (batch, channels, rows, columns), named by their stride."""

    level4: Tensor
    level8: Tensor
    level16: Tensor
    level32: Tensor


class SoloNetwork(DetectorNetwork):
    def __init__(self, config: ArchitectureConfig, pretrained: bool, fold_batch_norm: bool = True) -> None:
        super().__init__(config)
        width = config.width
        self.coarse_width = width * 3 // 2
        self.backbone = Backbone(config.backbone, CHANNELS, pretrained, fold_batch_norm)
        channels4, channels8, channels16, channels32 = self.backbone.channels
        self.side32 = block(channels32, self.coarse_width, 1)
        self.side16 = block(channels16, self.coarse_width, 1)
        self.side8 = block(channels8, width, 1)
        self.side4 = block(channels4, FINE_WIDTH, 1)
        # This path takes the motion channels past the pretrained stem, which is too narrow to carry them.
        self.direct4 = block(CHANNELS, FINE_WIDTH, 6, 4)
        self.direct8 = block(FINE_WIDTH, width, 4, 2)
        self.merge16 = nn.Sequential(block(self.coarse_width, self.coarse_width), block(self.coarse_width, width))
        self.merge8 = block(width, width)
        self.tower = block(width, width)
        self.grid = CellPredictor(width, cell_stride=8)
        self.narrow = nn.Conv2d(width, FINE_WIDTH, 1)
        self.masks = nn.Sequential(block(FINE_WIDTH, FINE_WIDTH), nn.Conv2d(FINE_WIDTH, 4 * MASK_FEATURE_COUNT, 1))

    def forward(self, encoded: Tensor) -> BatchOutputs:
        inputs = as_input(encoded)
        return self.predict_outputs(inputs, self.backbone(inputs))

    def predict_outputs(self, inputs: Tensor, backbone_features: list[Tensor]) -> BatchOutputs:
        """Run the top-down pyramid and the heads on the normalized `inputs` and their features at strides 4 to 32."""
        features4, features8, features16, features32 = backbone_features
        level32 = self._add_context(self.side32(features32))
        level4 = self.side4(features4) + self.direct4(inputs)
        level16 = self.merge16(self.side16(features16) + doubled(level32))
        level8 = self.merge8(self.side8(features8) + self.direct8(level4) + doubled(level16))
        level4 = self.masks[0](level4 + doubled(self.narrow(level8)))
        mask_features = functional.pixel_shuffle(self.masks[1](level4), 2)
        levels = FeatureLevels(level4, level8 + self.tower(level8), level16, level32)
        return *self._predict_cells(levels), mask_features.float()

    def _add_context(self, level32: Tensor) -> Tensor:
        return level32

    def _predict_cells(self, levels: FeatureLevels) -> tuple[Tensor, Tensor, Tensor]:
        return self.grid.predict_cells(levels.level8)
