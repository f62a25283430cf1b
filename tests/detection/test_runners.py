import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import fishannot
from fishannot import AnnotateSettings, FishannotError
from fishannot.detection import backends
from fishannot.detection.config import CONFIGS, DEFAULT_CONFIG
from fishannot.detection.model_directory import Card, save_model
from fishannot.detection.model_registry import find_model
from fishannot.detection.networks import build_network, load_network
from fishannot.detection.openvino_backend import CompiledRunner
from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.detection.pyramid.network import PyramidNetwork
from fishannot.detection.torch_backend import BatchedRunner
from fishannot.training.data.augmentation_config import NO_PASTING
from fishannot.training.data.batches import BatchLoader
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.examples import Example
from fishannot.training.optimization import GradientStepper
from tests.helpers import recall_and_precision

GPU = torch.accelerator.current_accelerator(check_available=True)


def in_own_process(code, *arguments, **variables):
    ran = subprocess.run([sys.executable, "-c", code, *arguments], env=os.environ | variables, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()


def agree(one, other):
    return min(recall_and_precision(*(fishannot.read_annotations(each).tracks for each in (one, other)))) > 0.95


@pytest.fixture
def small_memory(monkeypatch):
    """The network fails as a full GPU does, on more pictures than `sizes` starts with."""
    forward, sizes = PyramidNetwork.forward, [3]

    def limited(network, encoded):
        if len(encoded) > sizes[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        sizes.append(len(encoded))
        return forward(network, encoded)

    monkeypatch.setattr(PyramidNetwork, "forward", limited)
    return sizes


@pytest.mark.parametrize("architecture", ["pyramid", "solo"])
def test_the_shipped_graph_is_the_network(tmp_path, architecture):
    model = find_model("starter")
    if architecture == "solo":
        torch.manual_seed(0)
        model = save_model(
            tmp_path / "solo", Card("small", 0.5), build_network(CONFIGS["solo", "small"]).export_weights()
        )
    encoded = np.random.default_rng(0).integers(90, 170, (96, 160, 8), np.uint8)
    compiled = CompiledRunner(model, 1)
    compiled._options["INFERENCE_PRECISION_HINT"] = "f32"
    for ours, theirs in zip(load_network(model).run(encoded), compiled.run(encoded), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.02, rtol=0.01)


def test_a_plain_processor_agrees_with_no_torch_and_no_word_to_anyone(reef, tmp_path):
    code = """if True:
        import sys, fishannot
        heard = []
        sys.addaudithook(lambda event, _: heard.append(event) if event.startswith(("socket.", "urllib.")) else None)
        fishannot.annotate(*sys.argv[1:], fishannot.AnnotateSettings(device="cpu"))
        heard += [name for name in sys.modules if name == "torch" or "telemetry" in name]
        assert not heard, heard
    """
    plain = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2", "OPENCV_CPU_DISABLE": "AVX512-SKX"}
    in_own_process(code, reef[0], tmp_path / "plain.csv", **plain)
    assert agree(tmp_path / "plain.csv", fishannot.annotate(reef[0], tmp_path / "here.csv").path)


def test_batches_shrink_when_memory_runs_out_and_agree_with_the_cpu(reef, tmp_path, monkeypatch, small_memory):
    expected = fishannot.annotate(reef[0], tmp_path / "cpu.csv", AnnotateSettings(device="cpu"))
    batched = BatchedRunner(find_model("starter"), "cpu")
    batched.batch = 16
    monkeypatch.setattr("fishannot.detection.detector.runner", lambda *_: batched)
    assert agree(fishannot.annotate(reef[0], tmp_path / "batched.csv").path, expected.path)
    assert batched.batch == max(small_memory[1:]) == 2

    pictures = [np.full((64, side, 8), 100 + side // 4, np.uint8) for side in (64, 96, 64, 128, 96)]
    for picture, together in zip(pictures, batched.run_all(pictures), strict=True):
        np.testing.assert_allclose(together.logits, batched.run(picture).logits, atol=0.2)
    small_memory[0] = 0
    with pytest.raises(FishannotError, match="too little free memory"):
        batched.run(pictures[0])


def test_training_shrinks_its_batch_when_memory_runs_out(small_memory):
    crop = Example(Planes.of_still(np.full((64, 64, 3), 99, np.uint8)), np.zeros((64, 64), np.uint8))
    loader = BatchLoader(CropSampler([TrainingSource([crop], NO_PASTING)], 64 * 64, (64, 64)), seed=0)
    stepper = GradientStepper(build_network(DEFAULT_CONFIG), lambda network, batch: network(batch.images)[0].mean())
    first = stepper.run_step(loader, 1)
    assert min(stepper.run_step(loader, 1) for _ in range(4)) < first and set(small_memory[1:]) == {2}
    stepper.close()


@pytest.mark.skipif(not GPU, reason="there is no GPU")
def test_a_gpu_agrees_with_the_cpu(reef, tmp_path):
    names = "cpu", GPU.type
    assert agree(*(fishannot.annotate(reef[0], tmp_path / f"{x}.csv", AnnotateSettings(device=x)).path for x in names))


@pytest.mark.skipif(bool(GPU), reason="there is a GPU")
def test_a_device_that_is_not_there_is_named(reef, tmp_path, monkeypatch):
    with pytest.raises(FishannotError, match="no cuda device"):
        fishannot.annotate(reef[0], tmp_path / "a.csv", AnnotateSettings(device="cuda"))
    monkeypatch.setattr(backends, "nvidia_memory_gb", lambda: 8)  # a driver, beside a CPU build of torch
    assert fishannot.annotate(reef[0], tmp_path / "a.csv").tracks
