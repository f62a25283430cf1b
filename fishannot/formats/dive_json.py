"""DIVE's own JSON. Versions 1 and 2 are read, and 2 is written."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from fishannot.errors import FormatError
from fishannot.formats import json_values, values
from fishannot.formats.json_values import Json, attributes_from, labels_from, point_from, text_from, texts_from
from fishannot.formats.records import ORIGIN, Gatherer, Remarks, rows_of
from fishannot.formats.values import number
from fishannot.model import Annotations, Array, Labels, Origin, Polygons
from fishannot.model.packed import batches_of, objects
from fishannot.model.tracks import Coordinates

# DIVE has no place for these on a detection, so they travel as its attributes.
_CONFIDENCE, _LABELS, _TOKENS = "fishannot_confidence", "fishannot_labels", "fishannot_tokens"
_FILLED = {ORIGIN: Origin.INTERPOLATED.value}


class _Feature(NamedTuple):
    frame: int
    box: list[float]
    confidence: float
    remarks: Remarks


def is_dive(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    tracks = data.get("tracks") if "version" in data else data
    return isinstance(tracks, dict) and all(isinstance(x, dict) and "features" in x for x in islice(tracks.values(), 1))


def read(data: Json) -> Annotations:
    if data.get("version", 2) not in (2, "2"):
        raise FormatError(f"is DIVE JSON of version {data['version']!r:.20}, and only 1 and 2 are known")
    header, tracks = (data, data["tracks"]) if "version" in data else ({}, data)
    annotations, gatherer, left_out = Annotations([]), Gatherer(), Counter[str]()
    with json_values.placed_errors() as place:
        place.now = "its header"
        annotations.rate = values.rate_from(header.get("fps"))
        if _is_own_export(header):
            annotations.coordinates = Coordinates.LEGACY
        json_values.take_own_keys(header, annotations)
        left_out["groups were left out"] = len(header.get("groups") or ())
        for key, track in tracks.items():
            place.now = f"track {key[:40]}"
            _read_track(key, track, gatherer, left_out)
    annotations.tracks = gatherer.tracks(annotations.warnings)
    annotations.warnings += json_values.told(left_out)
    return annotations


def _is_own_export(header: Json) -> bool:
    """DIVE keeps our attributes when it saves a file again, but puts `tracks` before `groups`."""
    if list(header)[:2] != ["version", "groups"]:
        return False
    first_track = next(iter(header["tracks"].values()), None)
    return any(key.startswith("fishannot_") for key in header) or '"fishannot_' in json.dumps(first_track)


def _read_track(key: str, track: Json, gatherer: Gatherer, left_out: Counter[str]) -> None:
    track_id = values.whole_number(track.get("id", track.get("trackId", key)), "its id", 0, values.MAX_TRACK_ID)
    labels, of_track = labels_from(track.get("confidencePairs")), attributes_from(track.get("attributes"))
    pairs = [(_feature(x, labels, of_track, left_out), x.get("interpolate")) for x in track["features"] if x]
    left_out["tracks were read without their meta"] += bool(track.get("meta"))
    left_out["tracks without boxes were left out"] += not pairs
    pairs.sort(key=lambda pair: pair[0].frame)
    if pairs:
        frames, boxes, confidences, remarks = zip(*(feature for feature, _ in pairs), strict=True)
        gatherer.add([track_id] * len(pairs), frames, boxes, confidences, list(remarks))
    for (before, wanted), (after, _) in pairwise(pairs):
        if not wanted or (count := after.frame - before.frame - 1) < 1:
            continue
        if _marks_time(before) and _marks_time(after):
            left_out["spans between one-pixel boxes mark a time and no fish, so they were not filled"] += 1
            continue
        values.check_box_count(gatherer.count + count)
        gatherer.add(
            *(np.full(count, track_id), np.arange(before.frame + 1, after.frame), _between(before, after)),
            *(np.full(count, _confidence(labels)), [Remarks(labels, attributes=_FILLED)], np.zeros(count, int)),
        )


def _marks_time(feature: _Feature) -> bool:
    """DIVE gives each activity of a NIST file a box of one pixel."""
    left, top, right, bottom = feature.box
    return abs(right - left) <= 1 and abs(bottom - top) <= 1


def _between(before: _Feature, after: _Feature) -> Array:
    return np.linspace(before.box, after.box, after.frame - before.frame + 1)[1:-1]


def _confidence(labels: Labels) -> float:
    return labels[0][1] if labels else 1.0


def _feature(item: Json, labels: Labels, of_track: Json, left_out: Counter[str]) -> _Feature:
    frame = values.whole_number(item["frame"], "a frame", 0, values.MAX_FRAME)
    left, top, right, bottom = (number(value, f"the bounds on frame {frame}") for value in item["bounds"])
    attributes = attributes_from(item.get("attributes")) | (_FILLED if item.get("keyframe") is False else {})
    points, polygons = {name: point_from(*item[name]) for name in ("head", "tail") if item.get(name)}, []
    for part in (item.get("geometry") or {}).get("features") or ():
        kind, places = part["geometry"]["type"], part["geometry"]["coordinates"]
        name = text_from((part.get("properties") or {}).get("key") or "")
        if kind == "Point":
            points[name or f"point{len(points) + 1}"] = point_from(*places)
        elif kind == "Polygon" and (rings := [json_values.ring_from(ring) for ring in places if ring]):
            polygons.append([ring[:-2] if len(ring) > 2 and ring[:2] == ring[-2:] else ring for ring in rings])
            left_out["polygons were read without their names"] += bool(name) and not name.isdigit()
        elif kind == "LineString" and name == "HeadTails" and len(places) == 2:
            points = {"head": point_from(*places[0]), "tail": point_from(*places[1])} | points
        else:
            left_out["lines or other shapes that are neither points nor polygons were left out"] += 1
    length = number(item.get("fishLength") or 0, "fishLength")
    confidence = number(attributes.pop(_CONFIDENCE, _confidence(labels)), _CONFIDENCE)
    own_labels = labels_from(json.loads(attributes.pop(_LABELS))) if _LABELS in attributes else labels
    tokens = texts_from(json.loads(attributes.pop(_TOKENS))) if _TOKENS in attributes else ()
    shape, notes = Polygons.from_flat(polygons) if polygons else None, texts_from(item.get("notes"))
    remarks = Remarks(own_labels, length if length > 0 else None, attributes, points, notes, tokens, shape, of_track)
    return _Feature(frame, [left, top, right, bottom], confidence, remarks)


def write(file: IO[str], annotations: Annotations, dive_rotation: bool, changed: Counter[str]) -> None:
    """Rotated boxes always take DIVE's form here."""
    header: Json = {"version": 2, "groups": {}} | ({"fps": annotations.rate} if annotations.rate else {})
    file.write(json.dumps(header).removesuffix("}") + ', "tracks": {')
    for place, track in enumerate(_tracks(annotations)):
        file.write(f'{"," * (place > 0)}\n"{track["id"]}": {json.dumps(track)}')
    own_keys = json_values.own_keys(annotations).items()
    file.write("\n}" + "".join(f', "{key}": {json.dumps(value)}' for key, value in own_keys if value) + "}\n")


def _tracks(annotations: Annotations) -> Iterator[Json]:
    for batch in batches_of(annotations.tracks):
        rows = rows_of(batch, dive_rotation=True)
        columns = rows.frames, rows.boxes.round(3), rows.confidences, objects(rows.remarks)[rows.which]
        features = map(_Feature, *(column.tolist() for column in columns), strict=True)
        for track_id, count, labels in zip(*(column.tolist() for column in batch.heads[:3]), strict=True):
            own = list(islice(features, count))
            yield {
                "id": track_id,
                "begin": own[0].frame,
                "end": own[-1].frame,
                "confidencePairs": labels,
                "attributes": dict(own[0].remarks.track_attributes),
                "meta": {},
                "features": list(_keyframes(own, labels)),
            }


def _keyframes(features: list[_Feature], labels: Labels) -> Iterator[Json]:
    """Boxes that DIVE would work out for itself are left to it."""
    filled = _confidence(labels), Remarks(labels, None, _FILLED, track_attributes=features[0].remarks.track_attributes)
    keys = [k for k, feature in enumerate(features) if feature[2:] != filled or k in (0, len(features) - 1)]
    for first, last in pairwise(keys):
        before, after, inner = features[first], features[last], features[first + 1 : last]
        whole = bool(inner) and after.frame - before.frame == last - first and not _marks_time(before)
        blended = whole and bool(abs(_between(before, after) - [each.box for each in inner]).max() < 0.002)
        yield _item(before, labels, blended)
        yield from (_item(each, labels, False) for each in inner if not blended)
    yield _item(features[-1], labels, False)


def _item(feature: _Feature, labels: Labels, interpolate: bool) -> Json:
    frame, box, confidence, remarks = feature
    attributes = dict(remarks.attributes) | ({_CONFIDENCE: confidence} if confidence != _confidence(labels) else {})
    attributes |= {_LABELS: json.dumps(remarks.labels)} if remarks.labels != labels else {}
    attributes |= {_TOKENS: json.dumps(remarks.tokens)} if remarks.tokens else {}
    parts = [_geometry("Point", name, point) for name, point in remarks.points.items()]
    ends = {name: remarks.points[name] for name in ("head", "tail") if name in remarks.points}
    parts += [_geometry("LineString", "HeadTails", list(ends.values()))] if len(ends) == 2 else []
    for place, polygon in enumerate(remarks.shape.polygons() if remarks.shape else ()):
        rings = [np.vstack((ring, ring[:1])).astype(float).round(2).tolist() for ring in polygon]
        parts.append(_geometry("Polygon", str(place or ""), rings))
    geometry = {"type": "FeatureCollection", "features": parts} if parts else None
    optional = {"attributes": attributes, "notes": remarks.notes, "fishLength": remarks.length, "geometry": geometry}
    required = {"frame": frame, "bounds": box, "keyframe": True, "interpolate": interpolate}
    return required | ends | {key: value for key, value in optional.items() if value}


def _geometry(kind: str, key: str, places: Any) -> Json:
    return {"type": "Feature", "properties": {"key": key}, "geometry": {"type": kind, "coordinates": places}}
