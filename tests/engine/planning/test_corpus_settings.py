"""What a plan makes of copies, varieties, samples and translators."""

from collections import Counter

import pytest

from framing.data.errors import InputError
from framing.engine.hub.translator_codes import TranslatorCodes
from framing.engine.planning.planner import plan_study
from framing.engine.services.tables import build_table
from framing.engine.study import orders
from framing.engine.study.rows import Rows
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.translators import build_translator


def renamed(tmp_path, **names):
    rows = [row | {"language": names.get(row["language"], row["language"])} for row in tiny.invent_rows()]
    return tiny.write_rows(tmp_path / f"{'+'.join(names.values())}.tsv", rows)


@pytest.mark.parametrize(("own_split", "unlabelled_dev"), [(False, False), (True, False), (False, True)])
def test_copies_of_a_text_stay_on_one_side_of_every_split(own_split, unlabelled_dev, tmp_path, tiny_model):
    rows = [row | {"id": f"{row['id']}-{copy}"} for row in tiny.invent_rows() for copy in "ab"]
    if unlabelled_dev:  # which cannot serve for validation, so that is still drawn from the training rows
        rows += [{"id": name, "language": name, "split": "dev", "labels": "", "text": name} for name in tiny.LANGUAGES]
    data = tiny.write_rows(tmp_path / "a.tsv", [row for row in rows if row["split"] == "train" or not own_split])
    plan = plan_study(tiny_study(data, tiny_model))
    [corpus] = plan.corpora.values()
    parts = plan.runs[0].setup.parts(corpus).values()
    assert max(Counter(text for part in parts for text in {corpus.documents[i].text for i in part}).values()) == 1


@pytest.mark.parametrize("settings", [{"copies": "apart"}, {"freezing": "by-name"}])
def test_internal_settings_cannot_be_typed(settings, single_label_file, tiny_model):
    with pytest.raises(InputError, match="not a setting any more"):
        plan_study(tiny_study(single_label_file, tiny_model, settings=settings))


def test_max_per_language_trains_and_tunes_on_a_stratified_sample(db, tiny_model, single_label_file):
    settings = {"max_per_language": 9, "max_epochs": 1}
    train(db, tiny_study(single_label_file, tiny_model, settings=settings, arms="shuffled", seeds=2))
    rows = build_table(db, "predictions").rows
    trained = [row for row in rows if row["split"] == "train"]
    assert set(Counter((row["seed"], row["language"], row["gold"]) for row in trained).values()) == {3}
    assert db.column("SELECT size FROM stages") == [27, 27]
    assert Counter(row["split"] for row in rows) == {"train": 54, "validation": 54, "test": 96}
    assert len({row["id"] for row in trained}) > 27


def test_one_variety_keeps_its_released_name_and_two_are_ordered_apart(tmp_path, tiny_model):
    plain, lone = (plan_study(tiny_study(renamed(tmp_path, fr=code), tiny_model)) for code in ("zh", "zh-TW"))
    assert plain.stages.keys() == lone.stages.keys()
    both = plan_study(tiny_study(renamed(tmp_path, fr="zh-TW", de="zh"), tiny_model, orders=["zho_Hant,English,zh-CN"]))
    assert both.runs[1].order == ("zh-TW", "en", "zh")


@pytest.mark.parametrize(
    ("tokens", "language", "code"),
    [
        *(("__tl__ __no__ __zh__ __en__", *pair) for pair in (("fil", "tl"), ("nb", "no"), ("zh-TW", "zh"))),
        *(
            ("tgl_Latn nob_Latn zho_Hans zho_Hant gaz_Latn prs_Arab pes_Arab eng_Latn", *pair.split(":"))
            for pair in ("fil:tgl_Latn", "nb:nob_Latn", "zh-TW:zho_Hant", "zh:zho_Hans", "om:gaz_Latn", "prs:prs_Arab")
        ),
    ],
)
def test_a_translator_is_told_its_own_code(tokens, language, code):
    assert TranslatorCodes("any", "m2m_100", frozenset(tokens.split())).direction(language, "en").source_code == code


@pytest.mark.parametrize("family", ["nllb", "m2m100", "marian"])
def test_a_language_that_the_translator_lacks_is_refused_before_launch(family, tmp_path, tiny_model):
    settings = {"translator": build_translator(tmp_path, family), "translate_to": "en"}
    with pytest.raises(InputError, match="does not translate Esperanto"):
        plan_study(tiny_study(renamed(tmp_path, fr="eo", es="de"), tiny_model, settings=settings))


def test_a_translation_under_the_wrong_code_is_not_reused(tmp_path, tiny_model):
    settings = {"translator": build_translator(tmp_path, "t5"), "translate_to": "en"}
    plain, lone = (
        plan_study(tiny_study(renamed(tmp_path, fr=c), tiny_model, settings=settings)) for c in ("zh", "zh-TW")
    )
    rows = Rows(*lone.corpora.values(), *lone.supplements.values(), lone.runs[0].setup.settings)
    assert {text.translate[0] for text in rows.texts if text.translate} == {"zh-Hant", "de", "es"}
    assert plain.runs[0].path[0].key != lone.runs[0].path[0].key


def test_too_many_orders_are_refused_before_any_is_made(tmp_path, tiny_model, monkeypatch):
    monkeypatch.delattr(orders, "random_orders")
    codes = "en fr de it pl ru es el ka nl sv fi".split()  # noqa: SIM905
    data = tiny.write_rows(
        tmp_path / "a.tsv", [r | {"language": codes[n % 12]} for n, r in enumerate(tiny.invent_rows())]
    )
    with pytest.raises(InputError, match="more than 100,000 stages"):
        plan_study(tiny_study(data, tiny_model, orders=["random:50000"]))


@pytest.mark.parametrize("lm_head", [False, True])
def test_a_missing_language_model_head_is_said_before_launch(lm_head, tmp_path, single_label_file):
    model = tiny.build_model(tmp_path / "model", lm_head=lm_head)
    plan = plan_study(tiny_study(single_label_file, model, settings={"mlm_epochs": 1}))
    assert any("no pretrained language-model head" in warning for warning in plan.warnings) != lm_head
