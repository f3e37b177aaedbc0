import io
import math

import numpy as np
import pypdf
import pytest
from scipy import stats

from framing.data.errors import InputError
from framing.engine.results.figures import paper
from framing.engine.services.figures import FIGURES, draw_figure, figure_table, write_figure
from framing.engine.services.tables import build_table
from framing.engine.store.database import Database
from tests.support import planted

ODD = ("<script>", "$x^$", "=1+1", "50%_a")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    db, corpus = Database(tmp_path_factory.mktemp("figures") / "runs.db"), planted.invented_corpus(labels=ODD)
    planted.plant(db, planted.make_plan(corpus, orders=["en,fr,de"], sweep={"replay": [0, 0.2]}, seeds=3))
    planted.plant(db, planted.make_plan(corpus, orders=["williams"], seeds=3))
    return db


def drawn(db, name):
    table = figure_table(db, name, [1 if name == "sweep" else 2])
    return table, draw_figure(name, table)[0]


def marks(axes):
    """The x of each dot, and the ends of each bar."""
    data = [tuple(line.get_xdata()) for line in axes.lines if line.get_transform() == axes.transData]
    return [xs[0] for xs in data if len(xs) == 1], [xs for xs in data if len(xs) == 2]


@pytest.mark.parametrize("name", FIGURES)
def test_each_is_one_column_wide_vector_and_has_its_fonts(study, name):
    [page] = pypdf.PdfReader(io.BytesIO(drawn(study, name)[1].as_bytes("pdf"))).pages
    assert page.mediabox.width / 72 * 2.54 == pytest.approx(7.7, abs=0.01)
    assert not page.images
    for font in page["/Resources"]["/Font"].values():
        assert "/FontFile2" in font.get_object()["/DescendantFonts"][0]["/FontDescriptor"]
    assert all(word in page.extract_text() for word in (ODD if name == "data" else ()))


@pytest.mark.parametrize(("name", "key"), [("verdict", "estimate"), ("ranking", "validation")])
def test_dots_and_bars_are_the_tables(study, name, key):
    table, figure = drawn(study, name)
    rows = [row for row in table.rows if row.get(key) is not None]
    dots, bars = marks(figure.axes[0])
    assert dots == pytest.approx([100 * row[key] for row in rows])
    ends = [[100 * row.get(end, math.nan) for end in ("low", "high")] for row in rows]
    np.testing.assert_allclose(bars, ends)


def test_the_last_positions_interval_is_the_verdicts_uncorrected_one_for_the_last_language(study):
    table, figure = drawn(study, "position")
    [mean] = [row for row in table.rows if row["name"] == "mean"]
    [last] = [row for row in build_table(study, "verdict").rows if row["contrast"] == "last-shuffled"]
    error = (last["seed_variance"] + last["document_variance"]) ** 0.5
    expected = stats.t.interval(0.95, last["df"], last["estimate"], error)
    assert [mean["position_3_low"], mean["position_3_high"]] == pytest.approx(expected)
    assert figure.axes[0].collections[0].get_segments()[2][:, 1] / 100 == pytest.approx(expected)
    for row in table.rows[-3:-1]:
        assert (row["position_2_low"] + row["position_2_high"]) / 2 == pytest.approx(row["position_2"])


def test_a_script_without_a_font_gives_one_warning(db, tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(paper.font_manager, "findSystemFonts", list)
    planted.plant(db, planted.make_plan(planted.invented_corpus(labels=("日本", "政治"))))
    [warning] = write_figure(db, "data", tmp_path / "data.png")
    assert "日" in warning and not recwarn.list


@pytest.mark.parametrize(("name", "file", "cause"), [("sweep", "a.pdf", "sweeps nothing"), ("data", "a.jpg", ".svg")])
def test_what_cannot_be_drawn_says_why_and_writes_nothing(study, tmp_path, name, file, cause):
    with pytest.raises(InputError, match=cause):
        write_figure(study, name, tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_a_folded_label_keeps_its_number_whole():
    assert paper.label("head_learning_rate=0.001 en", 22) == "head_learning_rate=\n0.001 en"
