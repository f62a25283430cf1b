"""Dragging one track onto another, in the video or the timeline: plan, preview, then apply."""

from fishannot.edits import plan_link
from fishannot.errors import EditError
from fishannot_app.session import Session


class LinkDrag:
    def __init__(self, session: Session, track_id: int) -> None:
        self._session, self.track_id = session, track_id
        self._aim: tuple[int | None, int, bool] | None = None
        self.target: int | None = None
        self.caption = ""
        """What dropping here would do, or why it would not."""

    def aim(self, target: int | None, frame: int, by_ends: bool) -> None:
        if (target, frame, by_ends) == self._aim:
            return
        self._aim, self.target, self.caption, link = (target, frame, by_ends), target, "", None
        if target is not None and self._session.clip:
            try:
                link = plan_link(self._session.clip, self.track_id, target, frame, by_ends)
                self.caption = link.describe()
            except EditError as refusal:
                self.caption = str(refusal)
        self._session.set_preview(link)

    def drop(self) -> None:
        link = self._session.preview
        self.cancel()
        if link and self._session.edit(link.apply):
            self._session.select(link.a)

    def cancel(self) -> None:
        self._session.set_preview(None)
