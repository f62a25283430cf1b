"""The period that counts, schools, and lengths."""

import math
from dataclasses import replace

from fishannot.edits.steps import NO_FRAMES, Ids, checked_ids, named, required_state
from fishannot.errors import EditError
from fishannot.model import Detection, Origin, Point
from fishannot.model.survey import BY_SCALE, BY_STEREO, MEASURED_BY, RANGE_MM, RAY_MISS_MM, SCHOOL, Period, Stereo
from fishannot.model.tracks import with_value
from fishannot.store import Change, Clip

_MIN_SCALE_PX = 10


def set_period(clip: Clip, period: Period | None) -> Change:
    """Nothing outside it is counted. None counts the whole video."""
    if period and Period(*period).checked().outlasts(clip.video.length_s):
        raise EditError("The period goes on after the video ends. If a chapter is missing, join it first")
    with clip.history.step("Set the period" if period else "Clear the period") as change:
        clip.survey.replace(clip.survey.current._replace(period=period))
    return change


def set_school(clip: Clip, track_id: int, number: int) -> Change:
    """The track stands for this many fish, wherever it is."""
    if number < 1:
        raise EditError("A school has one fish or more")
    track = clip.track(checked_ids(clip, track_id)[0], NO_FRAMES)
    with clip.history.step(f"Count {track_id} as {number}") as change:
        clip.describe(track_id, track.labels, with_value(track.attributes, SCHOOL, number if number > 1 else None))
        clip.mark_edited(track_id)
    return change


def set_scale(clip: Clip, ends: tuple[Point, Point], length_mm: float) -> Change:
    """From two points that are a known distance apart. Lengths that came from the earlier scale follow it."""
    if not (pixels := math.dist(*ends)) >= _MIN_SCALE_PX or not 0 < length_mm < math.inf:
        raise EditError(f"A scale needs a distance above 0, between points at least {_MIN_SCALE_PX} pixels apart")
    with clip.history.step("Set the scale") as change:
        clip.survey.replace(clip.survey.current._replace(mm_per_pixel=length_mm / pixels))
        for track_id in clip.tracks_with_detail(MEASURED_BY, BY_SCALE):
            states = (x for x in clip.track(track_id).detections if x.details.attributes.get(MEASURED_BY) == BY_SCALE)
            clip.replace_detections(track_id, [_scaled(x, length_mm / pixels) for x in states if x.head_and_tail])
            clip.mark_changed(track_id)
    return change


def measure_by_scale(clip: Clip, tracks: Ids, frame: int) -> Change:
    """From head to tail on this frame. It is right only for a fish that is side-on, and as far away as the scale."""
    if (scale := clip.survey.current.mm_per_pixel) is None:
        raise EditError("This video has no scale yet. Set one from a known distance first")
    states = {track_id: required_state(clip, track_id, frame) for track_id in checked_ids(clip, tracks)}
    for track_id in (track_id for track_id, state in states.items() if not state.head_and_tail):
        raise EditError(f"Track {track_id} has no head and tail on this frame. Mark them first")
    with clip.history.step(f"Measure {named(list(states))}") as change:
        for track_id, state in states.items():
            clip.replace_detections(track_id, [_scaled(state, scale)])
            clip.mark_edited(track_id)
    return change


def remeasure_by_scale(clip: Clip, state: Detection) -> Detection:
    """Compute a scale's length from the scale itself, so that rounding does not build up over several moves."""
    scale = clip.survey.current.mm_per_pixel
    if scale and state.head_and_tail and state.details.attributes.get(MEASURED_BY) == BY_SCALE:
        return _scaled(state, scale)
    return state


def _scaled(state: Detection, mm_per_pixel: float) -> Detection:
    assert state.head_and_tail
    return _with_length(state, BY_SCALE, math.dist(*state.head_and_tail) * mm_per_pixel)


def _with_length(state: Detection, method: str, length_mm: float, *stereo: float) -> Detection:
    """It becomes a keyframe, so that no interpolation takes the measurement with it."""
    if not round(length_mm, 1) > 0:
        raise EditError("That would make a fish 0 mm long. Check its head and tail, and the scale")
    values = dict.fromkeys(("length", RANGE_MM, RAY_MISS_MM)) | dict(zip((RANGE_MM, RAY_MISS_MM), stereo, strict=False))
    for name, value in values.items():
        state = state.with_attribute(name, None if value is None else round(value, 1))
    state = state.with_attribute(MEASURED_BY, method)
    origin = Origin.HUMAN if state.origin is Origin.INTERPOLATED else state.origin
    return replace(state, origin=origin, details=replace(state.details, length=round(length_mm, 1)))


def set_stereo(clip: Clip, stereo: Stereo | None) -> Change:
    """Lengths that were measured before stay as they are."""
    with clip.history.step("Pair the cameras" if stereo else "Unpair the cameras") as change:
        clip.survey.replace(clip.survey.current._replace(stereo=stereo))
    return change


def keep_stereo_length(
    clip: Clip, track_id: int, frame: int, ends: tuple[Point, Point], measurement: tuple[float, float, float]
) -> Change:
    """`ends` are the head and tail in this video, and `measurement` comes from `survey.stereo.measure`."""
    state = _with_length(required_state(clip, track_id, frame).with_head_and_tail(ends), BY_STEREO, *measurement)
    with clip.history.step(f"Measure {track_id}") as change:
        clip.replace_detections(track_id, [state])
        clip.mark_edited(track_id)
    return change
