from contextlib import contextmanager

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QThread, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from fishannot_app import theme
from fishannot_app.window import Window
from tests.gui.keys import LEFT, PLAIN
from tests.helpers import HANG_TIMEOUT_MS, swimmer


class User:
    """Works the window with mouse and key events. Places are QPoints in the window."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.start()

    def start(self):
        self.window = Window()
        self.window.resize(1366, 740)
        with self.qtbot.waitActive(self.window):
            self.window.show()

    def quit(self):
        self.window.close()
        assert not any(thread.isRunning() for thread in self.window.findChildren(QThread))
        with self.qtbot.waitSignal(self.window.destroyed):
            self.window.deleteLater()

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=HANG_TIMEOUT_MS)

    @property
    def clip(self):
        return self.window.session.clip

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for event in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(self.window, event(QPointF(500, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN))
        self.wait(lambda: self.window.catalogue.opening is None and not self.window.player.loading)

    def on_video(self, x, y):
        return self.window.canvas.mapTo(self.window, self.window.canvas.surface.to_widget((x, y)).toPoint())

    def on_fish(self, track_id, frame=None):
        frame = self.window.player.frame if frame is None else frame
        return self.on_video(*self.clip.detections_on(frame)[track_id].outline_box[:2])

    def on_bar(self, track_id, frame):
        return self.window.timeline.mapTo(self.window, self.window.timeline.point_of(track_id, frame).toPoint())

    def on_widget(self, widget, point=None):
        QApplication.processEvents()
        return widget.mapTo(self.window, widget.rect().center() if point is None else point)

    def on_row(self, line):
        """Of the track list, whose heading is line 0."""
        table = self.window.tracks.table
        return self.on_widget(table.viewport(), QPoint(table.width() - 30, round((line + 0.5) * table.row_px)))

    def on_card(self, card):
        cards = self.window.gallery.cards
        return self.on_widget(cards, cards.place_of(card).center().toPoint())

    def on_item(self, view, row, x=None):
        QApplication.processEvents()
        middle = view.visualRect(view.model().index(row, 0)).center()
        return self.on_widget(view.viewport(), QPoint(x or middle.x(), middle.y()))

    def place_of(self, thing):
        """A place, a widget, an action's button by its id, or an (x, y) in the picture."""
        if isinstance(thing, tuple):
            return self.on_video(*thing)
        thing = self.window.button(thing) if isinstance(thing, str) else thing
        return thing if isinstance(thing, QPoint) else self.on_widget(thing)

    def click(self, *places, keys=PLAIN, button=LEFT):
        for place in places:
            QTest.mouseClick(self.window.windowHandle(), button, keys, self.place_of(place))
            self.window.repaint()

    def double_click(self, place):
        QTest.mouseDClick(self.window.windowHandle(), LEFT, PLAIN, self.place_of(place))

    def point_at(self, place):
        QTest.mouseMove(self.window.windowHandle(), self.place_of(place))

    def hold(self, *places, keys=PLAIN):
        start, *path = map(self.place_of, places)
        QTest.mousePress(self.window.windowHandle(), LEFT, keys, start)
        for place in ((start + path[0]) / 2, *path):
            QTest.mouseEvent(QTest.MouseAction.MouseMove, self.window.windowHandle(), LEFT, keys, place)
        self.window.repaint()
        self._held = path[-1]

    def let_go(self):
        QTest.mouseRelease(self.window.windowHandle(), LEFT, PLAIN, self._held)

    def drag(self, *places, keys=PLAIN):
        self.hold(*places, keys=keys)
        self.let_go()

    def stock(self, *tracks):
        with self.clip.history.step("Stock") as change:
            for track in tracks:
                self.clip.add_track(track)
        self.window.session.refresh(change)

    def state(self, track_id, frame):
        return self.clip.detections_on(frame)[track_id]

    @contextmanager
    def dialog(self):
        """The one that is open. It is accepted afterwards."""
        self.wait(QApplication.activeModalWidget)
        yield (dialog := QApplication.activeModalWidget())
        QTest.keyClick(dialog.focusWidget() or dialog, Qt.Key.Key_Return)
        if not dialog.isVisible():
            self.come_back()

    def come_back(self):
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)

    def wheel(self, widget, place, notches):
        inside = QPointF(widget.mapFrom(self.window, place))
        turn, still = QPoint(0, 120 * notches), Qt.ScrollPhase.NoScrollPhase
        QApplication.sendEvent(
            widget, QWheelEvent(inside, inside, QPoint(), turn, Qt.MouseButton.NoButton, PLAIN, still, False)
        )

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(self.window.windowHandle(), QKeySequence(key))

    def type(self, text):
        for letter in text:
            QTest.keyClick(self.window.windowHandle(), letter)

    def go_to(self, frame):
        self.window.player.go_to(frame)
        self.wait(lambda: self.window.player.shown.position == frame)

    def answer(self, text):
        """Type into the next dialog, and accept it."""

        def fill_in():
            dialog = QApplication.activeModalWidget()
            if dialog is None:
                QTimer.singleShot(10, fill_in)
                return
            field = dialog.findChild(QLineEdit)
            field.setText(str(text))  # typing would race with the completer's popup
            QTest.keyClick(field, Qt.Key.Key_Return)
            if dialog.isVisible():
                dialog.reject()

        QTimer.singleShot(0, fill_in)

    def told(self, text):
        self.wait(lambda: self.window.notice.isVisible() and text in self.window.notice.text.text())
        self.come_back()


@pytest.fixture(scope="session")
def themed(qapp):
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    theme.apply(qapp)


@pytest.fixture
def user(qtbot, themed):
    user = User(qtbot)
    yield user
    user.quit()


@pytest.fixture
def editor(user, numbered):
    """Track 0 ends where 2 is about to start. Track 1 swims below them, and 3 is too weak to show."""
    user.drop(numbered)
    user.stock(
        swimmer(0, range(6)), swimmer(1, range(16), y=50), swimmer(2, range(9, 16)), swimmer(3, range(9), 75, 0.2)
    )
    return user
