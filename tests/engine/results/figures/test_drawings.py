import io
import math

import numpy as np
import pypdf
import pytest
from matplotlib.text import Text
from scipy import stats

from framing.data.errors import InputError
from framing.engine.results.figures import paper
from framing.engine.services.figures import FIGURES, FigureRequest, make_figure, save_figure, table_of
from framing.engine.services.tables import build_table
from framing.engine.store.database import Database
from tests.engine.results.reference import row, rows
from tests.engine.services.paper_studies import plant_paper_study
from tests.support import planted

ODD = ("<script>", "$x^$", "=1+1", "50%_a")
NOTICE = "Made up."


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Its studies are a sweep, a balanced design, and one order with replay."""
    db = Database(tmp_path_factory.mktemp("figures") / "runs.db")
    corpus = planted.invented_corpus(labels=ODD, notice=NOTICE)
    planted.plant(db, planted.make_plan(corpus, orders=["en,fr,de"], sweep={"stage_rate_decay": [1, 0.5]}, seeds=3))
    planted.plant(db, planted.make_plan(corpus, name="plain", orders=["williams"], seeds=3))
    planted.plant(db, planted.make_plan(corpus, name="_with replay", settings={"replay": 0.2}, seeds=3))
    return db


def request(name, *studies, **options):
    sides = {"a": "arm=ordered", "b": "arm=shuffled"} if name == "versus" else {}
    return FigureRequest(name, studies or [1 if name == "sweep" else 2], **sides, **options)


def marks(axes):
    """Return the x of each dot, and the ends of each bar."""
    data = [tuple(line.get_xdata()) for line in axes.lines if line.get_transform() == axes.transData]
    return [xs[0] for xs in data if len(xs) == 1], [xs for xs in data if len(xs) == 2]


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in texts(figure)).split())


@pytest.mark.parametrize("name", FIGURES)
def test_each_is_a_readable_vector_column_with_the_notice_and_without_its_caption(db, name):
    drawn = make_figure(db, request(name))
    [page] = pypdf.PdfReader(io.BytesIO(drawn.figure.as_bytes("pdf"))).pages
    assert page.mediabox.width / 72 * 2.54 == pytest.approx(7.7, abs=0.01)
    assert not page.images
    for font in page["/Resources"]["/Font"].values():
        assert "/FontFile2" in font.get_object()["/DescendantFonts"][0]["/FontDescriptor"]
    assert all(word in page.extract_text() for word in (ODD if name == "data" else ()))
    assert min(text.get_size() for text in texts(drawn.figure)) >= 7
    assert NOTICE in words(drawn.figure) and drawn.caption.endswith(NOTICE)
    assert drawn.description[:30] not in words(drawn.figure)
    assert ("95% confidence" in drawn.caption) == (name not in ("stages", "transfer", "data"))


def test_a_figure_can_span_the_page_and_hold_its_caption(db):
    drawn = make_figure(db, request("verdict", width="page", caption=True))
    assert drawn.figure.get_figwidth() * 2.54 == pytest.approx(16)
    assert drawn.caption.replace(" ", "") in words(drawn.figure).replace(" ", "")


def test_the_label_of_a_shared_axis_stays_above_the_caption(db):
    figure = make_figure(db, request("curves", caption=True)).figure
    axis_label, caption = figure.texts
    assert axis_label.get_window_extent().y0 > caption.get_window_extent().y1


@pytest.mark.parametrize(("name", "key"), [("verdict", "estimate"), ("ranking", "validation"), ("rules", "estimate")])
def test_dots_and_bars_are_the_tables(db, name, key):
    listed = [one for one in build_table(db, name, 2).rows if one.get(key) is not None]
    dots, bars = marks(make_figure(db, request(name)).figure.axes[0])
    assert dots == pytest.approx([100 * one[key] for one in listed])
    np.testing.assert_allclose(bars, [[100 * one.get(end, math.nan) for end in ("low", "high")] for one in listed])


def test_versus_draws_the_scores_of_its_table(db):
    listed = rows(build_table(db, "versus", a="study=3", b="study=2 order=en,fr,de"), measure="score")
    figure = make_figure(db, FigureRequest("versus", a="study=3", b="study=2 order=en,fr,de")).figure
    dots, bars = marks(figure.axes[0])
    assert dots == pytest.approx([100 * one["estimate"] for one in listed]) and len(figure.axes) == 2
    np.testing.assert_allclose(bars, [[100 * one["low"], 100 * one["high"]] for one in listed])


def test_the_last_positions_interval_is_the_verdicts_uncorrected_one_for_the_last_language(db):
    table, figure = build_table(db, "position", 2), make_figure(db, request("position")).figure
    mean, last = row(table, name="mean"), row(build_table(db, "verdict", 2), contrast="last-shuffled")
    error = (last["seed_variance"] + last["document_variance"]) ** 0.5
    expected = stats.t.interval(0.95, last["df"], last["estimate"], error)
    assert [mean["position_3_low"], mean["position_3_high"]] == pytest.approx(expected)
    assert figure.axes[0].collections[0].get_segments()[2][:, 1] / 100 == pytest.approx(expected)
    for one in table.rows[-3:-1]:
        assert (one["position_2_low"] + one["position_2_high"]) / 2 == pytest.approx(one["position_2"])


def test_forgetting_has_its_tables_estimates_with_intervals_wider_than_the_seeds_alone_give(db):
    mean = rows(build_table(db, "forgetting", 2), name="backward transfer")[-1]
    dots, bars = marks(make_figure(db, request("forgetting")).figure.axes[0])
    keys = ["en", "fr", "de", "mean"]
    assert dots == pytest.approx([100 * mean[key] for key in keys])
    for key, (low, high) in zip(keys, bars, strict=True):
        assert (high - low) / 2 > 100 * stats.t.ppf(0.975, 2) * mean[f"{key}_sd"] / math.sqrt(3)


def test_the_sweeps_bars_are_t_intervals_over_seeds(db):
    first = build_table(db, "sweep", 1).rows[0]
    expected = stats.t.interval(0.95, 2, 100 * first["validation"], 100 * first["validation_sd"] / math.sqrt(3))
    assert marks(make_figure(db, request("sweep")).figure.axes[0])[1][0] == pytest.approx(expected)


def test_curves_are_each_studys_mean_and_interval_over_its_seeds(db):
    table = table_of(db, request("curves", 2, 3))
    names = list(dict.fromkeys(one["name"] for one in table.rows))
    assert [name.partition(",")[0] for name in names] == ["plain", "_with replay"]
    epochs = rows(build_table(db, "epochs", 3), arm="ordered", stage=2, epoch=3, language="fr")
    scores = [one["val_f1"] for one in epochs]
    point = rows(table, name=names[1], language="fr", stage=2)[2]
    assert len(scores) == 3 and point["examples"] == epochs[0]["examples"]
    assert (point["low"], point["high"]) == pytest.approx(stats.t.interval(0.95, 2, np.mean(scores), stats.sem(scores)))
    drawn = make_figure(db, request("curves", 2, 3))
    assert any(100 * point["score"] in line.get_ydata() for line in drawn.figure.axes[1].lines)
    assert "_with replay" in words(drawn.figure) and "leaves out 5 other" in drawn.warnings[0]


def test_legends_use_the_studies_names(db):
    figure = make_figure(db, request("verdict", 2, 3)).figure
    assert [text.get_text() for text in figure.legends[0].texts] == ["plain", "_with replay"]


def test_stages_has_the_scores_after_each_stage_and_outlines_what_it_trained_on(tmp_path):
    db = Database(tmp_path / "runs.db")
    plant_paper_study(db, "domains")
    table, drawn = build_table(db, "forgetting"), make_figure(db, FigureRequest("stages"))
    columns = [column for column in table.columns if column.language]
    first = [one for one in table.rows if one.get("stage") and one["order"] == table.rows[0]["order"]]
    axes = drawn.figure.axes[0]
    np.testing.assert_allclose(axes.collections[0].get_array(), [[100 * one[c.key] for c in columns] for one in first])
    outlined = {(int(patch.get_y()), columns[int(patch.get_x())].language) for patch in axes.patches}
    assert outlined == {(0, "legal"), (0, "mean"), (1, "news, local"), (2, "R&D_50%"), (3, "legal")}
    assert "each domain" in drawn.caption and "language" not in drawn.caption


def test_a_heat_map_of_many_languages_takes_the_page_or_is_refused(tmp_path):
    db = Database(tmp_path / "runs.db")
    corpus = planted.invented_corpus([f"d{number}" for number in range(30)], (), train=4, test=2, order_column="domain")
    planted.plant(db, planted.make_plan(corpus, arms=["untrained"]), stages=0)
    assert make_figure(db, FigureRequest("data")).width == "page"
    with pytest.raises(InputError, match="--width page"):
        make_figure(db, FigureRequest("data", width="column"))


def test_a_script_without_a_font_gives_one_warning(tmp_path, monkeypatch, recwarn):
    db = Database(tmp_path / "runs.db")
    monkeypatch.setattr(paper.font_manager, "findSystemFonts", list)
    planted.plant(db, planted.make_plan(planted.invented_corpus(labels=("日本", "政治"))))
    [warning] = save_figure(db, FigureRequest("data"), tmp_path / "data.png").warnings
    assert "日" in warning and not recwarn.list


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [
        ("sweep", "a.pdf", "needs a study that sweeps"),
        ("position", "a.pdf", "difficulty of the language.*--order williams"),
        ("ranking", "a.pdf", "two finished orders.*--order williams"),
        ("transfer", "a.pdf", "single"),
        ("rules", "a.pdf", "six orders"),
        ("data", "a.jpg", ".svg"),
    ],
)
def test_what_one_order_cannot_support_is_refused_and_nothing_is_written(db, tmp_path, name, file, cause):
    with pytest.raises(InputError, match=cause):
        save_figure(db, request(name, 3), tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_a_folded_label_keeps_its_number_whole():
    assert paper.label("head_learning_rate=0.001 en", 22) == "head_learning_rate=\n0.001 en"
