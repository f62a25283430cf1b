"""Write the small network's ONNX graph, which takes its weights as inputs, and the list of those.

Run it after any change to the network: python recipes/graph.py
"""

import io
import json

import onnx
import torch

from fishannot.detection.config import DEFAULT_CONFIG, ArchitectureConfig, Outputs
from fishannot.detection.networks import build_network
from fishannot.detection.preprocessing.input_channels import CHANNELS
from fishannot_resources import GRAPHS


def export_graph(config: ArchitectureConfig) -> None:
    network = build_network(config).eval().requires_grad_(False)
    exported = io.BytesIO()
    for values in network.state_dict().values():
        if values.is_floating_point():
            values.uniform_(0.01, 0.1)  # the exporter merges weights that are equal
    torch.onnx.export(
        network,
        (torch.zeros(1, 64, 96, CHANNELS, dtype=torch.uint8),),
        exported,
        input_names=["encoded"],
        output_names=list(Outputs._fields[:4]),
        dynamic_axes={"encoded": {1: "height", 2: "width"}},
        keep_initializers_as_inputs=True,
        do_constant_folding=False,
        opset_version=17,
        dynamo=False,
    )
    graph = onnx.load_from_string(exported.getvalue())
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.graph.initializer}
    graph.graph.ClearField("initializer")
    path = GRAPHS / f"{config.architecture}.onnx"
    path.write_bytes(graph.SerializeToString())
    path.with_suffix(".json").write_text(json.dumps(shapes) + "\n")


if __name__ == "__main__":
    export_graph(DEFAULT_CONFIG)
