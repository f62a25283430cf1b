"""Feature distillation from DINOv2 (Oquab et al. 2023), as an auxiliary loss for the detector's backbone."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from fishannot.detection.layers import as_input, doubled
from fishannot.detection.pyramid.network import PyramidNetwork
from fishannot.ml.hub import pretrained
from fishannot.training.data.batches import Batch
from fishannot.training.detector.loss import compute_output_loss

TEACHER = "facebook/dinov2-small"
TEACHER_CHANNELS = 384
TEACHER_PATCH_SIDE = 14
STUDENT_STRIDE = 16
TEACHER_INPUT_GAIN = 1.1


class Student(nn.Module):
    """The detector, and a projection of its backbone features to the teacher's, which is discarded after training."""

    def __init__(self, detector: PyramidNetwork) -> None:
        super().__init__()
        self.detector = detector
        self.projection = nn.Sequential(
            nn.Conv2d(sum(detector.backbone.channels[2:]), 512, 1), nn.GELU(), nn.Conv2d(512, TEACHER_CHANNELS, 1)
        )


def compute_student_loss(student: Student, batch: Batch, distillation_weight: float) -> Tensor:
    inputs = as_input(batch.images)
    features = student.detector.backbone(inputs)
    outputs = student.detector.predict_outputs(inputs, features)
    loss = compute_output_loss(outputs, batch, student.detector.config.strides)
    if not distillation_weight:
        return loss
    with torch.no_grad():
        size = [side // STUDENT_STRIDE * TEACHER_PATCH_SIDE for side in inputs.shape[2:]]
        images = functional.interpolate(TEACHER_INPUT_GAIN * inputs[:, :3], size, mode="bilinear")
        targets = load_teacher()(pixel_values=images).last_hidden_state[:, 1:].float()
    predictions = student.projection(torch.cat([features[2], doubled(features[3])], 1)).flatten(2).transpose(1, 2)
    return loss + distillation_weight * (1 - functional.cosine_similarity(predictions.float(), targets, dim=2)).mean()


@cache
def load_teacher() -> nn.Module:
    return pretrained(TEACHER, "Dinov2Model").requires_grad_(False)
