"""Reading COCO JSON, with kwcoco's videos and tracks, in DIVE's and VIAME's spellings too."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from natsort import natsorted

from fishannot.errors import FormatError
from fishannot.formats import cvat_dialect, json_values, values
from fishannot.formats.json_values import Json, attributes_from, labels_from, point_from, text_from, texts_from
from fishannot.formats.records import SHARED_FRAME, Gatherer, Remarks, on_own_image
from fishannot.formats.run_lengths import mask_from
from fishannot.formats.values import Ring, number
from fishannot.model import Annotations, Box, Labels, Point, Polygons, Shape
from fishannot.model.tracks import CROWD, Coordinates, ranges_of
from fishannot.video.images import IMAGE_SUFFIXES
from fishannot.video.opening import VIDEO_SUFFIXES

OWN_ID = "fishannot_id"
_UNDERSTOOD = {
    *("id", "image_id", "video_id", "category_id", "track_id", "bbox", "area", "iscrowd", "segmentation", "score"),
    *("keypoints", "num_keypoints", "prob", "confidence_pairs", "attributes", "track_attributes", "notes"),
    *("dive_confidence_pairs", "dive_detection_attributes", "dive_track_attributes", "dive_notes"),
    *("fishannot_holes", "fishannot_length", "fishannot_tokens"),
}


def is_coco(data: Any) -> bool:
    return isinstance(data, dict) and all(
        isinstance(data.get(x), list) for x in ("images", "annotations", "categories")
    )


def made_up_name(frame: int) -> str:
    return f"frame_{frame:06}"


@dataclass
class _Sequence:
    annotations: Annotations
    rows: list[tuple[Any, int, Box, float, Remarks]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def read(data: Json) -> list[Annotations]:
    """One for each video. A lone video's is left unnamed."""
    with json_values.placed_errors() as place:
        place.now = "its annotations or images"
        skipped = Counter[str]()
        has_video_frames = cvat_dialect.is_cvat_coco(data) and cvat_dialect.normalize_coco(data, skipped)
        place.now = "its videos or images"
        sequences, frames = _sequences(data)
        sequences[0].left_out += skipped
        if has_video_frames:
            names = {image["frame_index"]: text_from(image["file_name"]) for image in data["images"]}
            sequences[0].annotations.image_names = names
            cvat_dialect.defer_frame_names(sequences[0].annotations)
        place.now = "its categories or tracks"
        tables = _Tables(data)
        for position, item in enumerate(data["annotations"], 1):
            place.now = f"annotation {position}"
            if item["image_id"] not in frames:
                raise FormatError(f"there is no image with the id {item['image_id']!r:.40}")
            sequence, frame, own_image = frames[item["image_id"]]
            row = tables.row(item, frame, sequence.left_out)
            sequence.rows.append((*row[:4], on_own_image(row[4], own_image)) if own_image else row)
            sequence.left_out[SHARED_FRAME] += bool(own_image)
        place.now = "its info or categories"
        first = sequences[0]
        parents = (each.get("supercategory") not in (None, "", "none", each["name"]) for each in data["categories"])
        first.left_out["categories were read without their supercategory"] = sum(parents)
        first.annotations.warnings += ["its dataset_info was left out"] * bool(_info(data).get("dive_dataset_info"))
    return list(map(_finished, sequences))


def _info(data: Json) -> Json:
    return data["info"] if isinstance(data.get("info"), dict) else {}


def _get_default_coordinates(info: Json) -> Coordinates:
    """Return the convention of the program that wrote the file."""
    description = str(info.get("description"))
    if description.endswith("exported by fishannot"):
        return Coordinates.LEGACY
    is_dive = description.startswith("DIVE export") or "dive_extensions" in info
    return Coordinates.DISPLAYED if is_dive else Coordinates.STORED


def _sequences(data: Json) -> tuple[list[_Sequence], dict[Any, tuple[_Sequence, int, str]]]:
    """Everything but the tracks, and where each image id lies."""
    videos = {video.get("id"): video for video in data.get("videos") or []}
    groups: dict[Any, list[Json]] = defaultdict(list, {key: [] for key in videos})
    for image in data["images"]:
        key = image.get("video_id")
        groups[next(iter(videos)) if key is None and len(videos) == 1 else key].append(image)
    sequences, frames = [], {}
    for key, images in groups.items() or [(None, [])]:
        video = videos.get(key, {})
        annotations = Annotations([], values.rate_from(video.get("annotation_fps", video.get("fps"))), name="")
        annotations.coordinates = _get_default_coordinates(_info(data))
        json_values.take_own_keys(video if len(groups) > 1 else _info(data) | video, annotations)
        if len(groups) > 1:
            name = PureWindowsPath(text_from(video.get("name") or ("images" if key is None else f"video {key}")))
            annotations.name = name.as_posix().removesuffix(name.suffix * (name.suffix.lower() in VIDEO_SUFFIXES))
        sequences.append(sequence := _Sequence(annotations))
        for image_id, frame, own_image in _read_images(images, video, annotations):
            if image_id in frames:
                raise FormatError(f"two images have the id {image_id!r:.40}")
            frames[image_id] = sequence, frame, own_image
    return sequences, frames


def _read_images(images: list[Json], video: Json, annotations: Annotations) -> list[tuple[Any, int, str]]:
    """Each one's id and frame, and its name if another image has that frame."""
    frames, sizes, names = [], {}, annotations.image_names
    for rank, image in enumerate(natsorted(images, key=lambda image: str(image.get("file_name")))):
        given = image.get("frame_index")
        frame = values.whole_number(rank if given is None else given, "frame_index", 0, values.MAX_FRAME)
        name = text_from(image.get("file_name"))
        taken = PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES and names.setdefault(frame, name) != name
        frames.append((image["id"], frame, name * taken))
        if size := _size(image):
            sizes[frame] = size
    if all(PurePosixPath(name).stem == made_up_name(frame) for frame, name in names.items()):
        names.clear()
    annotations.size, annotations.image_size = next(iter(sizes.values()), _size(video)), sizes.get
    annotations.listed = ranges_of(np.array([frame for _, frame, _ in frames], int))
    return frames


def _size(holder: Json) -> tuple[int, int] | None:
    width, height = (int(number(holder.get(side) or 0, f"a picture's {side}")) for side in ("width", "height"))
    return (width, height) if min(width, height) > 0 else None


def _finished(sequence: _Sequence) -> Annotations:
    annotations, gatherer = sequence.annotations, Gatherer()
    if sequence.rows:
        ids, frames, boxes, scores, remarks = zip(*sequence.rows, strict=True)
        top = max((each for each in ids if isinstance(each, int)), default=-1)
        named = {name: k for k, name in enumerate(dict.fromkeys(x for x in ids if isinstance(x, str)), top + 1)}
        gatherer.add([named.get(each, each) for each in ids], frames, boxes, scores, list(remarks))
    annotations.tracks = gatherer.tracks(annotations.warnings)
    annotations.warnings += json_values.told(sequence.left_out)
    return annotations


class _Tables:
    def __init__(self, data: Json) -> None:
        self._categories = {category["id"]: category for category in data["categories"]}
        self._point_names = {each["id"]: each["name"] for each in data.get("keypoint_categories") or []}
        self._tracks = {track["id"]: track for track in data.get("tracks") or []}
        self._known_tracks: dict[Any, tuple[int | str, Json]] = {None: (-1, {})}

    def row(self, item: Json, frame: int, left_out: Counter[str]) -> tuple[Any, int, Box, float, Remarks]:
        if item.get("category_id") is not None and item["category_id"] not in self._categories:
            raise FormatError(f"there is no category with the id {item['category_id']!r:.40}")
        category = self._categories.get(item.get("category_id"), {})
        shape = _shape(item.get("segmentation"), item.get("fishannot_holes", []))
        if item.get("bbox"):
            left, top, width, height = (number(value, "bbox") for value in item["bbox"])
            box = Box(left, top, left + width, top + height)
        elif shape:
            box = shape.extent
        else:
            raise FormatError("it has neither a bbox nor an outline")
        score = 1.0 if item.get("score") is None else number(item["score"], "score")
        track_id, of_track = self._track(item.get("track_id"))
        others = {key: item[key] for key in sorted(item.keys() - _UNDERSTOOD)} | (
            {CROWD: True} if number(item.get(CROWD) or 0, CROWD) else {}
        )
        attributes = attributes_from(others | (item.get("attributes") or item.get("dive_detection_attributes") or {}))
        if "fishannot_length" in item and attributes.get("length") == item["fishannot_length"]:
            del attributes["length"]  # the copy for DIVE
        remarks = Remarks(
            self._labels(item, category, score),
            number(item["fishannot_length"], "the length") if "fishannot_length" in item else None,
            attributes,
            self._points(item.get("keypoints") or [], category.get("keypoints") or [], left_out),
            texts_from(item.get("notes") or item.get("dive_notes")),
            texts_from(item.get("fishannot_tokens")),
            shape,
            of_track | attributes_from(item.get("track_attributes") or item.get("dive_track_attributes")),
        )
        return track_id, frame, box, score, remarks

    def _track(self, key: Any) -> tuple[int | str, Json]:
        """Its id, or its name if that is no number, and what the table of tracks says of it."""
        if key not in self._known_tracks:
            entry = {"name": key} | attributes_from(self._tracks.get(key))
            given = entry.pop(OWN_ID, key)
            entry.pop("id", None)
            if str(entry["name"]) == str(key):
                del entry["name"]
            if isinstance(given, str) and not given.isdecimal():
                self._known_tracks[key] = given, {"name": given} | entry
            else:
                self._known_tracks[key] = values.whole_number(given, "the track id", -1, values.MAX_TRACK_ID), entry
        return self._known_tracks[key]

    def _labels(self, item: Json, category: Json, score: float) -> Labels:
        pairs, chances = item.get("dive_confidence_pairs") or item.get("confidence_pairs"), item.get("prob") or []
        if not pairs and len(chances) == len(self._categories):
            pairs = [(each["name"], p) for each, p in zip(self._categories.values(), chances, strict=True) if p]
        return labels_from(pairs or ([(category["name"], score)] if category else []))

    def _points(self, keypoints: list[Any], names: list[str], left_out: Counter[str]) -> dict[str, Point]:
        if keypoints and isinstance(keypoints[0], dict):
            names = [x.get("keypoint_category") or self._point_names[x["keypoint_category_id"]] for x in keypoints]
            found = [(*each["xy"], each.get("visible", 2)) for each in keypoints]
        else:
            found = list(zip(keypoints[::3], keypoints[1::3], keypoints[2::3], strict=False))
            if len(keypoints) % 3 or (
                len(found) > len(names) and any(each[2] not in (0, 1, 2, "0", "1", "2") for each in found)
            ):
                left_out["lists of keypoints were left out, since they are not x, y and visibility"] += 1
                return {}
        points = {}
        for place, (x, y, visible) in enumerate(found):
            if (visibility := number(visible or 0, "a point's visibility")) > 0:
                name = text_from(names[place]) if place < len(names) else f"point{place + 1}"
                left_out["points were left out, since another on their fish has their name"] += name in points
                left_out["points that were marked as hidden were read as visible"] += (
                    visible is not True and visibility == 1
                )
                points[name] = point_from(x, y)
        return points


def _shape(segmentation: Any, holes: list[Any]) -> Shape | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict) and "counts" in segmentation:
        return mask_from(segmentation)
    if isinstance(segmentation, dict) or not isinstance(segmentation[0], list | dict):
        segmentation = [segmentation]
    polygons: list[list[Ring]] = []
    for part in filter(None, segmentation):
        rings = [part["exterior"], *(part.get("interiors") or [])] if isinstance(part, dict) else [part]
        if rings[0]:
            polygons.append([json_values.ring_from(ring) for ring in rings if ring])
    for owner, ring in holes:
        polygons[owner].append(json_values.ring_from(ring))
    return Polygons.from_flat(polygons) if polygons else None
