"""The starter model's training data: public stills and videos, with masks made by SAM 2.1."""

import json
import multiprocessing
import pickle
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import batched, chain
from pathlib import Path

import cv2
import numpy as np

from fishannot.detection.config import DEFAULT_CONFIG
from fishannot.detection.preprocessing.background_model import views
from fishannot.detection.preprocessing.input_channels import Planes
from fishannot.formats import read_annotations
from fishannot.machine import cores
from fishannot.model import Box, Detection
from fishannot.simulation import Scene, simulate
from fishannot.training.cutouts import cut_out
from fishannot.training.data.frame_store import StoredExample, write_examples
from fishannot.training.data.synthetic_motion import inpaint_fish
from fishannot.training.examples import MAX_FISH, Example, keeping_owners
from fishannot.training.pasting import Sprite
from fishannot.video import open_video
from fishannot.video.sampling import Sampler, sampling_size

FISH_CATEGORY = 1
STILLS_PER_SHARD = 64
STORED_PIXEL_COUNT = round(1.3 * DEFAULT_CONFIG.pixel_count)
SHORT_CLIP_FRAMES = 10
SIMULATED_VIDEO_COUNT = 12
MIN_PROMPT_SIDE = 14
MIN_PREDICTED_IOU = 0.6
MIN_CUTOUT_SIDE = 34
LOOSELY_BOXED_SOURCES = ("baited", "noaa_seamap")
PARTLY_LABELED_WEIGHTS = {"ozfish": 0.5, "suim": 0.7, "carp_tank": 0.1}
"""The background loss weight of the sources that leave some fish unboxed."""
FISH_LIKE_LABELS = ("penguin", "puffin")
"""Non-fish animals whose cutouts look too much like fish to be pasted as hard negatives."""
VIDEO_CREDITS = (
    "DeepFish (Saleh, Laradji, Konovalov, Bradley, Vazquez and Sheaves 2020), with boxes as re-published; CC BY 4.0",
    "NOAA Fisheries Southeast Fisheries Science Center, SEAMAPD21 (Boulais et al. 2021); a US government work",
    "The backbone starts from timm's ImageNet weights; Apache-2.0",
)


@dataclass
class Shard:
    source: str
    examples: list[tuple[str, StoredExample]]
    """Each with its site, by which it can be left out."""
    fish_cutouts: list[list[Sprite]] = field(default_factory=list)
    negative_cutouts: list[Sprite] = field(default_factory=list)


def prepare_shards(data_directory: Path, work_directory: Path, uses_sam: bool) -> list[Shard]:
    """Convert all the data, or load the result of an earlier call with this `work_directory`."""
    index_path = work_directory / "shards.pickle"
    if not index_path.exists():
        (work_directory / "masks").mkdir(parents=True, exist_ok=True)
        tasks = []
        for source in ("baited", "habitats"):
            paths = sorted((data_directory / "footage" / source).glob("*.mp4"))
            tasks += [partial(prepare_video, path, work_directory, uses_sam) for path in paths]
        for path in sorted(data_directory.glob("stills/*/annotations.json")):
            starts = range(0, len(json.loads(path.read_bytes())["images"]), STILLS_PER_SHARD)
            tasks += [partial(prepare_stills, path, start, work_directory, uses_sam) for start in starts]
        tasks += [partial(prepare_simulation, seed, work_directory) for seed in range(SIMULATED_VIDEO_COUNT)]
        with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn"), cv2.setNumThreads, (1,)) as executor:
            futures = [executor.submit(task) for task in tasks]
        index_path.write_bytes(pickle.dumps([future.result() for future in futures]))
    return pickle.loads(index_path.read_bytes())


def read_stills_credits(data_directory: Path) -> Iterator[str]:
    for path in sorted(data_directory.glob("stills/*/annotations.json")):
        info = json.loads(path.read_bytes())["info"]
        yield f"{info['credit']}; {info['licence']}. Licence basis: {info['licence_stated']}"


def prepare_video(path: Path, work_directory: Path, uses_sam: bool) -> Shard:
    source = path.parent.name
    examples = [
        add_model_masks(example, source, work_directory / "masks" / f"{source}-{path.stem}-{example.index}.png")
        if uses_sam
        else example
        for example in read_video_examples(path, read_annotations(path.with_suffix(".csv")))
    ]
    stored = write_examples(work_directory / f"{source}-{path.stem}.pixels", examples)
    return Shard(source, [(path.stem.split("-")[0], example) for example in stored])


def prepare_simulation(seed: int, work_directory: Path) -> Shard:
    """Simulated scenes add a bait bag, a clock, and high-contrast weed and marine snow."""
    water = ("blue", "green", "grey")[seed % 3]
    fish_count = (4, 0)[seed % 2]
    scene = Scene(8, (640, 360), 10, fish_count, water, 10 + 3 * seed, 60, seed % 6 < 4, seed % 6 > 1, seed=1000 + seed)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"{seed}.mp4")
        examples = read_video_examples(path, simulate(path, scene, rate=5))
        stored = write_examples(work_directory / f"simulated-{seed}.pixels", examples)
        return Shard("simulated", [("", example) for example in stored])


def read_video_examples(path: Path, annotations) -> Iterator[Example]:
    """Yield the frames with the whole clip as their background, and, at low frame rates, with two seconds of it."""
    video = open_video(path)
    detections = defaultdict(list)
    for track in annotations.tracks:
        for detection in track.detections:
            detections[detection.frame].append(detection)
    samples = list(Sampler(video, video.grid(annotations.rate), sampling_size(video, STORED_PIXEL_COUNT)))
    is_high_rate = annotations.rate > SHORT_CLIP_FRAMES
    clips = [samples] if is_high_rate else [samples, *batched(reversed(samples), SHORT_CLIP_FRAMES, strict=False)]
    for clip in clips:
        renumbered = (sample._replace(frame=index) for index, sample in enumerate(clip))
        for sample, view in zip(clip, views(renumbered, annotations.rate, stills=False), strict=True):
            if not (is_high_rate and sample.frame % 2):
                example = Example.of(view.planes(), sample.source_size, detections[sample.frame])
                yield replace(example, video=zlib.crc32(path.name.encode()), index=sample.frame)


def prepare_stills(path: Path, start: int, work_directory: Path, uses_sam: bool) -> Shard:
    source = path.parent.name
    dataset = json.loads(path.read_bytes())
    annotations = defaultdict(list)
    for annotation in dataset["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    images = dataset["images"][start : start + STILLS_PER_SHARD]
    fish_examples = []
    negative_examples = []
    for image in images:
        pixels = cv2.cvtColor(cv2.imread(str(path.parent / "images" / image["file_name"])), cv2.COLOR_BGR2YCrCb)
        objects = [item for item in annotations[image["id"]] if not item["iscrowd"] and min(item["bbox"][2:]) >= 2]
        schools = [item for item in annotations[image["id"]] if item["iscrowd"]]
        example = create_still_example(pixels, objects[:MAX_FISH], schools + objects[MAX_FISH:])
        example.video = zlib.crc32(str(image["group"] or image["id"]).encode())
        example.background_weight = PARTLY_LABELED_WEIGHTS.get(source, 1)
        if uses_sam and not example.outlined.any():
            example = add_model_masks(example, source, work_directory / "masks" / f"{source}-{image['id']}.png")
        is_fish = np.array([item["category_id"] == FISH_CATEGORY for item in objects[:MAX_FISH]], bool)
        is_fish_like = np.array([item.get("label") in FISH_LIKE_LABELS for item in objects[:MAX_FISH]], bool)
        fish_examples.append(replace(select_instances(example, is_fish), decoys=example.boxes[~is_fish]))
        negative_examples.append(select_instances(example, ~is_fish & ~is_fish_like))
    stored = write_examples(work_directory / f"{source}-{start}.pixels", map(inpaint_fish, fish_examples))
    shard = Shard(source, [(str(image["group"]), example) for example, image in zip(stored, images, strict=True)])
    if source != "deepfish_hd":  # its sites are also those of the habitats, which may be left out
        groups = cut_out(fish_examples, None, DEFAULT_CONFIG.pixel_count)
        groups = [[sprite for sprite in group if max(sprite.shape) >= MIN_CUTOUT_SIDE] for group in groups]
        shard.fish_cutouts = [group for group in groups if group]
    shard.negative_cutouts = list(chain.from_iterable(cut_out(negative_examples, None, DEFAULT_CONFIG.pixel_count)))
    return shard


def create_still_example(pixels: np.ndarray, objects: list[dict], ignored: list[dict]) -> Example:
    """`pixels` is YCrCb. `objects` and `ignored` are COCO annotations."""

    def to_detection(item: dict) -> Detection:
        left, top, width, height = item["bbox"]
        return Detection(0, Box(left, top, left + width, top + height))

    planes = Planes.of_still(pixels)
    example = Example.of(planes, planes.size, [*map(to_detection, objects)], [*map(to_detection, ignored)])
    assert len(example.boxes) == len(objects)
    example.complete = not ignored
    for index, item in enumerate(objects):
        for polygon in item.get("segmentation") or ():
            cv2.fillPoly(example.owners, [np.reshape(polygon, (-1, 2)).round().astype(np.int32)], (index + 1,))
            example.outlined[index] = True
    return example


def select_instances(example: Example, keep_mask: np.ndarray) -> Example:
    instance_map = keeping_owners(example.owners, keep_mask)
    return replace(example, owners=instance_map, boxes=example.boxes[keep_mask], outlined=example.outlined[keep_mask])


def add_model_masks(example: Example, source: str, cache_path: Path) -> Example:
    """Return `example` with a SAM mask for each box that the mask plausibly fits. `cache_path` stores the masks."""
    if not len(example.boxes):
        return example
    if not cache_path.exists():
        min_box_iou = 0.35 if source in LOOSELY_BOXED_SOURCES else 0.55
        cv2.imwrite(str(cache_path), segment_instances(example, min_box_iou), [cv2.IMWRITE_PNG_COMPRESSION, 6])
    instance_map = cv2.imread(str(cache_path), cv2.IMREAD_GRAYSCALE)
    has_mask = np.bincount(instance_map.ravel(), minlength=256)[1 : len(example.boxes) + 1] > 0
    return replace(example, owners=instance_map, outlined=has_mask)


def segment_instances(example: Example, min_box_iou: float) -> np.ndarray:
    instance_map = np.zeros_like(example.owners)
    indices = np.flatnonzero((example.boxes[:, 2:] - example.boxes[:, :2]).max(axis=1) >= MIN_PROMPT_SIDE)
    if not len(indices):
        return instance_map
    masks, predicted_ious = load_sam().segment_boxes(example.planes.bgr(), example.boxes[indices])
    for rank in np.argsort(predicted_ious):  # where masks overlap, the more confident one is drawn last
        box = Box(*example.boxes[indices[rank]].tolist())
        margin = 1 + 0.06 * max(box.width, box.height)
        left, top, right, bottom = np.add(box, (-margin, -margin, margin, margin)).clip(0).round().astype(int)
        mask = masks[rank, top:bottom, left:right]
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        mask_box = Box(left + x, top + y, left + x + width, top + y + height)
        is_plausible = 0.12 * width * height < mask.sum() < 0.9 * width * height and mask_box.iou(box) >= min_box_iou
        if is_plausible and predicted_ious[rank] >= MIN_PREDICTED_IOU:
            instance_map[top:bottom, left:right][mask] = indices[rank] + 1
    return instance_map


@cache
def load_sam():
    import torch

    from fishannot.segmentation.sam import Sam

    torch.set_num_threads(1)
    return Sam()
