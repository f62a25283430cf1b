"""Writing CVAT for video 1.1: a track of boxes for each fish."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import IO, Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from fishannot.formats.cvat_dialect import OCCLUDED
from fishannot.formats.cvat_reading import OWN_CONFIDENCE, OWN_FRAME, OWN_META, OWN_SCORE
from fishannot.formats.json_values import own_keys
from fishannot.formats.records import Remarks, rows_of
from fishannot.formats.values import plain, texts_of
from fishannot.model import Annotations, Array, PackedTracks
from fishannot.model.packed import objects, present
from fishannot.model.tracks import best_label

_INVALID_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
type _Schema = dict[str, dict[str, bool]]
"""For each label, whether each of its attributes is mutable."""


def write(file: IO[str], annotations: Annotations, dive_rotation: bool, changed: Counter[str]) -> None:
    """Frames are the video's own where it is known. Every box is a keyframe, and `outside` ends each run of them."""
    annotations = replace(annotations, tracks=PackedTracks.of(annotations.tracks))
    get_video_frames = annotations.get_video_frames
    annotations = annotations.to_stored(annotations) if annotations.to_stored else annotations
    tracks = PackedTracks.of(annotations.tracks)
    video_frames = get_video_frames(annotations.rate) if get_video_frames and annotations.rate else None
    if video_frames is None:
        changed["boxes have annotation frames, where CVAT needs video frames; --video supplies them"] = tracks.box_count
        frame_count = None
    else:
        frame_count = int(video_frames[-1])
        has_picture = tracks.rows.frames < len(video_frames) - 1
        changed["boxes lie past the end of the video, and were left out"] = int((~has_picture).sum())
        tracks = tracks.keeping(has_picture)
    tracks, angles = _unrotate_boxes(tracks, changed)
    rows = rows_of(tracks, dive_rotation=False)
    remarks = objects(rows.remarks)
    schema: _Schema = {}
    first_rows = np.flatnonzero(np.diff(rows.which, prepend=-1))
    labels = tracks.spread(tracks.heads.labels)[first_rows]
    bodies = objects(_format_body(each, pairs, schema) for each, pairs in zip(remarks, labels, strict=True))
    file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n')
    file.write(_format_meta(annotations, schema, frame_count))
    frames = rows.frames if video_frames is None else video_frames[rows.frames]
    is_last = np.diff(rows.frames, append=-1) != 1
    is_last[tracks.offsets[1:] - 1] = True
    is_last &= frames + 1 != frame_count
    columns = frames, rows.frames, texts_of(rows.boxes.round(3)), angles, rows.confidences, is_last, bodies[rows.which]
    for index, (track_id, pairs) in enumerate(zip(tracks.heads.ids.tolist(), tracks.heads.labels, strict=True)):
        span = slice(tracks.offsets[index], tracks.offsets[index + 1])
        file.write(f'  <track id="{track_id}" label={quoteattr(_sanitize(best_label(pairs)))} source="manual">\n')
        file.writelines(_format_boxes([column[span].tolist() for column in columns]))
        file.write("  </track>\n")
    file.write("</annotations>\n")


def _unrotate_boxes(tracks: PackedTracks, changed: Counter[str]) -> tuple[PackedTracks, Array]:
    """Return CVAT's boxes and their angles in degrees. A shape has one box, so an independent upright one is kept."""
    boxes = tracks.rows.boxes.copy()
    angles = np.zeros(len(boxes))
    for row in np.flatnonzero(present(tracks.rows.rotated)).tolist():
        rotated = tracks.rows.rotated[row]
        if abs(boxes[row] - rotated.upright()).max() < 0.05:
            boxes[row] = rotated.unturned()
            angles[row] = math.degrees(rotated.angle) % 360
        else:
            changed["rotated boxes were left out in favour of their upright boxes"] += 1
    return tracks.with_rows(boxes=boxes, rotated=np.full(len(boxes), None)), angles


def _format_boxes(columns: list[list[Any]]) -> Iterator[str]:
    for video_frame, frame, (left, top, right, bottom), angle, confidence, is_last, body in zip(*columns, strict=True):
        geometry = f'xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"'
        geometry += f' rotation="{plain(round(angle, 4))}"' if angle else ""
        own = f'{OWN_FRAME}="{frame}"' + (f' {OWN_CONFIDENCE}="{plain(confidence)}"' if confidence != 1 else "")
        yield f'    <box frame="{video_frame}" keyframe="1" outside="0" {geometry} {own} {body}\n'
        if is_last:
            yield f'    <box frame="{video_frame + 1}" keyframe="1" outside="1" {geometry} {body}\n'


def _format_body(remarks: Remarks, track_labels: Any, schema: _Schema) -> str:
    """Return the rest of a box element, and add its attributes to `schema`."""
    attributes = dict(remarks.attributes)
    is_occluded = attributes.get(OCCLUDED) is True and attributes.pop(OCCLUDED)
    is_mutable = schema.setdefault(best_label(track_labels), {})
    for name in remarks.track_attributes:
        is_mutable.setdefault(name, False)
    is_mutable.update(dict.fromkeys(attributes, True))
    score = track_labels[0][1] if track_labels else 1
    own = f' {OWN_SCORE}="{plain(score)}"' if score != 1 else ""
    children = _format_attributes({**remarks.track_attributes, **attributes})
    return f'occluded="{int(is_occluded)}" z_order="0"{own}>{children}</box>'


def _format_attributes(attributes: Mapping[str, Any]) -> str:
    return "".join(
        f"<attribute name={quoteattr(_sanitize(name))}>"
        f"{_escape(value if isinstance(value, str) else json.dumps(value))}</attribute>"
        for name, value in attributes.items()
    )


def _format_meta(annotations: Annotations, schema: _Schema, frame_count: int | None) -> str:
    lines = [f"<name>{_escape(annotations.name)}</name>", "<mode>interpolation</mode>"]
    if frame_count:
        lines.append(
            f"<size>{frame_count}</size><start_frame>0</start_frame><stop_frame>{frame_count - 1}</stop_frame>"
        )
    if annotations.size:
        lines.append("<original_size><width>{}</width><height>{}</height></original_size>".format(*annotations.size))
    lines.append("<labels>")
    for label, is_mutable in sorted(schema.items()):
        attributes = "".join(
            f"<attribute><name>{_escape(name)}</name><mutable>{mutable}</mutable><input_type>text</input_type>"
            "<default_value></default_value><values></values></attribute>"
            for name, mutable in is_mutable.items()
        )
        lines.append(f"  <label><name>{_escape(label)}</name><attributes>{attributes}</attributes></label>")
    lines.append("</labels>")
    task = "".join(f"      {line}\n" for line in lines)
    own = escape(json.dumps(own_keys(annotations) | {"fps": annotations.rate}))
    return f"  <meta>\n    <task>\n{task}    </task>\n    <{OWN_META}>{own}</{OWN_META}>\n  </meta>\n"


def _sanitize(text: str) -> str:
    return _INVALID_CHARACTERS.sub(" ", text)


def _escape(text: str) -> str:
    return escape(_sanitize(text))
