"""Every command of the window in one table: its title, keys, menu, effect, and when it is available."""

from fishannot_app.actions.base import Action
from fishannot_app.actions.drawing import DRAW
from fishannot_app.actions.editing import EDIT, TRACK
from fishannot_app.actions.files import FILE
from fishannot_app.actions.running import ANNOTATE, MODELS, REVIEW, TRAIN
from fishannot_app.actions.surveying import SURVEY
from fishannot_app.actions.viewing import GO, HELP, VIEW

__all__ = ["MENUS", "Action"]

MENUS: dict[str, list[list[Action]]] = {
    "&File": FILE,
    "&Edit": EDIT,
    "&Draw": DRAW,
    "Trac&k": TRACK,
    "&View": VIEW,
    "&Go": GO,
    "&Annotate": ANNOTATE,
    "&Review": REVIEW,
    "&Survey": SURVEY,
    "&Train": TRAIN,
    "&Models": MODELS,
    "&Help": HELP,
}
"""Each menu's groups of actions."""
