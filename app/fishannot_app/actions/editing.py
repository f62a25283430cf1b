"""The Edit and Track menus."""

from collections.abc import Callable

from fishannot import edits
from fishannot.store import Change, Clip
from fishannot_app.actions.base import (
    Action,
    W,
    always,
    has_track,
    in_review,
    marked_here,
    sees_track,
    sees_video,
    selected,
    selection,
)
from fishannot_app.dialogs.attributes import AttributesDialog


def _undo(w: W) -> None:
    """While something is half-drawn, it takes back the last click."""
    w.canvas.cancel_gesture()
    w.canvas.in_hand.take_back() if w.canvas.in_hand.pending else w.session.edit(lambda clip: clip.history.undo())


def _redo(w: W) -> None:
    w.canvas.cancel_gesture()
    w.session.edit(lambda clip: clip.history.redo())


def _can_undo(w: W) -> bool:
    return w.canvas.in_hand.pending or bool(w.session.clip and w.session.clip.history.next_undo())


def _can_redo(w: W) -> bool:
    return bool(w.session.clip and w.session.clip.history.next_redo())


def _escape(w: W) -> None:
    """Each press undoes one layer of being in the middle of something."""
    session, canvas = w.session, w.canvas
    if w.tracks.cancel_typing() or w.details.cancel_typing() or canvas.cancel_gesture() or w.timeline.cancel_drag():
        return
    if w.gallery.species.hasFocus():
        w.gallery.species.clearFocus()
        w.gallery.species.setEditText("")
    elif in_review(w):
        w.reviewer.show(None)
    elif canvas.in_hand.pending:
        canvas.in_hand.cancel()
    elif session.pointers:
        session.point_at([])
    elif session.merging:
        session.set_merging(False)
    elif canvas.tool != "select":
        canvas.set_tool("select")
    elif session.marked:
        session.mark(None)
    elif session.selection:
        session.select(None)
    else:
        w.notice.hide()


def _mark(w: W, start: bool) -> None:
    """The other end stays if it can, and is otherwise the video's."""
    frame, old, count = w.player.frame, w.session.marked, len(w.session.grid)
    if start:
        w.session.mark(range(frame, old.stop if old and old.stop > frame else count))
    else:
        w.session.mark(range(old.start if old and old.start <= frame else 0, frame + 1))


def _edit_species(w: W) -> None:
    if w.in_gallery:
        w.gallery.species.begin_typing()
    else:
        w.bring_up(w.tracks)
        w.tracks.species.begin_typing()


def _accept(w: W) -> None:
    w.gallery.accept_chosen() if w.in_gallery else w.session.edit(edits.accept_tracks, selection(w))


def _split(w: W) -> None:
    if change := w.session.edit(edits.split_track, selected(w), w.player.frame):
        w.session.select_new(change)


def _begin_merge(w: W) -> None:
    w.canvas.set_tool("select")
    w.session.set_merging(not w.session.merging)


def _merge(w: W) -> None:
    if change := w.session.edit(edits.merge_tracks, selection(w)):
        w.session.merging = False
        w.session.select_all(change.tracks)


def _swap(w: W) -> None:
    pair = selection(w) if len(w.session.selection) > 1 else [fish.track_id for fish in w.canvas.surface.fish()]
    if len(pair) == 2:
        w.session.edit(edits.swap_tails, pair[0], pair[1], w.player.frame)
    else:
        w.session.refused.emit("Select the two fish to swap: click one, and Ctrl+click the other.")


def _erase(w: W) -> None:
    tool = w.canvas.in_hand
    tool.take_back() if tool.pending else tool.erase(w.canvas.pointer)


def _delete_box(w: W) -> None:
    w.session.edit(edits.delete_range, selection(w), range(w.player.frame, w.player.frame + 1))


def _interpolate(w: W) -> None:
    if frames := marked_here(w):
        w.session.edit(edits.interpolate, selected(w), frames)
    else:
        w.session.edit(edits.toggle_interpolation, selected(w), w.player.frame)


def _trim(edit: Callable[[Clip, list[int], int], Change]) -> Callable[[W], object]:
    return lambda w: w.session.edit(edit, selection(w), w.player.frame)


EDIT = [
    [
        Action("undo", "Undo", _undo, "Ctrl+Z", "undo", _can_undo),
        Action("redo", "Redo", _redo, "Ctrl+Shift+Z Ctrl+Y", "redo", _can_redo),
    ],
    [
        Action(
            "select_all",
            "Select all tracks",
            lambda w: w.session.select_all(w.gallery.on_page if w.in_gallery else w.session.shown),
            "Ctrl+A",
        ),
        Action(
            "erase",
            "Remove this corner, head and tail, or region",
            _erase,
            "Del Backspace",
            enabled=lambda w: not w.canvas.in_hand.links,
        ),
        Action("escape", "Cancel or deselect", _escape, "Esc", enabled=always),
    ],
    [
        Action("mark_start", "Mark a range from here", lambda w: _mark(w, start=True), ",", enabled=sees_video),
        Action("mark_end", "Mark a range to here", lambda w: _mark(w, start=False), ".", enabled=sees_video),
    ],
    [
        Action("add_species", "Add a species…", lambda w: w.edit_species("")),
        Action("attributes", "Attributes…", lambda w: AttributesDialog(w, w.session).present()),
    ],
]

TRACK = [
    [
        Action("species", "Set species", _edit_species, "Shift+Return", enabled=lambda w: has_track(w) or w.in_gallery),
        Action("keep", "Accept as it is", _accept, "A", "accept", lambda w: has_track(w) or w.in_gallery),
    ],
    [
        Action("split", "Split track here", _split, "X", "split", sees_track),
        Action("swap", "Swap two fish from here", _swap, "Ctrl+T", enabled=sees_video),
        Action("begin_merge", "Choose tracks to merge", _begin_merge, "M", checked=lambda w: w.session.merging),
        Action("merge", "Merge the selected tracks", _merge, "Shift+M", enabled=lambda w: len(w.session.selection) > 1),
    ],
    [
        Action(
            "keyframe",
            "Add or remove a keyframe",
            lambda w: w.session.edit(edits.toggle_keyframe, selected(w), w.player.frame),
            "K",
            enabled=sees_track,
        ),
        Action("interpolate", "Interpolate here, or leave a gap", _interpolate, "I", enabled=sees_track),
    ],
    [
        Action(
            "find_heads",
            "Find head and tail",
            lambda w: w.session.edit(edits.find_heads, selection(w)),
            "H",
            enabled=has_track,
        ),
        Action(
            "flip_heads",
            "Flip head and tail",
            lambda w: w.session.edit(edits.flip_heads, selection(w), marked_here(w)),
            "Shift+H",
            enabled=has_track,
        ),
    ],
    [
        Action("trim_start", "Trim: start here", _trim(edits.trim_start), "Shift+Home", enabled=sees_track),
        Action("trim_end", "Trim: end here", _trim(edits.trim_end), "Shift+End", enabled=sees_track),
        Action("delete_box", "Delete box on this frame", _delete_box, "Shift+Del", enabled=sees_track),
        Action(
            "delete_range",
            "Delete boxes in the marked range",
            lambda w: w.session.edit(edits.delete_range, selection(w), w.session.marked or range(0)),
            "Ctrl+Del",
            enabled=lambda w: sees_track(w) and bool(w.session.marked),
        ),
        Action(
            "delete",
            "Delete track",
            lambda w: w.session.edit(edits.delete_track, selection(w)),
            "Del Backspace",
            "delete",
            lambda w: has_track(w) and w.canvas.in_hand.links,
        ),
    ],
]
