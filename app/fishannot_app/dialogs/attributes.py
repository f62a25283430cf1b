"""Defining the attributes that tracks and boxes can be given."""

from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget, QPushButton, QWidget

from fishannot.model import Attribute, AttributeKind, Vocabulary
from fishannot_app import theme
from fishannot_app.dialogs.base import FormDialog
from fishannot_app.session import Session

_KINDS = {
    "Flag: yes or no": AttributeKind.FLAG,
    "Number": AttributeKind.NUMBER,
    "Choice from a list": AttributeKind.CHOICE,
    "Text": AttributeKind.TEXT,
}


class AttributesDialog(FormDialog):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, "Attributes")
        self._session, self._attributes = session, list(session.vocabulary.attributes)
        self._removed: list[Attribute] = []
        self.name, self.choices = QLineEdit(placeholderText="occluded"), QLineEdit(placeholderText="adult, juvenile")
        self.kind, self.place = QComboBox(), QComboBox()
        self.kind.addItems(list(_KINDS))
        self.place.addItems(["Each box", "The whole track"])
        self.defined, self.remove = (
            QListWidget(),
            QPushButton("Remove; its values stay", autoDefault=False),
        )
        self.defined.addItems(
            [f"{x.name}: {x.kind}, on {'tracks' if x.on_track else 'boxes'}" for x in self._attributes]
        )
        self.defined.setMaximumHeight(120)
        self.remove.clicked.connect(self._remove)
        self.form.addRow(theme.label("New attribute", "heading"))
        for title, field in (("Name", self.name), ("Kind", self.kind), ("Choices", self.choices), ("On", self.place)):
            self.form.addRow(title, field)
        self.form.setRowVisible(self.choices, False)
        self.kind.currentTextChanged.connect(
            lambda kind: self.form.setRowVisible(self.choices, _KINDS[kind] is AttributeKind.CHOICE)
        )
        for part in (theme.label("Defined already", "heading"), self.defined, self.remove) if self._attributes else ():
            self.form.addRow(part)

    def _remove(self) -> None:
        if (place := self.defined.currentRow()) >= 0:
            self.defined.takeItem(place)
            self._removed.append(self._attributes.pop(place))

    def apply(self) -> None:
        kind = _KINDS[self.kind.currentText()]
        choices = tuple(self.choices.text().replace(";", ",").split(",")) if kind is AttributeKind.CHOICE else ()
        new = Attribute(self.name.text(), kind, self.place.currentIndex() == 1, choices)

        def changed(vocabulary: Vocabulary) -> Vocabulary:
            for attribute in self._removed:
                vocabulary = vocabulary.without_attribute(attribute)
            return vocabulary.with_attribute(new) if new.name.strip() or not self._removed else vocabulary

        changed(self._session.vocabulary)  # so that a refusal shows here
        self._session.change_vocabulary(changed)
