from functools import partial

from fishannot.model import UNSPECIFIED_FISH
from fishannot.species.settings import SpeciesSettings
from tests.helpers import SPECIES_NETWORK, give_looks, swimmer, write_patterned


def name_chosen(user, text):
    user.click(user.window.gallery.species)
    user.type(text)
    user.press("Return")


def test_a_group_is_named_at_once_and_suggestions_follow_each_name(user, numbered):
    user.drop(numbered)
    user.stock(*(swimmer(k, range(4), k) for k in range(60)))
    give_looks(user.clip, 3)
    session, gallery = user.window.session, user.window.gallery
    user.press("Shift+G")
    user.wait(lambda: gallery.groups.choice.count() > 3)
    user.click(user.on_card(0))
    name_chosen(user, "cod")
    user.click(user.on_card(1))
    name_chosen(user, "ling")
    user.wait(lambda: len(session.suggestions) == 58)
    assert all(name == ("cod", "ling")[k % 3] for k, (name, _) in session.suggestions.items() if k % 3 < 2)

    session.select(None)
    user.wait(lambda: gallery.groups.choice.findText("Like cod (19)") > 0)
    gallery.groups.choice.setCurrentIndex(place := gallery.groups.choice.findText("Like cod (19)"))
    gallery.groups.choice.activated.emit(place)
    user.click(user.on_card(0))
    odd = session.selected
    name_chosen(user, "pollack")
    session.select(None)
    user.wait(lambda: odd not in session.suggestions)
    name_chosen(user, "cod")
    assert session.tracks.species_counts == {"cod": 19, "pollack": 1, "ling": 1, UNSPECIFIED_FISH: 39}
    assert gallery.groups.choice.currentText().startswith("Look-alikes 1")
    user.click(gallery.groups.apply)
    assert session.tracks.species_counts == {"cod": 19, "pollack": 1, "ling": 20, UNSPECIFIED_FISH: 20}
    user.press("Shift+G")
    assert not session.suggestions and not gallery.groups.isVisible() and len(gallery.ids) == 60


def test_names_in_one_video_and_then_a_trained_model_suggest_in_another(user, tmp_path, needs, monkeypatch):
    needs(SPECIES_NETWORK)
    lesson = write_patterned(tmp_path / "a.mp4", ["barred", "spotted"] * 2)
    other = write_patterned(tmp_path / "b.mp4", ["spotted", "barred"], UNSPECIFIED_FISH)
    for path in tmp_path.glob("*.csv"):
        path.unlink()
    session, namer = user.window.session, user.window.namer
    user.drop(tmp_path / "a.mp4")
    user.stock(*lesson)
    user.press("Shift+G")
    user.wait(lambda: namer.suggestions.species_known == 2)
    user.drop(tmp_path / "b.mp4")
    user.stock(*other)
    user.wait(lambda: [name for name, _ in session.suggestions.values()] == ["spotted", "barred"])
    user.window.commands["train_species"].trigger()
    monkeypatch.setattr("fishannot_app.dialogs.species_models.SpeciesSettings", partial(SpeciesSettings, steps=2))
    with user.dialog():
        pass
    user.wait(lambda: not user.window.species_trainer.busy)
    user.told("learned 2 species from 4 tracks")
    assert namer.model
    user.wait(lambda: [name for name, _ in session.suggestions.values()] == ["spotted", "barred"])
