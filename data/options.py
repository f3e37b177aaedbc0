"""Declares the settings that say how a source is read."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def as_values(value: Any) -> Any:
    """Read a list from text with commas between its values, or from JSON where the values themselves have commas."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [part.strip() for part in value.split(",") if part.strip()]


def _as_mapping(value: Any) -> Any:
    """Read a mapping from text such as `old:new,other:new`, or from a JSON object."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    pairs = [str(part).partition(":") for part in as_values(value)]
    if not all(colon for _, colon, _ in pairs):
        raise ValueError("write pairs such as old:new,other:new, or a JSON object")
    return {old.strip(): new.strip() for old, _, new in pairs}


Names = Annotated[tuple[str, ...], BeforeValidator(as_values)]
NameMap = Annotated[dict[str, str], BeforeValidator(_as_mapping)]


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    text_column: str = Field(default="", description="The column that holds the text. Found by its name when empty.")
    label_column: str = Field(
        default="",
        description="The column that holds the labels, or several 0/1 columns joined by commas. "
        "Found by its name when empty.",
    )
    id_column: str = Field(
        default="", description="The column of ids. Found by its name when empty; `none` makes new ids."
    )
    language_column: str = Field(
        default="", description="The column of languages. Found by its name when empty; or `none`."
    )
    split_column: str = Field(default="", description="The column of splits. Found by its name when empty; or `none`.")
    group_column: str = Field(
        default="",
        description="The column whose equal values stay on one side of a split. Found by its name when empty; "
        "translations are found without it. `id` groups by id, and `none` says that no rows belong together.",
    )
    order_column: str = Field(
        default="", description="The column whose values are ordered, such as domain or year. By default, the language."
    )
    pair_column: str = Field(
        default="", description="The second text of a sentence pair. Found by its usual names when empty; or `none`."
    )
    files: Names = Field(
        default=(),
        description="Which files of a folder to read, as patterns joined by commas, such as {language}/{split}.tsv. "
        "Put test=, de= or skip= before a pattern to give its files a split or a language, or to leave them out.",
    )
    language: str = Field(default="", description="The language of a source that does not name one.")
    task: Literal["auto", "multi-label", "single-label"] = Field(
        default="auto", description="Whether a document may have several labels. `auto` looks at the training rows."
    )
    label_separator: str = Field(
        default="",
        description="What separates the labels in one cell, or `space`, or `none`. Found from the rows when empty.",
    )
    subtask: int = Field(
        default=2,
        ge=1,
        le=2,
        description="SemEval: 1 is genre, 2 framing. EXIST and EDOS: 1 is sexist or not, 2 the category.",
    )
    test_share: float = Field(
        default=0.2,
        gt=0,
        lt=1,
        description="The share held out for scoring, where a corpus has no labelled test or dev split.",
    )
    encoding: str = Field(
        default="", description="The encoding of text files that are not UTF-8, such as cp1250. Detected when empty."
    )
    quoting: Literal["auto", "csv", "single", "none"] = Field(
        default="auto",
        description="Whether the fields of a CSV or TSV file are enclosed in double quotation marks (`csv`) or in "
        "single ones (`single`), or whether such marks are text (`none`).",
    )
    subsets: str = Field(
        default="", description="The subsets (configurations) of a Hub data set to read, joined by commas."
    )
    column_names: Names = Field(default=(), description="The columns of a file that has no header, such as text,label.")
    label_map: NameMap = Field(
        default={}, description="Rename, join or drop labels, such as Sport:sport,other: (* is every other label)."
    )
    language_map: NameMap = Field(
        default={}, description="Rename, join or drop languages, such as zh-TW:zh,fr: (* is every other language)."
    )
    skip_bad_rows: bool = Field(default=False, description="Leave out faulty rows, and say how many and where.")
    join_labels: bool = Field(
        default=False, description="Rows with the same text are one document, with all of their labels."
    )
    deduplicate: bool = Field(
        default=False, description="Keep one copy of each text in a language: the held-out one, if there is one."
    )
    copies: Literal["auto", "together", "apart"] = Field(
        default="auto",
        description="Copies of a text stay on one side of the tool's splits. `apart` splits as the first release did.",
    )
    overlap: Literal["drop", "keep"] = Field(
        default="drop",
        description="`drop` leaves out training rows whose text or group is also held out. `keep` trains on the "
        "official split as it is.",
    )

    @property
    def may_be_parallel(self) -> bool:
        """Whether to look for rows that translate each other. `group_column=none` turns that search off."""
        return self.group_column.strip().lower() != "none"
