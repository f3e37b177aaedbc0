"""What a table tells its reader to do next, and leaving that out."""

import re
from collections.abc import Iterable


def add_arms(purpose: str, *arms: str) -> str:
    return (
        f"For {purpose}, add or finish the {'arm' if len(arms) == 1 else 'arms'} {' and '.join(arms)}, with the same "
        "settings, languages and seeds. Launch the study again with more arms: what is trained is reused."
    )


_ADVICE = re.compile(
    r"^(?:Next: |For [^.]*, add or finish |With two orders and two seeds |CSV and JSON |Or add is ).*"
    r"|(?:, and the order search|: launch with|: ask for a corrected|: `framing-tui|: the table ).*?(?=\.(?: |$))"
    r"|(?:^| )(?:The tables? [a-z]+ |`framing-tui |Raise max|Launch |To train all|Report the ext|The orders williams)"
    r".*?\.(?= |$)"
)
_CAVEAT = re.compile(
    r"^WARNING|^Provisional|^Without results|^No verdict|collapsed|undertrained|left out|leaves out|not the comparison"
    r"|fully correlated|set apart|weights (that )?are not|its dev split|at an end of|headlines differ"
    r"|more such differences"
)


def without_advice(notes: Iterable[str]) -> list[str]:
    """What a paper's reader needs of them: the caveats, and nothing on how to work the tool."""
    return [kept for note in notes if (kept := _ADVICE.sub("", note).strip())]


def is_caveat(note: str) -> bool:
    """Whether it is about these results, and not about how to read any such table."""
    return bool(_CAVEAT.search(note))
