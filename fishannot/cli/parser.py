"""The options of each command. Nothing heavy is imported here, so that --help answers at once."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from fishannot import __version__, defaults
from fishannot.cli import commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _between(lowest: float, highest: float, wanted: str) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not lowest <= (value := float(text)) <= highest or math.isinf(value):
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text}")
        return value

    return number


_rate = _between(defaults.MIN_RATE_HZ, math.inf, f"a rate of {defaults.MIN_RATE_HZ} Hz or more")
_share = _between(0, 1, "from 0 to 1")


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not (old and equals and new):
        raise argparse.ArgumentTypeError(f"must be two names with = between them, not {text}")
    return old, new


def _settings(text: str) -> dict[str, str]:
    return {key.lower(): value for key, value in map(_pair, text.replace(",", " ").split())}


def _add_cut(command: argparse.ArgumentParser, meaning: str) -> None:
    usual, meaning = defaults.CONFIDENCE_CUT, f"{meaning}; default: %(default)s"
    command.add_argument("--min-confidence", type=_share, default=usual, metavar="C", help=meaning)


def _add_sharing_options(annotate: argparse.ArgumentParser) -> None:
    add = annotate.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, metavar="N", help="processes on this machine; by default as many as suit it")
    add("--scheduler", metavar="ADDRESS", help="share the work out through this Dask scheduler")
    keys = "jobs, cores, memory, walltime, queue, account, gpus, timeout_minutes"
    add("--slurm", type=_settings, metavar="KEY=VALUE,...", help=f"start workers as Slurm jobs; keys: {keys}")
    annotate.add_argument("--listen", metavar="HOST", help="where Slurm's jobs reach this machine; default: loopback")


def _add_release_options(release: argparse.ArgumentParser) -> None:
    add = release.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="labelled video, folder or project")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    add("--title", default=defaults.RELEASE_TITLE, help="for the dataset card")
    add("--version", default=defaults.RELEASE_VERSION, help="default: %(default)s")
    add("--licence", "--license", default="", help="such as 'CC BY 4.0'")
    add("--test-share", type=_share, default=defaults.TEST_SHARE, metavar="S", help="default: %(default)s")
    add("--by", type=str.lower, choices=defaults.SPLIT_BY, default="video", help="what stays whole; default: video")
    add("--resplit", action="store_true", help="forget the splits that videos came with")
    for split in ("--train", "--test"):
        add(split, action="append", default=[], metavar="NAME", help="a video or site that goes there; * is any text")
    add("--site", type=_pair, action="append", default=[], metavar="NAME=SITE", help="the site of these videos")
    add("--reviewed-only", action="store_true", help="leave out what a model made and nobody checked")
    add("--rate", type=_rate, metavar="HZ", help="such as 5 or 10; by default each video keeps its own")
    add("--labels-rate", type=_rate, metavar="HZ", help="for label files that declare no rate")
    add("--rename", type=_pair, action="append", default=[], metavar="OLD=NEW", help="rename or merge a species")
    add("--media", type=str.lower, choices=defaults.MEDIA, default="copy", help="default: copy")
    add("--yolo", type=str.lower, choices=defaults.YOLO_FORMATS, help="add a YOLO dataset with the same splits")
    add("--despite-problems", action="store_true", help="write it even with boxes outside the picture or repeated ids")


def _add_evaluate_options(evaluate: argparse.ArgumentParser) -> None:
    add = evaluate.add_argument
    add("truth", type=Path, metavar="TRUTH", help="annotation file, folder or project")
    add("results", type=Path, metavar="RESULTS", help="the same; videos are paired by name")
    add("--json", action="store_true", help="print every figure as JSON")
    _add_cut(evaluate, "the cut for all figures but AP and AR")
    add("--min-area", type=_between(0, math.inf, "0 or more"), default=0, metavar="PX", help="pass over smaller fish")
    most = f"AP ranks so many boxes of a frame; default: {defaults.MAX_RANKED_BOXES}, or all if the truth has more"
    add("--max-boxes", type=_between(1, math.inf, "1 or more"), metavar="N", help=most)
    add("--all-frames", action="store_true", help="take frames that the truth says nothing of to be empty")


def _add_species_options(train: argparse.ArgumentParser) -> None:
    add = train.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="labelled video, folder or project")
    add("--out", type=Path, required=True, metavar="MODEL", help="the folder to write")
    add("--minutes", type=float, default=defaults.MINUTES, metavar="M", help="at most; default: %(default)g")
    _add_steps_and_seed(train)
    networks, enlarge = list(defaults.SPECIES_NETWORKS), "a crop's size over its box's; default: %(default)s"
    add("--network", type=str.lower, choices=networks, default=defaults.SPECIES_NETWORK, help="default: %(default)s")
    add("--enlarge", type=float, default=defaults.CROP_ENLARGEMENT, metavar="X", help=enlarge)
    add("--no-average", dest="average", action="store_false", help="name each box by itself")
    add("--no-tune", dest="tune", action="store_false", help="keep the pretrained network as it is; much quicker")
    add("--small-apart", action="store_true", help="treat crops under 7,000 square pixels apart")
    add("--grey", action="store_true", help="use no colour, for a mix of grey and colour cameras")
    add("--background", action="store_true", help="learn to hide false tracks, from reviewed frames")
    add("--overwrite", action="store_true", help="replace a model that is already there")


def _add_steps_and_seed(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--steps", type=int, metavar="N", help="take exactly N optimizer steps, and ignore --minutes")
    add("--seed", type=int, default=0, metavar="N", help="with --steps, fixes the result; default: %(default)s")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="fishannot",
        usage="fishannot [INPUT...]\n       fishannot COMMAND ...",
        description="Turn underwater video into fish tracks. Without a command, open the window on each INPUT:"
        " a video, a folder of videos or images, or a project.",
    )
    parser.add_argument("--version", action="version", version=f"fishannot {__version__}")
    table = parser.add_subparsers(title="commands", metavar="COMMAND", prog="fishannot", required=True)

    def command(name: str, summary: str, run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        added = table.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        added.set_defaults(run=run)
        return added

    command("demo", "open the window on a simulated clip", commands.demo)

    annotate = command("annotate", "find and track the fish in videos", commands.annotate)
    annotate.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="video, folder or project")
    annotate.add_argument("--rate", type=_rate, default=defaults.RATE_HZ, metavar="HZ", help="default: %(default)g")
    annotate.add_argument("--model", default=defaults.MODEL, help="starter (default), motion, or a trained model")
    annotate.add_argument("--deployments", action="store_true", help="take a GoPro's chapter files as one video")
    annotate.add_argument("--small-fish", action="store_true", help="also look closely at tiles; much slower")
    annotate.add_argument(
        "--detect-every", type=int, default=1, metavar="N", help="detect on one frame in N, and follow fish in between"
    )
    annotate.add_argument("--flow", type=str.lower, default=defaults.FLOW, help="for motion: dis (default) or raft")
    _add_sharing_options(annotate)

    track = command("track", "link another detector's boxes into tracks", commands.track)
    track.add_argument("video", type=Path, metavar="VIDEO")
    track.add_argument("--detections", type=Path, required=True, metavar="FILE", help="in any format that is read")
    track.add_argument("--model", default=defaults.MODEL, help="a model whose tracker you have taught")

    train = command("train", "train a model, from labels or without any", commands.train)
    train.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="video, folder or project")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the folder to write")
    train.add_argument(
        "--minutes", type=float, default=defaults.MINUTES, metavar="M", help="for the whole run; default: %(default)g"
    )
    _add_steps_and_seed(train)
    train.add_argument("--no-labels", action="store_true", help="learn from the footage alone")
    train.add_argument("--tracker", action="store_true", help="teach the tracker from corrected tracks instead")
    train.add_argument(
        "--from", dest="start", default=defaults.STARTER, metavar="MODEL", help="starter (default), imagenet or a model"
    )
    train.add_argument("--size", type=str.lower, help="from imagenet: small (default), or large for a GPU")
    train.add_argument(
        "--refine",
        type=lambda names: tuple(names.lower().replace(",", " ").split()),
        default=(),
        metavar="STEPS",
        help=f"with --no-labels: any of {','.join(defaults.REFINERS)}",
    )
    train.add_argument("--overwrite", action="store_true", help="replace a model that is already there")

    convert = command("convert", "rewrite annotations in another format, or import them", commands.convert)
    convert.add_argument(
        "source", type=Path, metavar="IN", help=".csv, .json, .txt, .xml, .fishannot or a dataset's folder"
    )
    convert.add_argument(
        "out", type=Path, metavar="OUT", help=".csv, .json, .dive.json, .txt, .xml, .fishannot or a folder"
    )
    convert.add_argument("--video", type=Path, help="the footage that it is for, or picks one video of several")
    convert.add_argument("--format", help="csv, coco, coco-rle, dive, cvat, mot, mot-truth, yolo, yolo-obb or yolo-seg")

    release = command("release", "write a dataset release, laid out as FishTrack23", commands.release)
    _add_release_options(release)
    evaluate = command("evaluate", "score results against the truth", commands.evaluate)
    _add_evaluate_options(evaluate)

    species = command("train-species", "train a model that names species", commands.train_species)
    _add_species_options(species)
    classify = command("classify", "name the species of the boxes beside each video", commands.classify)
    classify.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="video, folder or project")
    classify.add_argument("--model", required=True, help="from train-species")
    classify.add_argument("--out", type=Path, required=True, metavar="DIR", help="results go to DIR/<name>.csv")
    _add_cut(classify, "less sure fish stay unspecified_fish")

    count = command("count", "write each deployment's MaxN, lengths and trajectories", commands.count)
    wanted = "labelled video, annotation file, EventMeasure table, folder of those, or project"
    count.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=wanted)
    count.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the tables")
    count.add_argument("--campaign", metavar="NAME", help="starts the file names; by default, the first input's name")
    count.add_argument("--species-list", type=Path, metavar="FILE", help="gives each label its family and code")

    command("doctor", "report versions, devices and models, and what is wrong with them", commands.doctor)

    for each in (annotate, train, species, classify):
        each.add_argument(
            "--device", type=str.lower, choices=defaults.DEVICES, default=defaults.DEVICE, help="default: auto"
        )
    for each in (track, convert, evaluate, count, classify):
        each.add_argument("--rate", type=_rate, metavar="HZ", help="for a file that declares no rate")
    for each in (annotate, track):
        each.add_argument("--out", type=Path, required=True, metavar="DIR", help="results go to DIR/<name>.csv")
        each.add_argument(
            "--tracker", default=defaults.TRACKER, metavar="NAME", help="learned (default), bytetrack or sort"
        )
        each.add_argument(
            "--min-states",
            type=int,
            default=defaults.MIN_STATES,
            metavar="N",
            help="drop tracks with fewer detections; default: %(default)s",
        )
        each.add_argument("--keep-still", action="store_true", help="keep tracks that never move")
    for each in (annotate, track, convert, release, count):
        _add_cut(each, "leave out proposed tracks below this")
    for each in (annotate, track, convert, release, count, classify):
        each.add_argument("--overwrite", action="store_true", help="replace results that are already there")
    for each in (annotate, track, convert):
        each.add_argument("--dive-rotation", action="store_true", help="write rotated boxes in DIVE's form")

    if arguments and (arguments[0] in table.choices or arguments[0].startswith("-")):
        return parser.parse_args(arguments)
    for argument in arguments:
        if not Path(argument).exists():
            parser.error(f"{argument}: is neither a command ({', '.join(table.choices)}) nor a file that exists")
    return argparse.Namespace(run=commands.window, inputs=[Path(argument) for argument in arguments])
