"""Construction of a torch network from a configuration or a saved model."""

from fishannot.detection.config import PYRAMID, SOLO, ArchitectureConfig
from fishannot.detection.model_directory import Model
from fishannot.detection.network import DetectorNetwork
from fishannot.detection.pyramid.network import PyramidNetwork
from fishannot.detection.solo.network import SoloNetwork


def build_network(config: ArchitectureConfig, pretrained: bool = False) -> DetectorNetwork:
    """Return an untrained network. With `pretrained`, the backbone has ImageNet weights, which may be downloaded."""
    if config.architecture == SOLO:
        return SoloNetwork(config, pretrained)
    assert config.architecture == PYRAMID
    return PyramidNetwork(config, pretrained)


def load_network(model: Model) -> DetectorNetwork:
    """Return the model's network on the CPU, in evaluation mode."""
    network = build_network(model.card.config)
    try:
        return network.load_weights(model.weights()).eval()
    except RuntimeError as error:
        raise model.misfit() from error
