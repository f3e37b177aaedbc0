import pypdf
import pytest

from tests.support import planted
from tests.tui.driving import dashboard, press, screen_text, type_in, until


@pytest.fixture
def db(db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(), seeds=3))
    return db


async def test_a_figure_is_written_across_the_page_with_its_caption(db, tmp_path):
    async with dashboard(db, "compare", (80, 24)) as pilot:
        await press(pilot, "g", "home", "w", "c")
        assert "Width: the whole page. Caption: in the picture." in screen_text(pilot.app)
        await press(pilot, "enter")
        await type_in(pilot, str(tmp_path / "verdict.pdf"))
        await until(pilot, "The effect of the order")
        await press(pilot, "l")
        assert r"\begin{figure*}" in pilot.app.clipboard and r"\includegraphics{verdict.pdf}" in pilot.app.clipboard
    [page] = pypdf.PdfReader(tmp_path / "verdict.pdf").pages
    assert page.mediabox.width / 72 * 2.54 == pytest.approx(16, abs=0.01)
    assert "The effect of the order" in page.extract_text()


async def test_the_methods_section_and_a_table_with_chosen_columns_are_exported(db, tmp_path):
    async with dashboard(db, "compare", (80, 24)) as pilot:
        await press(pilot, "r")
        await type_in(pilot, str(tmp_path / "methods.tex"))
        await until(pilot, (tmp_path / "methods.tex").exists)
        await press(pilot, "e")
        await type_in(pilot, str(tmp_path / "table.tex"))
        await press(pilot, "end", "enter")
        await type_in(pilot, "fr,en")
        await press(pilot, "enter")
    assert r"\citep{holm1979simple}" in (tmp_path / "methods.tex").read_text()
    assert r"Run & fr & en \\" in (tmp_path / "table.tex").read_text()
