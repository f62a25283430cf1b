"""The small network on a CPU, through OpenVINO, which starts at once and needs no torch.

Its graph is the same for every model of one architecture, so it ships with the program, without weights.
`recipes/graph.py` writes it.
"""

import sys
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from fishannot.detection.config import Outputs
from fishannot.detection.model_directory import Model
from fishannot.model import Array

# Importing OpenVINO imports its model converter, which reports to Intel over the network. We never need it.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
import openvino  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]

_SIZES_KEPT = 4


class CompiledRunner:
    """It works in 16 bits on processors that are fast at that, and in 32 on the rest."""

    batch = 1

    def __init__(self, model: Model, threads: int) -> None:
        self._model = model
        self._weights, self._core, self._compiling = model.graph_weights(), openvino.Core(), threading.Lock()
        # Pictures run side by side, each on one thread. So results do not depend on how many threads there are.
        self._options = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self._compiled = lru_cache(_SIZES_KEPT)(self._compile)

    def _compile(self, shape: tuple[int, ...]) -> tuple[Any, threading.local]:
        graph = self._core.read_model(self._model.graph_path.read_bytes())
        for weight in graph.get_parameters()[1:]:
            openvino.utils.replace_node(weight, openvino.op.Constant(self._weights[weight.friendly_name], True))
            graph.remove_parameter(weight)
        graph.reshape([1, *shape])
        return self._core.compile_model(graph, "CPU", self._options), threading.local()

    def run(self, encoded: Array) -> Outputs:
        with self._compiling:
            compiled, own = self._compiled(encoded.shape)
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        arrays = own.request.infer(encoded[None], share_inputs=True).to_tuple()
        logits, ltrb_distances, kernels, mask_features = (array[0] for array in arrays)
        return Outputs(logits, ltrb_distances, kernels, mask_features, self._model.card.config.strides)

    def run_all(self, pictures: Sequence[Array]) -> list[Outputs]:
        return list(map(self.run, pictures))
