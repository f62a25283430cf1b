"""The View, Go and Help menus."""

from collections.abc import Callable
from dataclasses import replace

from fishannot.video.display import Look
from fishannot_app import theme
from fishannot_app.actions.base import Action, W, always, has_track, in_review, sees_video, selected
from fishannot_app.dialogs.jump import JumpDialog
from fishannot_app.player import SPEEDS


def _overlay(name: str, key: str, title: str = "") -> Action:
    def shown(w: W) -> bool:
        return name in w.session.overlays

    def toggle(w: W) -> None:
        w.session.set_overlay(name, not shown(w))

    return Action(f"by_{name}" if title else name, title or name.capitalize(), toggle, key, checked=shown)


def _look(name: str, title: str, key: str) -> Action:
    def is_on(w: W) -> bool:
        return getattr(w.player.look, name)

    def toggle(w: W) -> None:
        w.player.set_look(replace(w.player.look, **{name: not is_on(w)}))

    return Action(f"look_{name}", title, toggle, key, checked=is_on)


def _side(place: int, title: str, key: str) -> Action:
    def shown(w: W) -> bool:
        return not w.sides[place].isHidden()

    return Action(f"side_{place}", title, lambda w: w.sides[place].setVisible(not shown(w)), key, checked=shown)


def _change_speed(w: W, step: int) -> None:
    w.player.set_speed(SPEEDS[min(max(SPEEDS.index(w.player.speed) + step, 0), len(SPEEDS) - 1)])


def _neighbour(w: W, step: int) -> None:
    if w.session.counting:
        w.counter.go_on()
    else:
        w.reviewer.step(step) if in_review(w) else w.tracks.table.select_neighbour(step)


def _go_to_end(w: W, last: bool) -> None:
    track = w.session.shown[selected(w)] if has_track(w) else None
    frames = range(track.start, track.stop) if track else range(len(w.session.grid))
    w.player.go_to(frames[-1 if last else 0])


def _next_fish(w: W, way: int) -> None:
    """To where a fish next appears. In the gallery it turns the page."""
    if w.in_gallery:
        w.gallery.turn(way)
    elif track := w.session.shown.next_to_appear(w.player.frame, way):
        w.session.select(track.id)
        w.player.go_to(track.start)
    else:
        w.session.noticed.emit(f"No fish appears {'after' if way > 0 else 'before'} this frame.", False)


def _moving(name: str, title: str, run: Callable[[W], object], keys: str, icon: str = "") -> Action:
    return Action(name, title, run, keys, icon, sees_video)


VIEW = [
    [
        Action(
            "gallery",
            "Gallery",
            lambda w: w.show_gallery(not w.in_gallery),
            "Ctrl+G",
            "gallery",
            checked=lambda w: w.in_gallery,
        )
    ],
    [
        _overlay("masks", "Ctrl+1"),
        _overlay("boxes", "Ctrl+2"),
        _overlay("ids", "Ctrl+3"),
        _overlay("trails", "Ctrl+4"),
        _overlay("species", "Ctrl+5", "Colour by species"),
    ],
    [
        Action("fit", "Fit the picture", lambda w: w.canvas.reset_view(), "R"),
        Action(
            "keep_in_view",
            "Keep the selected fish in view",
            lambda w: w.canvas.keep_in_view(not w.canvas.keeps_in_view),
            "Z",
            checked=lambda w: w.canvas.keeps_in_view,
        ),
    ],
    [
        _look("colour", "Underwater colour", "U"),
        _look("motion", "Motion view", "O"),
        Action("plain", "Show the picture as it is", lambda w: w.player.set_look(Look())),
    ],
    [
        _side(0, "Species and tracks", "F9"),
        _side(1, "Videos and details", "F10"),
        Action(
            "light",
            "Light theme",
            lambda w: w.set_light(theme.colours is theme.DARK),
            enabled=always,
            checked=lambda w: theme.colours is theme.LIGHT,
        ),
    ],
]

GO = [
    [
        _moving("play", "Play or pause", lambda w: w.player.toggle(), "Space", "play"),
        _moving("reverse", "Play in reverse", lambda w: w.player.toggle(-1), "Shift+Space", "reverse"),
        _moving("slower", "Slower", lambda w: _change_speed(w, -1), "-"),
        _moving("faster", "Faster", lambda w: _change_speed(w, 1), "+ ="),
    ],
    [
        _moving("previous", "Previous frame", lambda w: w.player.step(-1), "Left D", "previous"),
        _moving("next", "Next frame", lambda w: w.player.step(1), "Right F", "next"),
        _moving("previous_picture", "Previous video frame", lambda w: w.player.step_video_frames(-1), "Shift+Left"),
        _moving("next_picture", "Next video frame", lambda w: w.player.step_video_frames(1), "Shift+Right"),
        _moving("jump", "Jump to a time…", lambda w: JumpDialog(w, w.session, w.player).present(), "J"),
    ],
    [
        Action("previous_fish", "Previous fish to appear, or page", lambda w: _next_fish(w, -1), "PgUp"),
        Action("next_fish", "Next fish to appear, or page", lambda w: _next_fish(w, 1), "PgDown"),
        _moving("previous_track", "Previous track", lambda w: _neighbour(w, -1), "Up"),
        _moving("next_track", "Next track", lambda w: _neighbour(w, 1), "Down"),
        _moving("first", "Start of the track or video", lambda w: _go_to_end(w, last=False), "Home"),
        _moving("last", "End of the track or video", lambda w: _go_to_end(w, last=True), "End"),
    ],
]

HELP = [[Action("palette", "All actions and keys…", lambda w: w.show_palette(), "Ctrl+K F1", "search", always)]]
