"""Writing COCO JSON that pycocotools, kwcoco, DIVE and VIAME all read."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any

import numpy as np

from fishannot.errors import OutputError
from fishannot.formats.coco_reading import OWN_ID, made_up_name
from fishannot.formats.json_values import Json, own_keys
from fishannot.formats.records import Remarks, rows_of
from fishannot.formats.values import MAX_BOXES, MAX_FRAME, MAX_MASK_PIXELS, texts_of
from fishannot.model import UNSPECIFIED_FISH, Annotations, PackedTracks, Point
from fishannot.model.packed import changes, present
from fishannot.model.painting import on_pixels, run_lengths
from fishannot.model.shapes import area_of
from fishannot.model.tracks import CROWD
from fishannot.video.base import Size


def names_in(tracks: PackedTracks) -> set[str]:
    labels = tracks.box_labels()
    return {name for pairs in labels[changes(labels)] for name, _ in pairs or [(UNSPECIFIED_FISH, 1)]}


def write(
    file: IO[str],
    videos: Sequence[Annotations],
    dive_rotation: bool,
    changed: Counter[str],
    as_runs: bool = False,
    categories: Sequence[str] = (),
) -> None:
    """`categories` are listed even where no box has them, so that the files of a dataset agree on their ids."""
    packed = [PackedTracks.of(video.tracks) for video in videos]
    names = sorted(set(categories).union(*map(names_in, packed)))
    points = chain.from_iterable(tracks.rows.points[present(tracks.rows.points)] for tracks in packed)
    items = _Items(names, sorted({name for flat in points for name in flat[::3]}), as_runs, changed)
    named_points = {"keypoints": items.points} if items.points else {}
    header: Json = {
        "info": {"description": f"{videos[0].name if len(videos) == 1 else 'Videos'}, exported by fishannot"},
        "videos": [],
        "categories": [{"id": place, "name": name} | named_points for place, name in enumerate(names, 1)],
        "keypoint_categories": [{"id": index, "name": name} for index, name in enumerate(items.points, 1)],
        "tracks": [],
        "images": [],
    }
    if not items.points:
        del header["keypoint_categories"]
    firsts = [_describe(header, video, tracks, len(videos) > 1) for video, tracks in zip(videos, packed, strict=True)]
    file.write(json.dumps(header).removesuffix("}") + ', "annotations": [')
    texts = (
        items.of(video, tracks, *first, dive_rotation)
        for video, tracks, first in zip(videos, packed, firsts, strict=True)
    )
    for item_id, text in enumerate(chain.from_iterable(texts), 1):
        file.write(f'{"," * (item_id > 1)}\n{{"id": {item_id}, {text}')
    file.write("\n]}\n")


def _describe(header: Json, video: Annotations, tracks: PackedTracks, several: bool) -> tuple[int, int]:
    """Add a video to the tables. Returns what its frames and track ids are raised by, to be unique in the file."""
    listed = [span for span in video.listed if span.stop < MAX_FRAME]  # MOTChallenge of unknown length has no end
    if sum(map(len, video.reviewed + listed)) > MAX_BOXES:
        raise OutputError(f"{video.name}: COCO lists each reviewed frame, and may list {MAX_BOXES:,} at most")
    video_id, rate = len(header["videos"]) + 1, {"annotation_fps": video.rate} if video.rate else {}
    header["videos"].append({"id": video_id, "name": video.name, **_sides(video.size), **rate})
    (header["videos"][-1] if several else header["info"]).update(own_keys(video))
    first_image = header["images"][-1]["id"] + 1 if header["images"] else 1
    for frame in sorted(set(np.unique(tracks.rows.frames).tolist()).union(*video.reviewed, *listed)):
        name = f"{video.name}/" * several + video.image_names.get(frame, f"{made_up_name(frame)}.jpg")
        image = {"id": first_image + frame, "file_name": name, "name": name, "video_id": video_id, "frame_index": frame}
        header["images"].append(image | _sides(_size_of(video, frame)))
    first_track = max((track["id"] + 1 for track in header["tracks"]), default=0)
    for own in tracks.heads.ids.tolist():
        shared = first_track + own
        header["tracks"].append({"id": shared, "name": str(shared)} | ({OWN_ID: own} if first_track else {}))
    return first_image, first_track


def _size_of(video: Annotations, frame: int) -> Size | None:
    return (video.image_size and video.image_size(frame)) or video.size


def _sides(size: Size | None) -> Json:
    return {"width": size[0], "height": size[1]} if size else {}


def _lacks_end(names: list[str], points: Mapping[str, Point]) -> bool:
    return any(end in names and end not in points for end in ("head", "tail"))


class _Items:
    def __init__(self, names: list[str], points: list[str], as_runs: bool, changed: Counter[str]) -> None:
        self._places = {name: place for place, name in enumerate(names)}
        self.points, self._as_runs, self._changed = points, as_runs, changed

    def of(self, video: Annotations, tracks: PackedTracks, image: int, track: int, dive: bool) -> Iterator[str]:
        """Each annotation's text, from after its id."""
        for batch in tracks.batches():
            rows = rows_of(batch, dive)
            boxes = np.hstack((rows.boxes[:, :2], rows.boxes[:, 2:] - rows.boxes[:, :2]))
            numbers = texts_of(np.c_[boxes.round(3), (boxes[:, 2] * boxes[:, 3]).round(2), rows.confidences], repr)
            lines = zip(rows.ids.tolist(), rows.frames.tolist(), numbers.tolist(), changes(rows.which), strict=True)
            rest, outlined = "", None
            for track_id, frame, (left, top, width, height, area, score), new in lines:
                if new:
                    rest, outlined = self._rest(next(rows.remarks), video, frame)
                yield (
                    f'"image_id": {image + frame}, "track_id": {track + track_id}, "bbox": [{left}, {top}, {width},'
                    f' {height}], "area": {area if outlined is None else outlined}, "score": {score}, {rest}'
                )

    def _format_keypoints(self, points: Mapping[str, Point]) -> list[Any]:
        """DIVE Web ignores visibility, so an absent head or tail must not be written as 0, 0, 0."""
        names = self.points if points else []
        while _lacks_end(names, points) and names[-1] not in points:
            names = names[:-1]
        if not _lacks_end(names, points):
            return [value for name in names for value in ((*points[name], 2) if name in points else (0, 0, 0))]
        return [
            {"xy": points[name], "keypoint_category": name, "keypoint_category_id": index, "visible": 2}
            for index, name in enumerate(self.points, 1)
            if name in points
        ]

    def _rest(self, remarks: Remarks, video: Annotations, frame: int) -> tuple[str, float | None]:
        """With the area of the outline, if there is one."""
        labels, chances = remarks.labels or ((UNSPECIFIED_FISH, 1.0),), [0.0] * len(self._places)
        for name, score in reversed(labels):
            chances[self._places[name]] = score
        polygons = remarks.shape.polygons() if remarks.shape else []
        polygons.sort(key=lambda polygon: -area_of([polygon]))  # DIVE Web keeps only the first
        flat = [[ring.astype(float).round(2).ravel().tolist() for ring in polygon] for polygon in polygons]
        attributes = dict(remarks.attributes)
        crowd = attributes.get(CROWD) is True and attributes.pop(CROWD)
        has_length = attributes.get("length") == remarks.length
        if remarks.length:  # DIVE takes a length from here only
            attributes.setdefault("length", remarks.length)
        required = {
            "category_id": self._places[labels[0][0]] + 1,
            "iscrowd": int(crowd),
            "prob": [chance or 0 for chance in chances],
            "confidence_pairs": labels,
        }
        optional = {
            # pycocotools would take four numbers for a box.
            "segmentation": [outer + outer[-2:] * (3 - len(outer) // 2) for outer, *_ in flat],
            "keypoints": self._format_keypoints(remarks.points),
            "num_keypoints": len(remarks.points),
            "attributes": attributes,
            "track_attributes": dict(remarks.track_attributes),
            "notes": remarks.notes,
            # COCO has no place for these, so other programs pass them over.
            "fishannot_holes": [[owner, ring] for owner, polygon in enumerate(flat) for ring in polygon[1:]],
            "fishannot_length": None if has_length else remarks.length,
            "fishannot_tokens": remarks.tokens,
        }
        if self._as_runs and remarks.shape:
            if (size := _size_of(video, frame)) is None or size[0] * size[1] > MAX_MASK_PIXELS:
                raise OutputError(f"{video.name}: run-length masks need the picture's size; --video supplies it")
            optional |= {"segmentation": run_lengths(remarks.shape, size), "fishannot_holes": None}
            self._changed["outlines were rounded to whole pixels"] += not on_pixels(remarks.shape)
        text = json.dumps(required | {key: value for key, value in optional.items() if value})
        return text[1:], round(max(area_of(polygons), 0), 2) if polygons else None
