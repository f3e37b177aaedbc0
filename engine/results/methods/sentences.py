"""The sentences of a methods section, with the works that they cite, and how they are written as text or LaTeX."""

from collections.abc import Iterable
from typing import NamedTuple

from framing.engine.results.formats.latex_text import escape, for_any_engine


class Reference(NamedTuple):
    key: str
    """Its key in BibTeX."""
    authors: tuple[str, ...]
    """Each is written as "Surname, Given name". The last may be "others"."""
    year: int
    title: str
    venue: str
    pages: str = ""
    is_journal: bool = False

    @property
    def citation(self) -> str:
        """Return it as a sentence cites it: "Holm, 1979"."""
        surnames = [author.partition(",")[0] for author in self.authors]
        if len(surnames) > 2 or surnames[-1] == "others":
            return f"{surnames[0]} et al., {self.year}"
        return f"{' and '.join(surnames)}, {self.year}"

    @property
    def entry(self) -> str:
        """Return it as a list of references has it."""
        names = listed(" ".join(reversed(author.split(", "))) for author in self.authors)
        title = self.title if self.title.endswith("?") else f"{self.title}."
        venue = self.venue if self.is_journal else f"In {self.venue}"
        pages = f", pages {self.pages}" if self.pages else ""
        return f"{names}. {self.year}. {title} {venue}{pages}."

    @property
    def bibtex(self) -> str:
        fields = {
            "author": " and ".join(self.authors).replace("ü", '{\\"u}'),
            "title": f"{{{self.title}}}",  # the second braces keep its capitals
            "journal" if self.is_journal else "booktitle": self.venue,
            "year": str(self.year),
            "pages": self.pages,
        }
        lines = [f"  {name} = {{{value.replace('–', '--')}}}," for name, value in fields.items() if value]
        return "\n".join([f"@{'article' if self.is_journal else 'inproceedings'}{{{self.key},", *lines, "}"])


BERTASTIC = Reference(
    "mahmoud2023bertastic",
    ("Mahmoud, Tarek", "Nakov, Preslav"),
    2023,
    "BERTastic at SemEval-2023 Task 3: Fine-Tuning Pretrained Multilingual Transformers – Does Order Matter?",
    "Proceedings of SemEval-2023",
    "58–63",
)
AIT_FHSTP = Reference(
    "schutz2021automatic",
    ("Schütz, Mina", "others"),
    2021,
    "Automatic Sexism Detection with Multilingual Transformer Models: AIT FHSTP@EXIST2021",
    "CEUR Workshop Proceedings, volume 2943",
)
STRATIFICATION = Reference(
    "sechidis2011stratification",
    ("Sechidis, Konstantinos", "Tsoumakas, Grigorios", "Vlahavas, Ioannis"),
    2011,
    "On the Stratification of Multi-label Data",
    "Proceedings of ECML PKDD 2011",
    "145–158",
)
ADAMW = Reference(
    "loshchilov2019decoupled",
    ("Loshchilov, Ilya", "Hutter, Frank"),
    2019,
    "Decoupled Weight Decay Regularization",
    "Proceedings of ICLR 2019",
)
LORA = Reference(
    "hu2022lora",
    ("Hu, Edward", "others"),
    2022,
    "LoRA: Low-Rank Adaptation of Large Language Models",
    "Proceedings of ICLR 2022",
)
HOLM = Reference(
    "holm1979simple",
    ("Holm, Sture",),
    1979,
    "A Simple Sequentially Rejective Multiple Test Procedure",
    "Scandinavian Journal of Statistics, 6(2)",
    "65–70",
    is_journal=True,
)
TRANSFORMERS = Reference(
    "wolf2020transformers",
    ("Wolf, Thomas", "others"),
    2020,
    "Transformers: State-of-the-Art Natural Language Processing",
    "Proceedings of EMNLP 2020: System Demonstrations",
    "38–45",
)
PYTORCH = Reference(
    "paszke2019pytorch",
    ("Paszke, Adam", "others"),
    2019,
    "PyTorch: An Imperative Style, High-Performance Deep Learning Library",
    "Advances in Neural Information Processing Systems 32",
)

Sentence = tuple[str | Reference, ...]
"""Pieces of text, with a reference wherever one is cited. The last piece ends with the full stop."""
Paragraph = list[Sentence]


def sentence(*pieces: str | Reference) -> Sentence:
    """Make a sentence of these pieces, and add its full stop."""
    return (*pieces, ".")


def listed(values: Iterable[object], separator: str = ",") -> str:
    """Join distinct values as "a, b and c"."""
    texts = list(dict.fromkeys(map(str, values)))
    if len(texts) < 2:
        return "".join(texts)
    last = " and " if separator == "," else f"{separator} and "
    return f"{separator} ".join(texts[:-1]) + last + texts[-1]


def number_text(value: float) -> str:
    """Write a setting's number as papers do: 1e-5, and not 1e-05."""
    return f"{value:.10g}".replace("e-0", "e-")


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def as_text(pieces: Sentence) -> str:
    return "".join(f" ({piece.citation})" if isinstance(piece, Reference) else piece for piece in pieces)


def paragraph_text(paragraph: Paragraph) -> str:
    return " ".join(map(as_text, paragraph))


def as_latex(paragraphs: list[Paragraph]) -> str:
    """Cite with natbib's command, as ACL's style does. `as_bibtex` gives the entries."""
    lines = [r"\providecommand{\citep}{\cite}"]
    for paragraph in paragraphs:
        lines.append(r"\begin{sloppypar}")
        for pieces in paragraph:
            lines.append("".join(f" \\citep{{{p.key}}}" if isinstance(p, Reference) else escape(p) for p in pieces))
        lines.append(r"\end{sloppypar}")
    return for_any_engine(lines)


def cited(paragraphs: list[Paragraph]) -> list[Reference]:
    pieces = (piece for paragraph in paragraphs for pieces in paragraph for piece in pieces)
    return sorted({piece for piece in pieces if isinstance(piece, Reference)})


def as_bibtex(paragraphs: list[Paragraph]) -> str:
    return "\n\n".join(reference.bibtex for reference in cited(paragraphs)) + "\n"
