"""Every sentence of a methods section is checked against runs.db, which is read here with plain SQL.

`claims` has a pattern for each sentence, with what its groups must be. A sentence without a pattern fails the test, and
so does a claim that the section does not make.
"""

import json
import re
import sqlite3
import zlib
from collections import Counter
from statistics import fmean

import pytest

from framing.data.order_text import members, split_order, split_values
from framing.engine.results.methods.paragraphs import methods
from framing.engine.results.methods.sentences import as_text
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.services.report import methods_section
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.study.settings import Settings
from tests.engine.services.paper_studies import KINDS, plant_paper_study
from tests.support import planted

NAMES = {"en": "English", "fr": "French", "de": "German", "it": "Italian", "pl": "Polish", "ru": "Russian"}
NAMES |= {"es": "Spanish", "el": "Greek", "ka": "Georgian"}


class Stored:
    def __init__(self, db):
        self.sql = sqlite3.connect(db.path)
        self.sql.row_factory = sqlite3.Row
        self.runs = self.sql.execute("SELECT * FROM runs ORDER BY id").fetchall()
        self.setups = {row["id"]: row for row in self.sql.execute("SELECT * FROM setups")}
        self.stages = self.sql.execute("SELECT * FROM stages WHERE finished IS NOT NULL").fetchall()
        self.study = self.sql.execute("SELECT * FROM studies").fetchone()
        self.setup = self.setups[self.runs[0]["setup"]]
        self.settings = self.settings_of(self.runs[0])
        [snapshot] = self.sql.execute("SELECT content FROM snapshots WHERE key = ?", [self.setup["corpus"]]).fetchone()
        self.corpus = json.loads(zlib.decompress(snapshot))
        self.documents = self.corpus["documents"]
        self.unit = self.corpus["order_column"] or "language"
        self.trained = {name for run in self.runs for name in split_values(run["languages"])}

    def settings_of(self, run):
        return Settings.model_validate_json(self.setups[run["setup"]]["settings"])

    def count(self, split, languages):
        return sum(document[2] == split and document[0] in languages for document in self.documents)

    def seeds(self, arm):
        return sorted({run["seed"] for run in self.runs if run["arm"] == arm})

    def orders(self, seeds):
        ordered = [run for run in self.runs if run["arm"] == "ordered" and run["seed"] in seeds]
        return list(dict.fromkeys(run["language_order"] for run in ordered))

    def names(self, values):
        return {value if self.corpus["order_column"] else f"{NAMES[value]} ({value})" for value in values}


def arrows(order):
    return " → ".join(" + ".join(members(stage)) for stage in split_order(order))


def items(text):
    """Read "a, b and c" or "a; b; and c"."""
    return set(re.split("; (?:and )?" if ";" in text else ", | and ", text))


def data_claims(stored):
    corpus, unit, settings = stored.corpus, stored.unit, stored.settings
    kind = "pairs of texts" if len(stored.documents[0]) > 6 else "texts"
    untrained = {document[0] for document in stored.documents} - stored.trained
    [validation] = {len(json.loads(setup["validation"])) for setup in stored.setups.values()}
    training, test = (stored.count(split, stored.trained) for split in ("train", "test"))
    claims = {
        r"We used the corpus (.+), a (.+) classification of (.+) with (\d+) labels": (
            *(corpus["name"], corpus["task"], kind, len(corpus["labels"])),
        ),
        rf"We trained on (\d+) {unit}s(?:, the values of the corpus's column (\w+))?: (.+)": (
            *(len(stored.trained), corpus["order_column"] or None, stored.names(stored.trained)),
        ),
        r"We also tested zero-shot on (.+), with (\d+) test documents and no training": (
            *(stored.names(untrained), stored.count("test", untrained)),
        ),
        rf"The validation set was (\d+)% of the training documents of each {unit}, drawn for each seed by iterative "
        r"stratification \(Sechidis et al., 2011\)": (100 * validation / training,),
        rf"Over the trained {unit}s, each seed had (\d+) training, (\d+) validation and (\d+) test documents": (
            *(training - validation, validation, test),
        ),
    }
    assert settings.stratify and not stored.count("dev", stored.trained)
    if corpus["notice"]:
        claims[re.escape(stored.study["notice"].removesuffix("."))] = ()
    if corpus["own_test_split"]:
        made = rf"We made the test set ourselves, the same for every seed, from (\d+)% .* {unit}.*"
        claims[made] = (100 * settings.test_share,)
    else:
        claims["We tested on the corpus's own test split"] = ()
    if stored.documents[0][5]:
        claims["In the splits that we made, documents of one group stayed on one side"] = ()
        for setup in stored.setups.values():
            held_out = Counter(stored.documents[index][5] for index in json.loads(setup["validation"]))
            assert set(held_out.values()) == {len(stored.trained)}
    if corpus["left_out"]:
        claims[r"We left out (\d+) training rows whose text .* is also held out"] = (corpus["left_out"]["overlap"],)
    if kind == "pairs of texts":
        claims[r"The texts are in (.+)"] = ({NAMES[document[7]] for document in stored.documents},)
    return claims


def training_claims(stored, kind):
    s, unit = stored.settings, stored.unit
    layers = "all layers" if s.trainable_layers == "all" else f"the top {s.trainable_layers} layers"
    rate = None if kind == "sweep" else s.learning_rate
    head = None if s.head_learning_rate == "same" else s.head_learning_rate
    assert (s.optimizer, s.schedule, s.restore_best, s.long_texts) == ("adamw", "constant", True, "head")
    subject = "The two texts of a pair were encoded together, and" if kind == "domains" else "Texts were"
    claims = {
        r"We fine-tuned (\S+) \(revision (\w+)\)": (s.model, stored.setup["revision"][:12]),
        rf"{subject} cut to at most (\d+) tokens": (s.max_length,),
        r"Each stage trained (.+) and the classification head with a fresh AdamW optimiser \(Loshchilov and Hutter, "
        r"2019\), using (?:a constant learning rate of (\S+), )?(?:a rate of (\S+) for the head, )?a weight decay of "
        r"(\S+), gradients clipped to a norm of (\S+) and batches of (\d+)": (
            *(layers, rate, head, s.weight_decay, s.clip_norm, s.batch_size),
        ),
        rf"A stage stopped after (\d+) epochs without a better (\w+) on the validation set of its own {unit}s, "
        r"or after (\d+) epochs, and kept the weights of its best epoch": (
            s.patience,
            s.stop_on,
            s.max_epochs,
        ),
    }
    if stored.corpus["task"] == "multi-label":
        split = {"train": "training", "validation": "validation"}[s.threshold_on]
        claims[r"Each run had one decision threshold for all labels, tuned for micro-F1 on the (\w+) set .*"] = (split,)
    if stored.study["preset"] == "bertastic":
        follows = r"The settings follow BERTastic \(Mahmoud.*\), except that the batch size was (\d+) rather than 16"
        claims |= {follows: (s.batch_size,), "Where that paper leaves a detail open, the choice is ours": ()}
    return claims


def mean_validation(db, **wanted):
    """From the table scores, which lists every run by itself."""
    rows = [row for row in build_table(db, "scores").rows if row["split"] == "validation" and row["zero_shot"] == 0]
    return fmean(row["micro_f1"] for row in rows if row["seed"] < 3 and all(row[k] == v for k, v in wanted.items()))


def comparison_claims(db, stored, kind):
    unit, first, later = stored.unit, [0, 1, 2], [3, 4, 5]
    orders = stored.orders(first)
    each = "in stages" if kind == "domains" else "one language at a time, in stages"
    claims = {
        rf"To test the effect of order, we fine-tuned {each} that each began from the weights of the last .*": (),
        "The baseline, shuffled, was fine-tuned in a single stage on the same training documents as the order, "
        f"with its {unit}s mixed at random": (),
        "Under the same settings, runs of one seed had the same splits and initial weights": (),
    }
    paths = {run["id"]: reads.paths(db, [run["id"]])[run["id"]] for run in stored.runs}
    for run in stored.runs:
        path = paths[run["id"]]
        assert [stage.parent for stage in path] == [None, *(stage.key for stage in path[:-1])]
        assert run["arm"] != "shuffled" or [set(stage.step.languages) for stage in path] == [stored.trained]
        assert stored.setups[run["setup"]]["validation"] == next(
            setup["validation"] for setup in stored.setups.values() if setup["seed"] == run["seed"]
        )
    if kind == "search":
        sizes = [len(stored.orders([seed])) for seed in first]
        [winner] = stored.orders(later)
        assert winner == max(stored.orders([2]), key=lambda order: mean_validation(db, order=order))
        assert stored.seeds("shuffled") == first + later
        return claims | {
            r"We searched (\d+) orders by successive halving, .* by mean validation micro-F1": (len(orders),),
            r"The search used 3 seeds \(0 to 2\), which trained (\d+) → (\d+) → (\d+) orders": tuple(sizes),
            "The winner was (.+)": (arrows(winner),),
            r"We tested it against the baseline on 3 seeds \(3 to 5\) that played no part in choosing it": (),
        }
    claims[r"We ran every configuration with 3 seeds \(0 to 2\)"] = ()
    assert set(Counter(run["name"] for run in stored.runs if run["seed"] in first).values()) == {3}
    if kind == "sweep":
        confirmed = {run["arm"]: stored.settings_of(run).learning_rate for run in stored.runs if run["seed"] in later}
        for arm, rate in confirmed.items():
            assert rate == max([1e-5, 3e-5], key=lambda value: mean_validation(db, arm=arm, learning_rate=value))
        assert stored.seeds("ordered") == first + later
        return claims | {
            "The order was (.+)": (arrows(orders[0]),),
            r"We swept the learning rate over (\S+) and (\S+)": (1e-5, 3e-5),
            r"By mean validation micro-F1, we chose (\S+) for shuffled and (\S+) for "
            "ordered": (confirmed["shuffled"], confirmed["ordered"]),
            r"We tested the chosen values on 3 seeds \(3 to 5\) that played no part in choosing them": (),
        }
    claims[r"The (\d+) orders were (.+)"] = (len(orders), set(map(arrows, orders)))
    if kind == "plain":
        assert '"paper"' in stored.study["definition"]
        return claims | {"We took the orders from BERTastic": ()}
    assert Counter(len(paths[run["id"]]) for run in stored.runs if run["arm"] == "single") == {
        1: 3 * len(stored.trained)
    }
    return claims | {
        "A stage that is written with a plus sign mixed those domains": (),
        "Where an order names a domain again, it trained on the same documents again": (),
        "The arm single trained on one domain alone, in a separate run for each": (),
    }


def closing_claims(db, stored, kind):
    tested = [row for row in build_table(db, "sweep" if kind == "sweep" else "verdict").rows if row.get("level")]
    assert max(row["level"] for row in tested) * len(tested) >= 0.03 and stored.study["looks"] == 1
    [environment] = [json.loads(text) for text in {stage["environment"] for stage in stored.stages}]
    grouped = ", counting each group of related documents once" if stored.documents[0][5] else ""
    claims = {
        f"We report test micro-F1, and means weight every trained {stored.unit} equally": (),
        r"Differences were paired by seed, over (\d+) seeds": (3,),
        f"Their t-intervals add the variance over seeds to a jackknife variance over test documents{grouped}": (),
        "To allow .* a level of 3% .* and 0.3% at any other, and this was the first planned look": (),
        r"In all, (\d+) distinct stages took (\S+) minutes to train and score on (\w+) in (\w+), with PyTorch (\S+) "
        r"\(Paszke et al., 2019\) and Transformers (\S+) \(Wolf et al., 2020\)": (
            len(stored.stages),
            round(sum(stage["seconds"] for stage in stored.stages) / 60, 1),
            *(environment[key] for key in ("device", "precision", "torch", "transformers")),
        ),
    }
    if len(tested) > 1:
        claims[r"We corrected the (\d+) contrasts together by Holm's method \(Holm, 1979\)"] = (len(tested),)
    capped = sum(stage["hit_cap"] for stage in stored.stages)  # each is the last stage of one run
    if capped:
        claims[r"In (\d+) of (\d+) runs, a stage reached the limit on epochs"] = (capped, len(stored.runs))
    return claims


def agrees(said, expected):
    if isinstance(expected, set):
        return items(said) == expected
    if isinstance(expected, int | float):
        return float(said) == pytest.approx(expected)
    return said == expected


@pytest.mark.parametrize("kind", KINDS)
def test_each_sentence_agrees_with_the_database(db, kind):
    plant_paper_study(db, kind)
    stored = Stored(db)
    claims = data_claims(stored) | training_claims(stored, kind)
    claims |= comparison_claims(db, stored, kind) | closing_claims(db, stored, kind)
    selection = Selection(db, reads.runs(db), TableOptions())
    paragraphs = methods(selection, build_table(db, "verdict"), build_table(db, "sweep"))
    for sentence in (as_text(pieces) for paragraph in paragraphs for pieces in paragraph):
        patterns = [pattern for pattern in claims if re.fullmatch(rf"{pattern}\.", sentence)]
        assert len(patterns) == 1, f"No claim checks this sentence: {sentence}"
        said, expected = re.fullmatch(rf"{patterns[0]}\.", sentence).groups(), claims.pop(patterns[0])
        assert all(map(agrees, said, expected)) and len(said) == len(expected), (sentence, expected)
    assert not claims


@pytest.mark.parametrize(
    ("studies", "said", "unsaid"),
    [
        (
            [{"sweep": {"optimizer": ["adam", "adamw"], "patience": [0, 3]}, "settings": {"max_epochs": 7}}],
            ["optimiser over adam and adamw", "limit on epochs was 7", "we chose (adam"],
            ["fresh Adam", "A stage stopped", "Each stage ran"],
        ),
        (
            [{"name": "slow", "seeds": 2}, {"name": "fast", "first_seed": 2, "settings": {"learning_rate": 3e-5}}],
            ["For slow, we", "For fast, we", "not every configuration had each", "no test of significance"],
            ["Holm", "study 1"],
        ),
        ([{"orders": ["search"], "seeds": 3}], ["has not ended"], ["winner was"]),
        (
            [{"arms": "untrained", "settings": {"validation_share": 0.125}}],
            ["untrained class", "12.5%"],
            ["Each stage"],
        ),
        (
            [{"settings": {"trainable_layers": 1, "replay": 0.2, "adam_epsilon": 1e-6}}],
            ["the top layer and", "replayed 20%", "epsilon was 1e-6", "The order was en → fr → de."],
            ["1 layers", "1 order", "settings follow"],
        ),
        (
            [{"settings": {"trainable_layers": 0, "learning_rate": 2e-5, "head_learning_rate": 0.01}}],
            ["head alone", "a constant learning rate of 0.01"],
            ["2e-5", "for the head"],
        ),
        (
            [{"preset": "exist-xlmr", "arms": "shuffled"}],
            ["25 epochs of masked", "ran for 3 epochs", "XLM-R system (Schütz et al., 2021)."],
            ["except that", "effect of order", "baseline"],
        ),
    ],
)
def test_the_methods_claim_only_what_ran(db, studies, said, unsaid):
    corpus = planted.invented_corpus(task="single-label", labels=("non-sexist", "a", "b"))
    ids = [planted.plant(db, planted.make_plan(corpus, **fields)) for fields in studies]
    text = methods_section(db, ids)
    assert [words for words in (*said, *unsaid) if words in text] == said, text


def test_a_measured_order_is_named_with_its_rule_and_the_pilot_is_no_seed(db):
    study = planted.plant(db, planted.make_plan(planted.invented_corpus(), orders=["easiest-first"], seeds=3))
    planted.plant_what_follows(db, study)
    [order] = {run.order for run in reads.runs(db) if run.arm == "ordered"}
    text = methods_section(db)
    assert f"{' → '.join(order)} ran from the easiest to the hardest" in text and "On a pilot seed" in text
    assert "3 seeds (0 to 2)" in text and "The arm single" not in text


def test_a_launch_with_more_seeds_makes_a_later_look(db):
    study = planted.plant(db, planted.make_plan(planted.invented_corpus(), seeds=3))
    planted.plant(db, planted.make_plan(planted.invented_corpus(), seeds=4))
    assert "this was the first planned look" in methods_section(db, [study])
    text = methods_section(db)
    assert "this was not the first planned look" in text and "over 4 seeds" in text
