import re
import shlex
from itertools import pairwise, takewhile

import pytest
import typer

from docs.tools.reference import DOCS, PAGES
from framing.engine.study.settings import TYPED_SETTINGS
from framing.tui.cli import app
from tests.support.engine import tiny_study, train

ALL_PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES)
def test_the_generated_reference_is_current(page):
    assert (DOCS / page).read_text(encoding="utf-8") == PAGES[page](), "run `make reference`"


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_sample_queries_return_rows(db, tiny_model, single_label_file):
    train(db, tiny_study(single_label_file, tiny_model, settings={"max_epochs": 1}))
    queries = re.findall(r"```sql\n(.*?)```", (DOCS / "scripting.md").read_text(encoding="utf-8"), re.DOTALL)
    assert len(queries) >= 2
    assert all(db.rows(query) for query in queries)


def shown_commands():
    """Yield the words of each framing-tui command that stands in a block of shell code."""
    for page in ALL_PAGES:
        for block in re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            for line in re.findall(r"^(?:\$ )?framing-tui\b(.*)", block.replace("\\\n", " "), re.MULTILINE):
                words = shlex.split(line, comments=True)
                yield page.name, list(takewhile(lambda word: word not in ("|", ">", "&&", ";"), words))


def test_every_command_in_the_manual_has_real_flags_and_settings():
    root = typer.main.get_command(app)
    shown = list(shown_commands())
    assert len(shown) > 40
    for page, words in shown:
        command = next((root.commands[word] for word in words[:3] if word in root.commands), root)
        flags = {"--help", *(flag for own in (root, command) for parameter in own.params for flag in parameter.opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags, (page, words)
        assigned = [value.partition("=")[0] for flag, value in pairwise(words) if flag in ("--set", "--sweep")]
        assert set(assigned) <= set(TYPED_SETTINGS), (page, words)
