from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np

from fishannot.formats import read_annotations, write_annotations
from fishannot.model import Annotations, Box, Detection, Mask, Origin, Status, Track
from fishannot.model.painting import pixels_of
from fishannot.simulation import Scene, simulate
from fishannot.video import open_video
from fishannot.video.writing import recording

BITS = 12


def numbered_picture(index, size=(192, 96)):
    """Bright and dark stripes spell the index. The top-left corner is marked."""
    width, height = size
    picture = np.full((height, width, 3), 90, np.uint8)
    stripes = np.array([225 if index >> bit & 1 else 30 for bit in range(BITS)], np.uint8)
    picture[height // 2 :] = stripes.repeat(width // BITS)[None, :, None]
    picture[:16, :16] = 255
    return picture


def number_on(picture):
    height, width = picture.shape[:2]
    return sum(int(picture[height * 3 // 4, int((bit + 0.5) * width / BITS), 1] > 128) << bit for bit in range(BITS))


def write_numbered(
    path, count, fps=30, codec="libx264", pixels="yuv420p", ticks=None, turn=0, gop=25, x264="", first=0, **container
):
    """`ticks` are the frames' times in units of 1 / fps. B-frames make file order differ from the order shown."""
    options = {"g": str(gop), "bf": "0" if codec in ("flv", "mjpeg", "ffv1") else "2"}
    if codec == "libx264":
        options |= {"x264-params": f"b-adapt=0:scenecut=0:{x264}"}
    if codec == "libx265":
        options |= {"x265-params": "log-level=none", "preset": "ultrafast"}
    with av.open(str(path), "w", **container) as output:
        stream = output.add_stream(codec, Fraction(fps), options)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 192, 96, pixels
        if turn:
            stream.set_display_rotation(turn)
        for index in range(count):
            frame = av.VideoFrame.from_ndarray(numbered_picture(first + index), "bgr24")
            frame.pts, frame.time_base = ticks[index] if ticks else index, 1 / Fraction(fps)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def write_images(folder, names):
    folder.mkdir(parents=True)
    for index, name in enumerate(names):
        cv2.imencode(".png", numbered_picture(index))[1].tofile(folder / name)
    return folder


def swimmer(track_id, frames, y=10, confidence=0.9, status=Status.PROPOSED, step=6):
    """A model's track with masks, moving right along the line `y`."""
    cells = cv2.ellipse(np.zeros((13, 31), np.uint8), (15, 6), (15, 6), 0, 0, 360, 1, -1)
    states = []
    for frame in frames:
        mask = Mask.from_cells(cells, Box(5 + step * frame, y, 36 + step * frame, y + 13))
        states.append(Detection(frame, mask.extent, confidence, Origin.MOTION, mask.rotated_box(), mask))
    return Track(track_id, states, (("unspecified_fish", confidence),), confidence, status)


def stock(clip, *tracks):
    with clip.history.step("Stock"):
        for track in tracks:
            clip.add_track(track)


def lines_of(clip):
    """For each track, the top of its box on each frame."""
    return {track.id: {state.frame: round(state.box.top) for state in track.detections} for track in clip.tracks()}


def contents(clip):
    return (
        list(clip.tracks(deleted=True)),
        clip.summaries(deleted=True),
        clip.reviewed(),
        clip.grid.rate,
        clip.reviews.answers(),
        clip.regions.all(),
        clip.coverage.get_current(),
        clip.confirmations.list_all(),
    )


def recall_and_precision(truth, found):
    """Of boxes, at an overlap of a half."""

    def share(these, those):
        others = [state for track in those for state in track.detections]
        hits = [
            any(other.frame == state.frame and state.box.iou(other.box) >= 0.5 for other in others)
            for track in these
            for state in track.detections
        ]
        return np.mean(hits) if hits else 0.0

    return share(truth, found), share(found, truth)


def write_boxes(path, table, rate):
    """As a detector would: each box with an id of its own."""
    states = (state for frame in np.unique(table.frames).tolist() for state in table.detections_on(frame))
    write_annotations(path, Annotations([Track(k, [state]) for k, state in enumerate(states)], rate))
    return path


def tracks_of(table, status=Status.IMPORTED):
    states = [state for frame in np.unique(table.frames).tolist() for state in table.detections_on(frame)]
    states = [replace(state, origin=Origin.IMPORTED) for state in states] if status is Status.IMPORTED else states
    rows = {fish: np.flatnonzero(table.ids == fish) for fish in np.unique(table.ids).tolist()}
    return [Track(fish, [states[row] for row in rows[fish]], status=status) for fish in rows]


def f1_against(truth, path, cut=0.5):
    """Of the boxes in an annotation file, from 0 to 1, with a match at an IoU of 0.5."""
    wanted, found = (
        [state for track in annotations.tracks for state in track.detections if state.confidence >= cut]
        for annotations in (truth, read_annotations(path))
    )
    hits = sum(any(a.frame == b.frame and a.box.iou(b.box) >= 0.5 for b in found) for a in wanted)
    return 2 * hits / (len(wanted) + len(found))


def write_stills(folder, count, **scene):
    """Photographs of unrelated places, each with its fish. Returns their true boxes."""
    folder.mkdir(parents=True)
    tracks = []
    for index in range(count):
        clip = folder.parent / "still.mp4"
        truth = simulate(clip, Scene(0.04, (320, 180), fish=2, weed=0, seed=100 + index, **scene))
        picture = open_video(clip).read(0)
        grain = cv2.resize(np.random.default_rng(index).normal(0, 9, (18, 32)), (320, 180))
        cv2.imwrite(str(folder / f"{index}.png"), np.clip(picture + grain[..., None], 0, 255).astype(np.uint8))
        tracks += [Track(0, [replace(track.detections[0], frame=index)]) for track in truth.tracks]
    clip.unlink()
    return Annotations(tracks, 5)


def overlap_of(a, b):
    """The IoU of two shapes, pixel by pixel."""
    window = Box(0, 0, *np.ceil(np.maximum(a.extent[2:], b.extent[2:])).tolist())
    a, b = (pixels_of(shape.polygons(), window) for shape in (a, b))
    return (a & b).sum() / (a | b).sum()


SURVEY = {"north-1": "cod", "north-2": "ling", "south-1": "cod", "south-2": "ling", "west-1": "cod", "west-2": "pout"}


def write_survey(folder, names=tuple(SURVEY)):
    """Numbered clips at 30 fps, each with one fish on frames 0 to 5 at 10 Hz, and frames 0 to 7 reviewed."""
    for place, name in enumerate(names):
        (path := folder / f"{name}.mp4").parent.mkdir(parents=True, exist_ok=True)
        write_numbered(path, 24 + place)
        track = swimmer(1, range(6), status=Status.EDITED)
        labels = ((SURVEY.get(path.stem, "cod"), 1.0),)
        write_annotations(path.with_suffix(".csv"), Annotations([replace(track, labels=labels)], 10, [range(8)]))
    return folder


def write_chapters(folder, names=("GH010123", "GH020123"), frames=60):
    """Clips at 30 fps whose pictures spell their place in the whole recording."""
    folder.mkdir(parents=True, exist_ok=True)
    return [write_numbered(folder / f"{name}.MP4", frames, first=place * frames) for place, name in enumerate(names)]


def named(track, species, **attributes):
    return replace(track, labels=((species, 1.0),), attributes=attributes)


RIG = {
    "mtx_L": [[900, 0, 322], [0, 905, 178], [0, 0, 1]],
    "dist_L": [-0.2, 0.1, 0.001, 0, 0],
    "mtx_R": [[910, 0, 317], [0, 912, 183], [0, 0, 1]],
    "dist_R": [-0.15, 0.05, 0, 0.001, 0],
    "R": cv2.Rodrigues(np.array([0.01, 0.06, 0.005]))[0].tolist(),
    "T": [-300, 2, 10],
}


def seen_by(rig, points):
    """Where points in the left camera's millimetres lie in each picture."""
    views = (np.zeros(3), np.zeros(3), *rig[:2]), (cv2.Rodrigues(rig.turn)[0], rig.shift, *rig[2:4])
    return [cv2.projectPoints(np.array(points, float), *view)[0][:, 0] for view in views]


def stereo_pictures(rig, ends):
    """A patterned fish between these two points, before another background in each camera."""
    random, pictures = np.random.default_rng(0), []
    skin = cv2.resize(random.integers(0, 255, (6, 20, 3), np.uint8), (200, 60), interpolation=cv2.INTER_CUBIC)
    corners = [np.add(end, (0, side, 0)) for end, side in zip([*ends, *ends[::-1]], (-45, -45, 45, 45), strict=True)]
    for outline in seen_by(rig, corners):
        water = cv2.resize(random.integers(80, 120, (9, 16, 3), np.uint8), (640, 360))
        warp = cv2.getPerspectiveTransform(np.float32([(0, 0), (199, 0), (199, 59), (0, 59)]), np.float32(outline))
        pictures.append(cv2.warpPerspective(skin, warp, (640, 360), water, borderMode=cv2.BORDER_TRANSPARENT))
    return pictures


HANG_TIMEOUT_MS = 300_000
"""Only a fault reaches it. Workers run at low priority, and take many times longer on a busy machine."""
SPECIES_NETWORK = "timm/vit_small_patch14_dinov2.lvd142m"


def give_looks(clip, kinds):
    """Stored vectors, as if a network had found this many kinds of fish in turn."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(kinds, 384))
    looks = ((x[:4], (centres[x.id % kinds] + 0.3 * random.normal(size=384)) / 20) for x in clip.summaries())
    clip.looks.save("dinov2", looks)


def write_patterned(path, kinds, label=None):
    """A video of barred and spotted fish, with their tracks beside it. `label` takes the place of every name."""
    path.parent.mkdir(exist_ok=True)
    tracks = [
        Track(k, tuple(Detection(f, Box(20 + 9 * f, 6 + 50 * k, 100 + 9 * f, 46 + 50 * k)) for f in range(8)))
        for k in range(len(kinds))
    ]
    with recording(path, 10, (240, 320)) as add:
        for frame in range(8):
            picture = np.full((320, 240, 3), (130, 100, 40), np.uint8)
            for track, kind in zip(tracks, kinds, strict=True):
                x, y = map(int, track.detections[frame].box.centre)
                cv2.ellipse(picture, (x, y), (38, 17), 0, 0, 360, (60, 210, 230) if kind == "barred" else (70,) * 3, -1)
                for along in (x - 20, x, x + 20):
                    if kind == "barred":
                        cv2.line(picture, (along, y - 13), (along, y + 13), (0, 0, 0), 4)
                    else:
                        cv2.circle(picture, (along, y), 4, (255, 255, 255), -1)
            add(picture)
    tracks = [named(replace(x, status=Status.IMPORTED), label or kind) for x, kind in zip(tracks, kinds, strict=True)]
    write_annotations(path.with_suffix(".csv"), Annotations(tracks, 10))
    return tracks
