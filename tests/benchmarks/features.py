"""Each other feature at a usual size and at ten times that, through the library, the command line and the window."""

import os
import shutil
import time
from functools import cache

import av
import cv2
import numpy as np

import fishannot
from fishannot import edits
from fishannot.model import Annotations, Detection, Origin, Track
from fishannot.simulation import School, simulate_school
from fishannot.video import find_videos, open_video
from tests.benchmarks.editor import Bench
from tests.benchmarks.timing import command_s_and_mb, decode, repeat, seconds_for
from tests.helpers import write_numbered

bench = cache(Bench)


def command(*arguments):
    return command_s_and_mb(*arguments)[0]


def opened(path):
    """Seconds until the window has drawn its first frame."""
    window, before = bench().window, bench().session.clip
    window.catalogue.paths = []
    shown = lambda: window.session.clip is not before and not window.player.loading and not window.catalogue.opening  # noqa: E731
    return bench().timed(lambda: window.files.open_paths([path]), shown) / 1000


def triggered(name, worker):
    seconds = bench().timed(bench().window.commands[name].trigger, lambda: not worker.busy) / 1000
    assert not bench().window.notice.property("problem"), bench().window.notice.text()
    return seconds


def copies(source, folder, count):
    """Each has a few bytes of its own at the end, or they would be one video."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.mp4").write_bytes(source.read_bytes() + b"\0\0\0\x10free%8d" % number)
    return folder


def annotated(video):
    out = video.with_name("out")
    times = {"library": seconds_for(fishannot.annotate, video, out / "b.csv")}
    times["command"] = command("annotate", video, "--out", out)
    opened(video)
    return times | {"window": triggered("annotate", bench().window.runner)}


def with_tracks(options, folder, seconds, keep=lambda tracks: tracks):
    """A project of the crowded footage as Auto-annotate leaves it."""
    repeat(options.footage["crowded"], video := folder / "a.mp4", seconds)
    found = fishannot.read_annotations(fishannot.annotate(video, folder / "found.csv").path)
    with fishannot.Project(path := folder / "a.fishannot", create=True) as project:
        edits.import_annotations(project.clip(open_video(video)), Annotations(keep(found.tracks), found.rate))
    return video, path, shutil.copy(path, folder / "copy.fishannot")


def folder_of_videos(options, folder, scale):
    videos = copies(write_numbered(folder / "a.mp4", 30), folder / "videos", 500 * scale)
    listing = seconds_for(lambda: open_video(find_videos(videos)[0]))
    return f"{500 * scale} videos, until the first is open", {"library": listing, "window": opened(videos)}


def short_videos(options, folder, scale):
    repeat(options.footage["sparse"], folder / "a.mp4", 0)
    videos = copies(folder / "a.mp4", folder / "videos", 4 * scale)
    times = {"library": seconds_for(fishannot.annotate_all, videos, folder / "one")}
    times["command"] = command("annotate", videos, "--out", folder / "two")
    opened(videos)
    return f"{4 * scale} short videos", times | {"window": triggered("annotate_all", bench().window.runner)}


def indexing(options, folder, scale):
    source = options.footage["crowded"]
    repeat(source, video := folder / "a.mp4", 0.4e9 * scale / source.stat().st_size * open_video(source).length_s)
    (folder / "none.csv").write_text("# metadata,fps: 5\n")
    os.sync()
    with video.open("rb") as file:
        times = {"reading it": seconds_for(lambda: sum(map(len, iter(lambda: file.read(1 << 20), b""))))}
    times["library"] = seconds_for(open_video, video)
    times["command"] = command("convert", folder / "none.csv", folder / "none.json", "--video", video)
    return f"{video.stat().st_size / 1e9:.1f} GB", times | {"window": opened(video)}


def hevc_4k(options, folder, scale):
    with av.open(str(options.footage["crowded"])) as reader, av.open(str(folder / "short.mp4"), "w") as writer:
        stream = writer.add_stream("libx265", 30, {"preset": "ultrafast", "x265-params": "log-level=none:keyint=30"})
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.bit_rate = 3840, 2160, 45_000_000
        for number, frame in zip(range(60), reader.decode(video=0), strict=False):
            large = av.VideoFrame.from_ndarray(cv2.resize(frame.to_ndarray(format="bgr24"), (3840, 2160)), "bgr24")
            large.pts = number
            writer.mux(stream.encode(large))
        writer.mux(stream.encode())
    length_s = repeat(folder / "short.mp4", video := folder / "a.mp4", 5.9 * scale)
    return f"{length_s:.0f} s", {"decoding": seconds_for(decode, video)} | annotated(video)


def hundred_fish(options, folder, scale):
    simulate_school(folder / "short.mp4", School(frames=60, fish=150, length=0.075, depth=1.6, size=(960, 540), seed=7))
    repeat(folder / "short.mp4", video := folder / "a.mp4", 11.9 * scale)
    times = annotated(video)
    boxes = sum(len(track.detections) for track in fishannot.read_annotations(folder / "out" / "a.csv").tracks)
    return f"{60 * scale} frames, 150 fish in view, {boxes / 60 / scale:.0f} shown", times


def review_queue(options, folder, scale):
    video, path, copy = with_tracks(options, folder, 17 * scale)
    with fishannot.Project(path) as project:
        times = {"library": seconds_for(fishannot.review_queue, project.clip(open_video(video)))}
    opened(copy)
    times["window"] = triggered("search", bench().window.reviewer)
    return f"{len(bench().session.shown)} tracks", times


def gallery(options, folder, scale):
    opened(with_tracks(options, folder, 17 * scale)[1])
    pages = bench().window.gallery
    whole = lambda: pages.on_page and all(map(pages.portraits.of, pages.on_page))  # noqa: E731
    times = {"window": bench().timed(bench().window.commands["gallery"].trigger, whole) / 1000}
    times["its next page"] = bench().timed(lambda: pages.turn(1), whole) / 1000
    size = f"{len(pages.ids)} tracks, {len(pages.on_page)} on a page"
    bench().window.commands["gallery"].trigger()
    return size, times


def boxes_to_masks(options, folder, scale):
    def bare(tracks):
        states = (
            [Detection(x.frame, x.box, 1, Origin.IMPORTED) for x in y.detections if x.frame < 8 * scale] for y in tracks
        )
        return [Track(place, each) for place, each in enumerate(filter(None, states))]

    video, path, copy = with_tracks(options, folder, 0, bare)
    with fishannot.Project(path) as project:
        start, count = time.perf_counter(), fishannot.boxes_to_masks(project.clip(open_video(video)))
        times = {"library": time.perf_counter() - start}
    opened(copy)
    return f"{count} boxes", times | {"window": triggered("outline_video", bench().window.runner)}


def training_step(options, folder, scale):
    from fishannot.detection.model_registry import find_model
    from fishannot.detection.networks import load_network
    from fishannot.jobs.footage import footage_in
    from fishannot.training.detector.trainer import Trainer
    from fishannot.training.gathering import labelled_examples
    from fishannot.training.lessons import Start
    from fishannot.training.schedule import Schedule

    truth = simulate_school(video := folder / "a.mp4", School(frames=20 * scale, size=(960, 540), seed=7)).table
    states = (
        Detection(int(frame), fishannot.model.Box(*box.tolist()))
        for frame, box in zip(truth.frames, truth.boxes, strict=True)
    )
    fishannot.write_annotations(folder / "a.csv", Annotations([Track(k, [x]) for k, x in enumerate(states)], 5))
    network = load_network(find_model("starter"))
    pixel_count = network.config.pixel_count
    plan = Start(pixel_count, 60, None, fine_tuning=True).create_plan()
    start = time.perf_counter()
    groups = labelled_examples(footage_in([video], False, print), pixel_count, np.inf)
    plan.examples = [example for group in groups for example in group]
    times = {"reading the frames": time.perf_counter() - start}
    trainer = Trainer(network, plan, seed=0, cutout_run=None)
    reports = [(time.perf_counter(), trainer.stepper.step_count) for _ in trainer.train(Schedule(step_limit=40))]
    durations, step_counts = np.diff(reports, axis=0).T
    return f"{len(plan.examples)} labelled frames", times | {"library": float(np.median(durations / step_counts))}


def release(options, folder, scale):
    repeat(options.footage["crowded"], video := folder / "a.mp4", 0)
    videos, found = copies(video, folder / "videos", 10 * scale), fishannot.annotate(video, folder / "a.csv")
    for each in list(videos.iterdir()):
        shutil.copy(found.path, each.with_suffix(".csv"))
    times = {"library": seconds_for(fishannot.release, videos, folder / "one")}
    times["command"] = command("release", videos, "--out", folder / "two")
    opened(videos)
    window = bench().window
    ready = lambda: window.releasing.releaser.draft and not window.releasing.releaser.busy  # noqa: E731
    reading_ms, releaser = bench().timed(window.show_release, ready), window.releasing.releaser
    done = lambda: (folder / "three").exists() and not releaser.writer.busy  # noqa: E731
    times["window"] = (reading_ms + bench().timed(lambda: releaser.write(folder / "three"), done)) / 1000
    window.releasing.close()
    return f"{10 * scale} videos, {10 * scale * found.boxes:,} boxes", times


FEATURES = (
    *(folder_of_videos, short_videos, indexing, hevc_4k, hundred_fish),
    *(review_queue, gallery, boxes_to_masks, training_step, release),
)


def features(options, folder):
    for feature in (each for each in FEATURES if not options.only or each.__name__ in options.only):
        for scale in (1, 10):
            (own := folder / f"{feature.__name__}-{scale}").mkdir()
            os.environ["FISHANNOT_HOME"] = str(own / "home")
            size, times = feature(options, own, scale)
            yield f"{feature.__name__}, {size}: {', '.join(f'{name} {took:.2f} s' for name, took in times.items())}"
    if bench.cache_info().currsize:
        bench().window.close()
