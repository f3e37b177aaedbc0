import pytest

from framing.data.errors import InputError
from framing.engine.services.draft import Draft
from framing.engine.study.definition import Study, parse_study
from framing.engine.study.settings import TYPED_SETTINGS


def draft_of(**fields):
    draft = Draft(Study(**fields))
    draft.trainable = ("en", "fr", "de")
    return draft


def resolved(study):
    return {
        system.name: (system.orders, system.arms, system.resolved_settings())
        for system in study.resolved_systems("demo")
    }


@pytest.mark.parametrize(
    "text",
    [
        'orders = ["williams", "de,en", "en,fr"]\nseeds = 5\n[settings]\nlanguages = "en,fr"',
        'orders = ["paper"]\narms = ["single"]\npreset = "bertastic"',
        """
        [[systems]]
        name = "English"
        settings = { languages = ["en"], patience = 1 }
        [[systems]]
        name = "mBERT"
        preset = "exist-mbert"
        [[fusions]]
        systems = ["English", "mBERT"]
        """,
    ],
)
def test_a_loaded_study_means_what_it_meant(text):
    study = parse_study(text, "test")
    again = draft_of(**study.model_dump()).study()
    assert resolved(again) == resolved(study)
    assert (again.seeds, again.systems, again.fusions) == (study.seeds, study.systems, study.fusions)


def test_a_language_left_out_is_left_out_of_generated_orders_too():
    draft = draft_of()
    draft.arrange(["de", "en"])
    assert (draft.study().orders, draft.study().settings) == (("de,en",), {})
    draft.orders.append("williams")
    assert draft.study().settings == {"languages": ["en", "de"]}


def test_later_edits_leave_an_added_system_as_it_was_except_for_its_device():
    draft = draft_of(arms=["translated"])
    draft.add_system("first")
    orders, arms, settings = resolved(draft.study())["first"]
    for name, value in {"model": "other", "patience": "9", "device": "cpu"}.items():
        draft.set(name, value)
    draft.chosen_preset, draft.chosen_arms = "bertastic", ("shuffled",)
    draft.arrange(["de", "en"])
    draft.add_system("second")
    found = resolved(parse_study(draft.study().to_toml(), "saved"))
    assert found["first"] == (orders, arms, settings.model_copy(update={"device": "cpu"}))
    assert (found["second"][0], found["second"][2].model, found["second"][2].patience) == (("de,en",), "other", 9)


def test_fusions_need_single_runs_and_go_with_their_systems():
    draft = draft_of()
    draft.add_system("two arms")
    draft.chosen_arms = ("shuffled",)
    draft.add_system("a")
    draft.add_system("b")
    with pytest.raises(InputError, match="name that no other has"):
        draft.add_system("a")
    with pytest.raises(InputError, match="several arms"):
        draft.add_fusion(["two arms", "a"])
    draft.add_fusion(["a", "b"])
    draft.remove_system("b")
    assert draft.study().fusions == ()


def test_every_setting_typed_as_it_is_shown_is_no_change():
    draft = draft_of(preset="exist-xlmr")
    for name in TYPED_SETTINGS:
        draft.set(name, draft.typed(name))
    assert draft.settings == {}


def test_another_corpus_forgets_what_was_said_of_the_last():
    draft = draft_of(orders=["fr,en", "de,en", "all"], settings={"language": "de", "patience": 1})
    assert draft.choose_corpus("other.csv") == ["language"]
    draft.trainable = ("es", "it")
    assert (draft.study().orders, draft.study().settings) == (("es,it", "all"), {"patience": 1})


def test_another_order_column_forgets_the_typed_orders():
    draft = draft_of(orders=["fr,en", "de,en", "williams"], settings={"languages": ["en", "fr"]})
    draft.set("order_column", "domain")
    draft.trainable = ("law, EU", "all", "German")
    assert draft.study().orders == ('"law, EU",all,German', "williams")
    assert draft.study().settings == {"order_column": "domain"}


def test_a_systems_orders_survive_editing_whatever_their_values_hold():
    draft = draft_of(settings={"order_column": "domain"})
    draft.trainable = ("law, EU", "it's news")
    draft.add_system("one")
    before = draft.systems[0]
    draft.edit_system("one", draft.typed_system("one"))
    assert draft.systems == [before]
