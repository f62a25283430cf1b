"""Pretrained timm backbones, rebuilt so that they train three times as fast on a CPU."""

from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from fishannot.errors import ModelError
from fishannot.ml.hub import WEIGHTS, hub_folder


class FoldedConv(nn.Module):
    """A convolution with its batch norm folded in for good: small batches then cost no accuracy, and no time.

    Each filter is stored at unit size beside a fixed scale, so one learning rate suits them all. Depthwise filters
    stay as they were pretrained, because oneDNN has no fast way to their gradients.
    """

    scale: Tensor

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        folded = nn.utils.fuse_conv_bn_eval(conv.eval(), norm.eval())
        assert folded.bias is not None
        self.stride, self.padding, self.groups = conv.stride[0], int(conv.padding[0]), conv.groups
        scale = folded.weight.detach().square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-4
        self.register_buffer("scale", scale)
        self.weight = nn.Parameter(folded.weight.detach() / scale, requires_grad=self.groups == 1)
        self.bias = nn.Parameter(folded.bias.detach(), requires_grad=self.groups == 1)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight * self.scale
        if self.groups > 1 and self.stride > 1 and x.requires_grad:
            return _StridedDepthwise.apply(x, weight.to(x.dtype), self.bias.to(x.dtype), self.stride)
        return functional.conv2d(x, weight, self.bias, self.stride, self.padding, groups=self.groups)


class _StridedDepthwise(torch.autograd.Function):
    """Its gradient as a plain convolution over a spread-out grid, which is 50 times faster than oneDNN's own."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        x, weight = context.saved_tensors
        spread = torch.zeros_like(x)
        spread[:, :, :: context.stride, :: context.stride] = gradient
        back = functional.conv2d(spread, weight.flip(2, 3), None, 1, weight.shape[-1] // 2, groups=len(weight))
        return back, None, None, None


class Backbone(nn.Module):
    """Features at strides 4, 8, 16 and 32 of a picture that has motion channels after its first three."""

    def __init__(self, name: str, channels: int, pretrained: bool, fold_batch_norm: bool = True) -> None:
        super().__init__()
        body: Any = timm.create_model(name, features_only=True, out_indices=(1, 2, 3, 4))
        if pretrained:
            file = hub_folder(f"timm/{name}") / WEIGHTS
            try:
                weights = load_file(file)
                body.load_state_dict({key: weights[key] for key in body.state_dict()})
            except (SafetensorError, KeyError, RuntimeError) as error:
                raise ModelError(f"{file}: does not hold the weights of timm/{name}") from error
        self.channels: list[int] = body.feature_info.channels()
        if hasattr(body, "blocks"):  # MobileNet ends by widening its features for a classifier
            self.channels[-1], body.blocks[-1] = body.blocks[-1][0].conv.in_channels, nn.Identity()
        stem = next(module for module in body.modules() if isinstance(module, nn.Conv2d))
        color_weights = stem.weight.detach()
        motion_weights = color_weights.new_zeros(len(color_weights), channels - 3, *color_weights.shape[2:])
        # Initially, a difference from the background only adds luminance contrast.
        motion_weights[:, 1] = 0.4 * color_weights.sum(1)
        stem.weight = nn.Parameter(torch.cat([color_weights, motion_weights], 1))
        self.body = body
        if fold_batch_norm:
            self.fold_batch_norm()

    def fold_batch_norm(self) -> None:
        """Replace each convolution and its batch norm with a `FoldedConv`, the form in which weights are stored."""
        for path, module in list(self.body.named_modules()):
            if isinstance(module, nn.Conv2d):
                conv_path = path
                conv = module
            elif isinstance(module, nn.BatchNorm2d):
                self.body.set_submodule(conv_path, FoldedConv(conv, module))
                self.body.set_submodule(path, getattr(module, "act", nn.Identity()))

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.body(x)


def block(inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2 * dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs, momentum=0.03), nn.ReLU(inplace=True))


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


def as_input(encoded: Tensor) -> Tensor:
    """From (n, h, w, channels) uint8 to (n, channels, h, w) around 0."""
    device = encoded.device.type
    kind = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    return ((encoded.to(kind) - 128) / 32).permute(0, 3, 1, 2)
