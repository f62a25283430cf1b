"""Train the starter model.

DATA holds footage/habitats, footage/baited and stills/*. WORK receives about 20 GB of prepared frames and checkpoints.
An interrupted run continues from its checkpoint. The shipped model takes an hour on two cores, where SOLO is the
starter of commit 428f589:

    python recipes/starter.py DATA WORK first --from SOLO --steps 4000 --stop-after 2250 --lr-scale 0.7 \\
        --leave-out 0718191217
    python recipes/starter.py DATA WORK second --from WORK/first --steps 2000 --lr-scale 0.5 --seed 1

That gives a similar model, not the same bytes: the loss and the box margins were tuned between the shipped runs.
"""

import argparse
import copy
from collections import defaultdict, deque
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import safetensors.numpy
import torch
from distillation import Student, compute_student_loss, load_teacher
from starter_data import VIDEO_CREDITS, Shard, prepare_shards, read_stills_credits
from tqdm import trange

from fishannot.detection.config import DEFAULT_CONFIG
from fishannot.detection.model_directory import Card, Model, save_model
from fishannot.detection.pyramid.network import PyramidNetwork
from fishannot.files import replacing
from fishannot.machine import cores
from fishannot.training.data.augmentation_config import GENERAL
from fishannot.training.data.batches import BatchLoader
from fishannot.training.data.copy_paste import InstanceBank
from fishannot.training.data.crop_sampler import CropSampler, TrainingSource
from fishannot.training.optimization import GradientStepper, compute_lr_scale

SCORE_THRESHOLD = 0.48
LARGE_CROP_SIZES = ((320, 288), (512, 352))
WEIGHT_DECAY = 0.05
CHECKPOINT_INTERVAL = 250
STILLS = replace(GENERAL, zoom_range=(0.65, 2.0), no_motion_probability=0.45)
NOAA = replace(GENERAL, grayscale_probability=1, box_margin=2.5, occluder_probability=0.06, faint_fraction=0.55)
SOURCES = {
    "ozfish": (0.17, replace(STILLS, scattered_fish_probability=0.2, school_probability=0.05)),
    "noaa_seamap": (0.16, replace(NOAA, zoom_range=(0.75, 1.7), no_motion_probability=0.2)),
    "suim": (0.10, STILLS),
    "aquarium": (0.07, STILLS),
    "deepfish_hd": (0.03, STILLS),
    "river_herring": (0.02, replace(STILLS, grayscale_probability=1)),
    "carp_tank": (0.02, replace(STILLS, zoom_range=(0.35, 1.3))),
    "habitats": (0.19, replace(GENERAL, zoom_range=(0.8, 2.2), school_probability=0.28)),
    "baited": (0.22, replace(NOAA, scattered_fish_probability=0.5, no_motion_probability=0.05)),
    "simulated": (0.03, GENERAL),
}
"""The sampling weight and augmentation of each source."""
VIDEO_SOURCES = ("habitats", "baited", "simulated")


def create_sampler(shards: list[Shard], left_out: list[str], crop_side: int) -> CropSampler:
    """`left_out` names sources, and sites within sources."""
    examples = defaultdict(list)
    for shard in shards:
        examples[shard.source] += [example for site, example in shard.examples if site not in left_out]
    sources = [
        TrainingSource(examples[name], config, weight, is_inpainted=name not in VIDEO_SOURCES)
        for name, (weight, config) in SOURCES.items()
        if name not in left_out and examples[name]
    ]
    bank = InstanceBank(
        fish=[group for shard in shards for group in shard.fish_cutouts],
        hard_negatives=[sprite for shard in shards for sprite in shard.negative_cutouts],
    )
    return CropSampler(sources, DEFAULT_CONFIG.pixel_count, (crop_side, crop_side), LARGE_CROP_SIZES, bank)


def create_network(start: Model | None) -> PyramidNetwork:
    """Without `start`, every weight of the ImageNet backbone is trained, with batch norm, which needs a GPU."""
    network = PyramidNetwork(DEFAULT_CONFIG, pretrained=not start, fold_batch_norm=bool(start))
    if start:
        network.load_weights(network.export_weights() | start.weights())
        # The high-resolution stages take a quarter of a CPU step, and are already adapted to the input channels.
        for stage in (network.backbone.body.conv_stem, network.backbone.body.blocks[:2]):
            stage.requires_grad_(False)
    return network


def train(options: argparse.Namespace, start: Model | None, sampler: CropSampler) -> PyramidNetwork:
    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    if options.distillation:
        load_teacher()  # before the training threads start, which would each load it
    compute_loss = partial(compute_student_loss, distillation_weight=options.distillation)
    stepper = GradientStepper(Student(create_network(start)), compute_loss, options.crops, 0 if start else WEIGHT_DECAY)
    checkpoint_path = options.work / f"{options.name}.safetensors"
    if checkpoint_path.exists():
        stepper.load_state(safetensors.numpy.load_file(checkpoint_path))
    loader = BatchLoader(sampler, options.seed, 0 if stepper.device.type == "cpu" else options.workers)
    losses = deque(maxlen=100)
    last_step = options.stop_after or options.steps
    progress_bar = trange(stepper.step_count, last_step, mininterval=60, maxinterval=120)
    for step in progress_bar:
        loss = stepper.run_step(loader, options.lr_scale * compute_lr_scale(step / options.steps))
        losses.append(loss.item())
        progress_bar.set_postfix(loss=fmean(losses), refresh=False)
        if stepper.step_count % CHECKPOINT_INTERVAL == 0 or stepper.step_count == last_step:
            with replacing(checkpoint_path) as partial_path:
                safetensors.numpy.save_file(stepper.export_state(), partial_path)
    stepper.close()
    network = copy.deepcopy(stepper.averaged_network.detector).cpu()
    network.backbone.fold_batch_norm()
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("name", help="the model is written to WORK/NAME")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--stop-after", type=int, metavar="N", help="end after N steps of the schedule")
    parser.add_argument("--from", dest="start", type=Path, help="a model directory; by default, ImageNet weights")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="SOURCE_OR_SITE")
    parser.add_argument("--crops", type=int, help="per batch")
    parser.add_argument("--crop-side", type=int, default=192)
    parser.add_argument("--sam", action="store_true", help="add SAM 2.1 masks to the boxes; hours without a GPU")
    parser.add_argument("--lr-scale", type=float, default=1)
    parser.add_argument("--distillation", type=float, default=0, help="the weight of the DINOv2 loss")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=cores() - 1)
    options = parser.parse_args()
    start = Model.open(options.start) if options.start else None
    shards = prepare_shards(options.data, options.work, options.sam)
    network = train(options, start, create_sampler(shards, options.leave_out, options.crop_side))
    runs = start.card.settings.get("runs", []) if start else []
    names = ("steps", "stop_after", "leave_out", "crops", "crop_side", "sam", "lr_scale", "distillation", "seed")
    settings = {"recipe": "recipes/starter.py", "runs": [*runs, {name: getattr(options, name) for name in names}]}
    data = {
        "credit": [*VIDEO_CREDITS, *read_stills_credits(options.data)],
        "masks": "SUIM's own, simulated" + (", and model-made by SAM 2.1" if options.sam else ""),
    }
    card = Card(DEFAULT_CONFIG.size, SCORE_THRESHOLD, data, settings, architecture=DEFAULT_CONFIG.architecture)
    save_model(options.work / options.name, card, network.export_weights(), overwrite=True)


if __name__ == "__main__":
    main()
