import json
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st
from pydantic import create_model

from framing.data.corpus import Corpus, Document
from framing.data.hashing import derive_seed, digest
from framing.engine.study import identity, settings
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import make_settings
from framing.engine.study.stage_data import StageData
from tests.engine.study.pinned import STUDIES, identity_of, plan_of

PINNED = json.loads(Path(__file__).with_name("pinned.json").read_text())


@pytest.mark.parametrize("name", STUDIES)
def test_every_hash_and_row_is_as_released(name):
    assert list(identity_of(plan_of(name)).items()) == list(PINNED[name].items())


def test_random_streams_are_as_released():
    assert derive_seed(0, "en/fr") == PINNED["seed"]


@pytest.fixture
def declare(monkeypatch):
    """Adds the setting `novel`, 0 by default, as the first of a group: as a later release would."""

    def declare(group):
        fields = {"novel": settings.Field(0), **group.model_fields}
        fields["novel"].annotation = int
        monkeypatch.setattr(group, "__pydantic_fields__", fields)
        monkeypatch.setattr(settings, "Settings", create_model("Later", __base__=settings.Settings, novel=(int, 0)))

    return declare


def kinds_rekeyed(plan, other):
    return {stage.step.kind for key, stage in plan.stages.items() if key not in other.stages}


@pytest.mark.parametrize(
    ("group", "rekeyed", "unpaired"),
    [
        (settings.SharedTraining, {"mlm", "fine-tune", "untrained"}, True),
        (settings.MaskedLanguageModel, {"mlm", "fine-tune", "untrained"}, True),
        (settings.FineTuning, {"fine-tune", "untrained"}, True),
        (settings.Inputs, set(), True),
        (settings.Scoring, set(), True),
        (settings.ReadOptions, set(), False),
        (settings.Operation, set(), False),
    ],
)
def test_a_new_setting_changes_nothing_at_its_default_and_else_only_what_it_affects(group, rekeyed, unpaired, declare):
    declare(group)
    for name in STUDIES:
        assert identity_of(plan_of(name)) == identity_of(plan_of(name, novel=0)) == PINNED[name]
    plain, changed = plan_of("changed"), plan_of("changed", novel=1)
    assert kinds_rekeyed(changed, plain) == rekeyed
    assert (changed.runs[0].setup.recipe != plain.runs[0].setup.recipe) == unpaired


def test_a_setting_of_later_stages_leaves_the_baseline_shared(declare, monkeypatch):
    group = create_model("Continual")
    declare(group)
    monkeypatch.setitem(identity.WEIGHT_GROUPS, group, lambda path: len(path) > 1)
    plain, changed = plan_of("second seed"), plan_of("second seed", novel=1)
    assert {stage.stream for key, stage in changed.stages.items() if key in plain.stages} == {"shuffled", "en"}


def test_the_order_of_declarations_does_not_matter(monkeypatch):
    for group in settings.SETTING_GROUPS.values():
        monkeypatch.setattr(group, "__pydantic_fields__", dict(reversed(group.model_fields.items())))
    assert identity_of(plan_of("changed")) == PINNED["changed"]


@hypothesis.settings(max_examples=50, derandomize=True, deadline=None, database=None)
@hypothesis.given(texts=st.lists(st.text(min_size=1), min_size=3, max_size=3), group=st.none() | st.text(min_size=1))
def test_hashes_of_shared_json_are_those_of_the_whole(texts, group):
    labels = [("ß", '"'), (), None]
    documents = [Document("de", f"{n}{text}", "train", text, labels[n], group) for n, text in enumerate(texts)]
    corpus = Corpus("any", "multi-label", labels[0], tuple(documents))
    folded = [(*d[:4], d.labels and [x.casefold() for x in d.labels], d.group) for d in corpus.documents]
    assert corpus.fingerprint == digest("multi-label", ["ss", '"'], folded)
    rows = Rows(corpus, Supplement(translations={f"de>en 0{texts[0]}": "é"}), make_settings({"augment": "de,en"}))
    assert rows.digests == [digest(text[:3], own) for text, own in zip(rows.texts, rows.labels, strict=True)]
    stage_data = StageData(rows, (), 0)
    assert stage_data.blocks() == [
        ("de", "train", digest([rows.texts[r][:3] for r in stage_data.scored("de", "train")]))
    ]
