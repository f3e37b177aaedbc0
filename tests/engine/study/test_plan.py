from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framing.data.corpus import Corpus, Document
from framing.data.errors import InputError
from framing.engine.study.definition import Study
from framing.engine.study.plan import Ingredients, build_plan
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import FineTuning, MaskedLanguageModel, Operation, SharedTraining
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step

SIZES = {"en": 30, "fr": 20, "de": 10, "it": 20, "pl": 10, "ru": 10}
DOCUMENTS = tuple(
    Document(language, str(n), "train" if n < size else "test", f"{language} text {n}", ("ab"[n % 2],))
    for language, size in SIZES.items()
    for n in range(size + 4)
)


def plan(documents=DOCUMENTS, supplement=None, revision="r", **fields):
    corpus, study = Corpus("c", "single-label", ("a", "b"), documents), Study(**fields)
    return build_plan(
        study,
        study.resolved_systems("bertastic"),
        lambda _: corpus,
        lambda values: Ingredients(values, corpus, supplement or Supplement(), revision),
    )


def stage_data_of(planned):
    setup = planned.runs[0].setup
    rows = Rows(planned.corpora[setup.corpus], planned.supplements[setup.supplement], setup.settings)
    return StageData(rows, setup.validation, setup.seed)


def languages_in(stage_data, step):
    return Counter(stage_data.rows.texts[row].content[:2] for row in stage_data.training_rows(step))


def test_the_papers_study_has_43_stages_a_seed_and_all_orders_1956():
    paper = plan(orders=["paper"], arms="shuffled,shuffled-then-target,ordered,single", seeds=2)
    assert (len(paper.stages), sum(len(run.path) for run in paper.runs)) == (2 * 43, 2 * 55)
    assert len(plan(orders=["all"], arms="ordered").stages) == 1956


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(list(SIZES)), min_size=1, unique=True), min_size=1, max_size=6))
def test_stages_are_shared_exactly_where_prefixes_are_equal(orders):
    together = plan(orders=orders, arms="ordered")
    keys = {run.order[: place + 1]: stage.key for run in together.runs for place, stage in enumerate(run.path)}
    assert len(keys) == len(set(keys.values())) == len(together.stages)
    assert plan(orders=orders[-1:], arms="ordered").runs[0].path[-1].key == keys[tuple(orders[-1])]


OTHER_VALUES = {
    **{"max_length": 9, "weight_decay": 0.5, "adam_epsilon": 1, "clip_norm": 2, "precision": "bf16", "patience": 1},
    **{"learning_rate": 1, "head_learning_rate": 1, "batch_size": 1, "max_epochs": 1, "stop_on": "f1"},
    **{"restore_best": False, "trainable_layers": 1, "optimizer": "adam", "warmup_steps": 1, "schedule": "linear"},
    **{"mlm_epochs": 2, "mlm_learning_rate": 1, "mlm_batch_size": 1, "mlm_probability": 0.5},
    **{"validation_share": 0.5, "stratify": False, "replay": 0.5, "cleaning": "all", "scoring_cleaning": "all"},
    **{"translate_to": "de", "augment": "en,fr", "lora_rank": 4, "class_weights": "balanced"},
    **{"stage_rate_decay": 0.5, "parent_average": 0.5, "distillation": 1, "contrastive_weight": 1},
    **{"long_texts": "windows", "max_windows": 2, "freezing": "by-depth"},
}


def last(**fields):
    values = {"mlm_epochs": 1, **fields.pop("settings", {})}
    [run] = plan(**{"orders": ["en,fr"], "arms": "ordered", "settings": values, **fields}).runs
    return run.path[-1].key, run.setup.recipe


def test_whatever_decides_the_weights_changes_the_key_and_the_recipe():
    assert {*SharedTraining.model_fields, *FineTuning.model_fields, *MaskedLanguageModel.model_fields} <= set(
        OTHER_VALUES
    )
    relabelled = (DOCUMENTS[0]._replace(labels=("b",)), *DOCUMENTS[1:])
    found = [last(), last(revision="other"), last(documents=relabelled)]
    found += [last(settings={name: value}) for name, value in OTHER_VALUES.items()]
    keys, recipes = zip(*found, strict=True)
    assert len(set(keys)) == len(set(recipes)) == len(found)


@pytest.mark.parametrize("name", ["stage_rate_decay", "parent_average", "distillation"])
def test_a_remedy_for_forgetting_shares_the_baseline_and_the_first_stage(name):
    swept = plan(orders=["en,fr"], arms="shuffled,ordered,cumulative", sweep={name: [0.3, 0.6]})
    assert Counter(stage.stream for stage in swept.stages.values()) == {"shuffled": 1, "en": 1, "en/fr": 2, "en/+fr": 2}


def test_operation_test_data_and_other_languages_change_no_key():
    operation = {"device": "cpu", "workers": 2, "threads": 3, "cluster": "c", "watch": "current", "piece_tokens": 9}
    assert operation.keys() <= Operation.model_fields.keys()
    assert last(settings=operation) == last()
    altered = tuple(
        d._replace(text=f"other {d.text}", labels=("a",)) if d.split == "test" or d.language == "ru" else d
        for d in DOCUMENTS
    )
    assert last(documents=altered)[0] == last()[0]


def test_a_language_left_out_is_left_out_of_the_baseline_too():
    planned = plan(orders=["fr,en", "en,fr", "de,en,fr"])
    baselines = [run.path[0].step for run in planned.runs if run.arm == "shuffled"]
    assert [languages_in(stage_data_of(planned), step) for step in baselines] == [
        {"en": 21, "fr": 14},
        {"en": 21, "fr": 14, "de": 7},
    ]


@pytest.mark.parametrize("replay", [0, 0.5])
def test_shards_are_mixed_and_as_large_as_the_ordered_stages(replay):
    planned = plan(orders=["fr,en,de,it"], arms="ordered,shuffled-shards,shuffled", settings={"replay": replay})
    (ordered, shards, shuffled), stage_data = planned.runs, stage_data_of(planned)
    assert [stage.size for stage in shards.path] == [stage.size for stage in ordered.path]
    assert all(len(languages_in(stage_data, stage.step)) > 1 for stage in shards.path)
    seen = Counter(row for stage in shards.path for row in stage_data.training_rows(stage.step))
    assert seen.keys() == set(stage_data.training_rows(shuffled.path[0].step))
    assert (max(seen.values()) > 1) == bool(replay)


def test_replay_mixes_in_a_share_of_each_earlier_language():
    planned = plan(orders=["en,fr,de"], arms="ordered", settings={"replay": 0.3})
    step, stage_data = planned.runs[0].path[2].step, stage_data_of(planned)
    assert languages_in(stage_data, step) == {"de": 7, "en": 6, "fr": 4}
    assert stage_data.stopping_rows(step) == stage_data.scored("de", "validation")


def test_translations_stay_on_their_originals_side():
    stage_data = stage_data_of(plan(orders=["en,fr"], settings={"augment": "en,fr"}))
    step, texts = Step("fine-tune", ("en", "fr")), stage_data.rows.texts
    trained = Counter(texts[row].content for row in stage_data.training_rows(step))
    assert (len(trained), set(trained.values())) == (35, {2})
    assert all(texts[row].content not in trained and not texts[row].translate for row in stage_data.stopping_rows(step))


def test_held_out_texts_reach_neither_masked_training_nor_further_corpora():
    copies = [document for document in DOCUMENTS if document.language == "en"]
    further = tuple(
        d._replace(text=d.text.upper(), split="train") for d in [*copies, copies[0]._replace(text="en new")]
    )
    supplement = Supplement(further, tuple(document.text for document in further))
    stage_data = stage_data_of(plan(supplement=supplement, orders=["en"], settings={"mlm_epochs": 1}))
    allowed = {stage_data.rows.texts[row].content for row in stage_data.scored("en", "train")} | {"en new"}
    assert {text.content.lower() for text in stage_data.mlm_texts(Step("mlm", ("en",)))} == allowed
    assert {
        stage_data.rows.texts[row].content.lower() for row in stage_data.training_rows(Step("fine-tune", ("en",)))
    } == allowed


def test_a_dev_split_beside_a_test_split_is_the_validation_set():
    documents = tuple(d._replace(split="dev") if int(d.id) < 3 else d for d in DOCUMENTS)
    stage_data = stage_data_of(plan(documents))
    assert [stage_data.rows.texts[row].content for row in stage_data.scored("de", "validation")] == [
        f"de text {n}" for n in range(3)
    ]


@pytest.mark.parametrize("fields", [{"orders": ["all"], "seeds": 52}, {"arms": "shuffled", "seeds": 10**9}])
def test_a_study_too_large_to_be_meant_is_refused(fields):
    with pytest.raises(InputError, match="100,000 stages"):
        plan(**fields)


def test_a_language_too_small_to_split_is_named():
    with pytest.raises(InputError, match="es has too few"):
        plan((*DOCUMENTS, Document("es", "1", "train", "uno", ("a",))))


def test_a_group_stays_on_one_side_where_only_some_languages_have_dev():
    parallel = [d._replace(group=d.id) for d in DOCUMENTS if d.language in ("en", "fr") and d.split == "train"]
    others = [Document("en", "dev", "dev", "en dev", ("a",)), Document("en", "test", "test", "en test", ("a",))]
    stage_data = stage_data_of(plan((*parallel, *others)))
    groups = {
        part: {stage_data.rows.corpus.documents[index].group for index in rows}
        for part, rows in stage_data.parts.items()
    }
    assert len(groups["fr", "validation"]) == 6
    assert not groups["fr", "validation"] & groups["en", "train"]


def test_an_english_models_masked_training_reads_english_alone():
    planned = plan(arms="english-only,translated", orders=["en,fr"], settings={"mlm_epochs": 1})
    english_only, translated = planned.runs
    planned.runs.pop(0)
    texts = stage_data_of(planned).mlm_texts(translated.path[0].step)
    assert english_only.path[0].step == Step("mlm", ("en",))
    assert {(text.content[:2], text.translate) for text in texts} == {("en", None), ("fr", ("fr", "en", ""))}
