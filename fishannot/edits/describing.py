"""Saying what a fish is: species, attributes and notes."""

import math
from collections.abc import Mapping
from dataclasses import replace

from fishannot.edits.steps import NO_FRAMES, Ids, checked_ids, named, required_state
from fishannot.errors import EditError
from fishannot.model import UNSPECIFIED_FISH, Labels
from fishannot.model.taxa import get_taxon_key, is_counted, taxa_of
from fishannot.model.tracks import ACCEPTED, NAMED, SUGGESTED, best_label, with_value
from fishannot.model.vocabulary import Value, attribute_name
from fishannot.store import Change, Clip

NOTE = "note"
"""The attribute that holds a note on a whole track. A detection's notes have a place of their own."""


def species_name(text: str) -> str:
    return " ".join(text.split()) or UNSPECIFIED_FISH


def set_species(clip: Clip, track_id: Ids, species: str) -> Change:
    ids = checked_ids(clip, track_id)
    with clip.history.step(f"Set the species of {named(ids)}") as change:
        for each in ids:
            attributes = clip.track(each, NO_FRAMES).attributes
            refused = SUGGESTED in attributes and species_name(species) == UNSPECIFIED_FISH
            attributes = with_value(attributes, SUGGESTED, False if refused else None)
            attributes = with_value(attributes, NAMED, species_name(species) != UNSPECIFIED_FISH or None)
            clip.describe(each, ((species_name(species), 1.0),), attributes)
            clip.clear_detection_labels(each)
            clip.mark_edited(each)
    return change


def suggest_species(clip: Clip, labels: Mapping[int, Labels]) -> Change | None:
    """Give a model's labels to tracks that have no species, or only a model's. Proposed tracks stay proposed."""
    tracks = (clip.track(track.id, NO_FRAMES) for track in clip.summaries(labels))
    free = [x for x in tracks if x.attributes.get(SUGGESTED, best_label(x.labels) == UNSPECIFIED_FISH)]
    if not (changing := [track for track in free if track.labels != labels[track.id]]):
        return None
    with clip.history.step(f"Suggest the species of {named([track.id for track in changing])}") as change:
        for track in changing:
            clip.describe(track.id, labels[track.id], track.attributes | {SUGGESTED: True})
    return change


def accept_tracks(clip: Clip, tracks: Ids) -> Change | None:
    """Record that the tracks' boxes and links are right as they are. No cut hides them and no run replaces them."""
    ids = [x for x in checked_ids(clip, tracks) if clip.track(x, NO_FRAMES).attributes.get(ACCEPTED) is not True]
    if not ids:
        return None
    with clip.history.step(f"Accept {named(ids)}") as change:
        for track_id in ids:
            clip.set_flag(track_id, ACCEPTED, True)
            clip.mark_edited(track_id)
    return change


def rename_species(clip: Clip, old: str, new: str) -> Change | None:
    """In every label that spells it. Scores stay, and proposed tracks stay proposed. None if no track has the label."""
    new = species_name(new)
    taxa = taxa_of(clip.vocabulary.current)
    track_labels = filter(is_counted, clip.index().species_counts)
    old_names = {old, *(x for x in track_labels if get_taxon_key(x, taxa) == get_taxon_key(old, taxa))} - {new}

    def renamed(labels: Labels) -> Labels:
        scores: dict[str, float] = {}
        for name, score in labels:
            scores.setdefault(new if name in old_names else name, score)
        return tuple(scores.items())

    labeled_tracks = [clip.tracks_labelled(name) for name in old_names]
    on_tracks = {track_id for ids, _ in labeled_tracks for track_id in ids}
    on_detections = {track_id for _, ids in labeled_tracks for track_id in ids}
    if old == new or not (on_tracks or on_detections):
        return None
    with clip.history.step(f"Rename {old} to {new}") as change:
        for name in old_names:
            clip.confirmations.rename_species(name, new)
        for track_id in on_tracks | on_detections:
            track = clip.track(track_id, range(len(clip.grid) * (track_id in on_detections)))
            clip.describe(track_id, renamed(track.labels or ((UNSPECIFIED_FISH, 1.0),)), track.attributes)
            states = (state for state in track.detections if old_names & dict(state.details.labels).keys())
            clip.replace_detections(
                track_id, [replace(x, details=replace(x.details, labels=renamed(x.details.labels))) for x in states]
            )
    return change


def set_attribute(clip: Clip, tracks: Ids, name: str, value: Value, frames: range | None = None) -> Change:
    """On the tracks, or on their detections on these frames. None or an empty text removes it."""
    ids, key = checked_ids(clip, tracks), attribute_name(name)
    value = (value.strip() or None) if isinstance(value, str) else value
    if isinstance(value, float) and not math.isfinite(value):
        raise EditError(f"{name} must be a number")
    found = [clip.track(track_id, frames or NO_FRAMES) for track_id in ids]
    if frames is not None and not (found := [track for track in found if track.detections]):
        raise EditError(f"There are no boxes there to set {name} on")
    with clip.history.step(f"Set {name} of {named([track.id for track in found])}") as change:
        for track in found:
            if frames is None:
                clip.describe(track.id, track.labels, with_value(with_value(track.attributes, name, None), key, value))
            states = [state.with_attribute(name, None).with_attribute(key, value) for state in track.detections]
            clip.replace_detections(track.id, states)
            clip.mark_edited(track.id)
    return change


def set_note(clip: Clip, track_id: int, frame: int, text: str) -> Change:
    """Each line is one note on that detection."""
    state = required_state(clip, track_id, frame)
    notes = tuple(filter(None, map(str.strip, text.splitlines())))
    with clip.history.step(f"Write a note on {track_id}") as change:
        clip.replace_detections(track_id, [replace(state, details=replace(state.details, notes=notes))])
        clip.mark_edited(track_id)
    return change
