"""What a user can do to a clip. Each function is one undo step, on disk when it returns."""

from fishannot.edits.confirmations import confirm_count
from fishannot.edits.deleting import delete_range, delete_state, delete_track, trim_end, trim_start
from fishannot.edits.describing import (
    accept_tracks,
    rename_species,
    set_attribute,
    set_note,
    set_species,
    suggest_species,
)
from fishannot.edits.exchange import ImportPlan, export_annotations, import_annotations, plan_import
from fishannot.edits.fixes import Fix, Kind, plan_fix
from fishannot.edits.following import add_followed, plan_follow
from fishannot.edits.identity import Link, join_tracks, merge_tracks, plan_link, split_track, swap_tails
from fishannot.edits.keyframes import interpolate, toggle_interpolation, toggle_keyframe
from fishannot.edits.outlining import OutlineResults
from fishannot.edits.rate import change_rate
from fishannot.edits.regions import set_regions
from fishannot.edits.review import mark_reviewed, mark_unreviewed
from fishannot.edits.runs import RunResults, constraints_of
from fishannot.edits.states import (
    add_state,
    draw_track,
    find_heads,
    flip_heads,
    remove_outline,
    reshape,
    set_head_and_tail,
)
from fishannot.edits.surveying import (
    keep_stereo_length,
    measure_by_scale,
    set_period,
    set_scale,
    set_school,
    set_stereo,
)

__all__ = [
    "Fix",
    "ImportPlan",
    "Kind",
    "Link",
    "OutlineResults",
    "RunResults",
    "accept_tracks",
    "add_followed",
    "add_state",
    "change_rate",
    "confirm_count",
    "constraints_of",
    "delete_range",
    "delete_state",
    "delete_track",
    "draw_track",
    "export_annotations",
    "find_heads",
    "flip_heads",
    "import_annotations",
    "interpolate",
    "join_tracks",
    "keep_stereo_length",
    "mark_reviewed",
    "mark_unreviewed",
    "measure_by_scale",
    "merge_tracks",
    "plan_fix",
    "plan_follow",
    "plan_import",
    "plan_link",
    "remove_outline",
    "rename_species",
    "reshape",
    "set_attribute",
    "set_head_and_tail",
    "set_note",
    "set_period",
    "set_regions",
    "set_scale",
    "set_school",
    "set_species",
    "set_stereo",
    "split_track",
    "suggest_species",
    "swap_tails",
    "toggle_interpolation",
    "toggle_keyframe",
    "trim_end",
    "trim_start",
]
