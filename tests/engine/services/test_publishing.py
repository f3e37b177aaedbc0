"""The report, and the tables for a paper."""

import html
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

from framing.data.errors import InputError
from framing.data.notes import Note
from framing.engine.results.formats.captions import caption_of
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.answer import study_answer
from framing.engine.services.export import render, shaped, write_table
from framing.engine.services.report import write_report
from framing.engine.services.tables import build_table
from tests.engine.results.reference import any_table
from tests.engine.services.paper_studies import plant_paper_study
from tests.support import command, planted
from tests.support.command import tiny_flags

ODD = ("<script>", "$x^$", "=1+1", "50%_a", "日本 é")
SUMMARIES = [name for name in TABLES if name not in ("scores", "epochs", "predictions", "provenance")]


@pytest.fixture
def odd(db):
    corpus = planted.invented_corpus(labels=ODD, name="<script>.csv", parallel=False, notice="Model-written.")
    plan = planted.make_plan(corpus, name=" ".join(ODD), orders=["williams"], seeds=3, settings={"batch_size": 4})
    planted.plant(db, plan, result=lambda path: {"hit_cap": True}, probabilities=collapsing_early)
    return db


def collapsing_early(block):
    """The first two stages of the orders that begin with English give every document the same labels."""
    if block.path[0].step.languages == ("en",) and len(block.path) < 3:
        return np.full(block.gold.shape, 0.9)
    return planted.plausible(block)


def test_the_report_opens_with_the_answer_and_states_each_caveat_once(odd, tmp_path):
    write_report(odd, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and not re.search(r"(src|href)=\"(?!data:)", page)
    assert page.count("<img ") == 9
    assert html.unescape(re.search(r"</h1>\s*<p[^>]*>(.*?)</p>", page)[1]) == study_answer(odd, 1).sentence
    text = html.unescape(page)
    for words in (" ".join(ODD), "batches of 4", "PyTorch 2.13.0", "Sture Holm", "Mahmoud"):
        assert words in text
    caveats = text[: text.index("<h2>Methods")]
    assert [caveats.count(words) for words in ("undertrained", "earlier stages collapsed", "Model-written.")] == [1] * 3


def test_a_caveat_about_one_table_stands_with_it_and_not_with_the_answer(db, tmp_path):
    """The table rules leaves out the seed that measured the languages, so it has two seeds and the verdict three."""
    plan = planted.make_plan(planted.invented_corpus(), orders=["williams"], arms="ordered,shuffled,untrained", seeds=3)
    planted.plant(db, plan)
    write_report(db, tmp_path / "report.html")
    top, _, tables = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<img ")
    assert "No verdict is possible below 3 seeds" in tables and "No verdict" not in top


def test_a_proposed_table_is_of_the_same_studies_and_metric(db):
    for first_seed in (0, 3):
        planted.plant(db, planted.make_plan(planted.invented_corpus(), seeds=3, first_seed=first_seed))
    table = build_table(db, "verdict", [1, 2], metric="macro_f1")
    proposed = [fix.instruction() for note in table.notes for fix in note.fixes]
    assert "run `framing-tui table power --metric macro_f1 --study 1 --study 2`" in proposed


@pytest.mark.slow
def test_the_reports_command_finds_every_stage_trained(db, tmp_path, tiny_model, single_label_file):
    flags = [
        *tiny_flags(single_label_file, tiny_model),
        "--order",
        "fr,en",
        "--first-seed",
        2,
        "--sweep",
        "replay=0,0.5",
    ]
    command.run(db, "run", *flags)
    command.run(db, "report", "-o", tmp_path / "report.html")
    [line] = re.findall("<pre>(.*)</pre>", (tmp_path / "report.html").read_text(encoding="utf-8"))
    again = command.run_json(db, *shlex.split(html.unescape(line))[1:], "--dry-run", "--json")
    assert (again["runs"], again["stages_to_train"]) == (4, 0)


def test_a_caption_has_the_caveats_and_no_advice_or_run_ids(odd):
    sentences = [sentence for name in SUMMARIES for sentence in caption_of(any_table(odd, name))]
    advice = r"framing-tui|--|[Ll]aunch|[Tt]he tables? [a-z]+ (has|lists|says)|Raise|Next|[Rr]uns? \d|: \d+, \d"
    assert [sentence for sentence in sentences if re.search(advice, sentence)] == []
    for form in ("tex", "tex-fragment"):
        assert "may be undertrained" in render(build_table(odd, "verdict"), form)


def test_a_notes_kind_decides_whether_it_is_in_a_caption_whatever_its_words(odd):
    notes = [Note("caveat", "Launch tweets is set apart."), Note("advice", "Two runs collapsed.")]
    text = render(replace(build_table(odd, "compare"), notes=notes), "tex-fragment")
    assert "Launch tweets is set apart." in text and "collapsed" not in text


def test_a_fragment_has_a_label_and_each_columns_best_score_in_bold(odd):
    table = build_table(odd, "compare")
    text, best = render(table, "tex-fragment"), max(row["mean"] for row in table.rows if row["measure"] == "score")
    assert r"\label{tab:compare}" in text and "documentclass" not in text
    narrow = render(shaped(table, "mean", 3), "tex-fragment")
    assert re.findall(r"\\textbf\{(.*?)\}", narrow) == [f"{100 * best:.3f}"]


def test_nine_languages_are_one_tabular_with_one_decimal_and_the_zero_shot_ones_grouped(db):
    plant_paper_study(db, "plain")
    text = render(build_table(db, "compare"), "tex-fragment")
    body = text[: text.index(r"\caption")]
    assert body.count(r"\begin{tabular}") == text.count(r"\begin{tabular}") == 1
    assert r"\multicolumn{6}{c}{Trained} & \multicolumn{4}{c}{Zero-shot*}" in body
    assert "Mean & en & fr & de & it & pl & ru & es & el & ka & Mean" in body
    assert {len(digits) for digits in re.findall(r"\d\.(\d+)", body)} == {1}


def test_columns_are_chosen_by_field_or_heading_and_the_rows_keep_their_names(db):
    plant_paper_study(db, "domains")
    table = build_table(db, "compare")
    chosen = shaped(table, '"news, local",mean,Mean,seeds,arm')
    assert [column.title for column in chosen.columns] == ["Run", "news, local", "mean", "Mean", "Seeds", "arm"]
    assert render(shaped(table, "legal"), "csv").splitlines()[0] == "name,legal,legal_sd"
    with pytest.raises(InputError, match="Did you mean legal"):
        shaped(table, "legl")
    with pytest.raises(InputError, match="from 0 to 6"):
        shaped(table, decimals=-1)


@pytest.mark.slow
def test_the_commands_print_what_goes_into_a_paper(odd, tmp_path):
    caption, said = command.run(odd, "figure", "verdict", "--width", "page", "-o", tmp_path / "verdict.pdf")
    assert caption.startswith("The effect of the order") and "undertrained" in caption and "Wrote" in said
    table, _ = command.run(odd, "table", "compare", "--format", "tex-fragment", "--columns", "fr", "--decimals", "0")
    assert r"Run & fr \\" in table and not re.search(r"\d\.\d", table[: table.index(r"\caption")])
    assert r"30\% of the training" in command.run(odd, "methods", "--format", "tex")[0]


@pytest.mark.parametrize(("ending", "instead"), [("pdf", "figure"), ("xlsx", ".csv"), ("html", "report")])
def test_text_under_another_kind_of_name_is_warned_of(db, tmp_path, ending, instead):
    planted.plant(db, planted.make_plan(planted.invented_corpus()))
    [warning] = write_table(build_table(db, "compare"), "text", tmp_path / f"x.{ending}")
    assert "plain text" in warning and instead in warning


def test_means_over_other_languages_do_not_compete_for_bold(db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(), orders=["en,fr", "fr,de"]))
    table = build_table(db, "compare")
    assert render(shaped(table, "mean"), "tex-fragment").count("textbf") == 2
