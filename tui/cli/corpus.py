"""Defines the `data` command, which reads a corpus and shows what is in it."""

from pathlib import Path
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.tui.cli.common import JsonOption, SetOption, say, show, show_columns, show_json

commands = typer.Typer()
_LONGEST_BAR = 30


@commands.command()
def data(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A file, a folder, hf:NAME, or demo.")],
    assignments: SetOption = None,
    as_json: JsonOption = False,
    db: Annotated[Path | None, typer.Option("--db", hidden=True)] = None,
) -> None:
    """Read a corpus, and show what is in it, or what is wrong with it.

    It lists every file and every column with its role, so that you can check the reading before you train.
    """
    from framing.data.summary import describe
    from framing.engine.services import inspection
    from framing.engine.services.export import render
    from framing.engine.services.settings import parse_assignments

    values = parse_assignments(assignments or [])
    corpus, counts = inspection.inspect(source, values)
    if as_json:
        for warning in corpus.warnings:
            say(f"Warning: {warning}")
        show_json(describe(corpus))
        return
    show(f"{corpus.name}: {corpus.task}, {len(corpus.labels)} labels, scored on {corpus.scored_split}")
    show(f"Fingerprint {corpus.fingerprint}\n")
    for table in (
        counts,
        inspection.files_table(corpus.files, corpus.left_out),
        inspection.columns_table(corpus.columns),
    ):
        print(render(table, "text"))
    histogram, shares = inspection.label_views(corpus, "train")
    most = max(bar.number for bar in histogram.bars) or 1
    show("Training documents by label\n")
    show_columns(
        [[bar.label, str(bar.number), "█" * round(_LONGEST_BAR * bar.number / most)] for bar in histogram.bars]
    )
    print(f"\n{render(shares, 'text')}", flush=True)
    try:
        _, lengths = inspection.length_views(corpus, inspection.settings_for(source, values))
    except InputError as error:
        say(str(error.within("Text lengths are not shown")))
    else:
        print(render(lengths, "text"), end="")
