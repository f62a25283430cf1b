"""The project file: one SQLite database, in which every edit is committed and can be undone."""

from fishannot.store.clip import Clip
from fishannot.store.history import Change
from fishannot.store.project import Project
from fishannot.store.workspace import Workspace

__all__ = ["Change", "Clip", "Project", "Workspace"]
