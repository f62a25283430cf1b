"""Confirming the number of fish of one species on one frame."""

from collections.abc import Iterable

from fishannot import defaults
from fishannot.edits.steps import NO_FRAMES, check_frame
from fishannot.model import Track
from fishannot.model.survey import CountConfirmation
from fishannot.model.taxa import count_fish, get_taxon_key, select_taxon, taxa_of
from fishannot.model.tracks import NAMED, SUGGESTED, best_label, is_species, with_value
from fishannot.store import Change, Clip


def confirm_count(clip: Clip, species: str, frame: int, cut: float = defaults.CONFIDENCE_CUT) -> Change | None:
    """Record that the count of `species` on `frame`, at the confidence threshold `cut`, is right.

    The counted tracks become the user's, with their names, so that no later run or threshold changes the count. It says
    nothing about other species or about box geometry, so the frame is not marked as reviewed. Returns None for a count
    of 0.
    """
    check_frame(clip, frame)
    if not (tracks := _find_counted_tracks(clip, species, frame, cut)):
        return None
    taxa = taxa_of(clip.vocabulary.current)
    taxon_key = get_taxon_key(species, taxa)
    same_frame = (earlier for earlier in clip.confirmations.list_all() if earlier.frame == frame)
    superseded = [earlier for earlier in same_frame if get_taxon_key(earlier.species, taxa) == taxon_key]
    with clip.history.step(f"Confirm the count of {species}") as change:
        for track in tracks:
            if is_species(label := best_label(track.labels)):
                labels = ((label, 1.0),) if track.attributes.get(SUGGESTED) else track.labels
                clip.describe(track.id, labels, with_value(track.attributes, SUGGESTED, None) | {NAMED: True})
            clip.mark_edited(track.id)
        clip.confirmations.remove(superseded)
        clip.confirmations.add([CountConfirmation(species, count_fish(tracks), frame)])
    return change


def list_valid_confirmations(clip: Clip, cuts: Iterable[float]) -> list[CountConfirmation]:
    """Return the confirmations whose frame still has the confirmed count at one of the thresholds `cuts`."""
    thresholds = set(cuts)
    return [
        CountConfirmation(species, count, frame)
        for species, count, frame in clip.confirmations.list_all()
        if any(count_fish(_find_counted_tracks(clip, species, frame, cut)) == count for cut in thresholds)
    ]


def _find_counted_tracks(clip: Clip, species: str, frame: int, cut: float) -> list[Track]:
    """Return the tracks, without detections, that count as `species` on `frame`."""
    summaries = clip.summaries(clip.centres_on(frame))
    tracks = (clip.track(summary.id, NO_FRAMES) for summary in summaries if summary.is_counted_at(cut))
    return select_taxon(tracks, species, taxa_of(clip.vocabulary.current))
