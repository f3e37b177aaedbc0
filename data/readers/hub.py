"""Data sets on the Hugging Face Hub, as `hf:NAME`. NAME may be a local copy of a repository."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.errors import AmbiguousColumn, InputError
from framing.data.languages import find_language
from framing.data.options import ReadOptions
from framing.data.parsing.names import codes_in_parallel, language_in, language_of, named_parts, split_in
from framing.data.parsing.raw_table import RawTable, Reading
from framing.data.parsing.report import Report
from framing.data.progress_bars import lock_by_thread
from framing.data.readers import delimited
from framing.data.readers.arrow import arrow_table
from framing.data.wording import quote, some

PREFIX = "hf:"
_MOST_LANGUAGES_BY_DEFAULT = 30
_DEFAULT_LANGUAGES = ("en", "fr", "de", "it", "pl", "ru", "es", "el", "ka")
_CSV_OPTIONS_WE_COVER = {"sep", "delimiter", "features", "quoting", "keep_default_na", "na_filter"}


def recognises(source: str) -> bool:
    return source.startswith(PREFIX)


def read(source: str, options: ReadOptions, report: Report) -> Reading:
    name = source.removeprefix(PREFIX).strip()
    if not name:
        raise InputError("hf: needs the name of a data set, as in hf:Davlan/sib200.")

    import datasets

    lock_by_thread()
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        tables = []
        available = datasets.get_dataset_config_names(name)
        trusted = codes_in_parallel([subset] for subset in available)
        for subset in _choose_subsets(source, available, trusted, options, report):
            # The library's own cache would serve a local repository's old rows after its files have changed.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                parts = _read_subset(source, _builder(name, subset, scratch), options, report)
            for table in named_parts(parts, report):
                table.language = table.language or language_in([subset], trusted)
                tables.append(table)
    except InputError:
        raise
    except Exception as error:  # datasets passes on the errors of its HTTP client, file systems and parsers alike.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        if cause.startswith("Dataset scripts"):
            raise InputError(
                f"{source} is built by a script, which is never run. Download its files and give their folder."
            ) from None
        raise InputError(
            f"{source} cannot be fetched ({cause}). Check its name and that the Hub can be reached. "
            "Offline, download it elsewhere and give its folder."
        ) from None
    return Reading(tables)


def _choose_subsets(
    source: str, available: list[str], trusted: set[str], options: ReadOptions, report: Report
) -> list[str]:
    cause = "has several subsets"
    if options.subsets:
        chosen = list(dict.fromkeys(filter(None, map(str.strip, options.subsets.split(",")))))
        missing = [name for name in chosen if name not in available]
        if not missing:
            return chosen
        cause = f"has no subset {quote(missing[0])}"
    elif len(available) == 1:
        return available
    else:
        chosen = [name for name in available if language_of(name, trusted)]
        if len(chosen) > _MOST_LANGUAGES_BY_DEFAULT:
            chosen = [name for name in chosen if find_language(name) in _DEFAULT_LANGUAGES]
        if chosen and len(chosen) < len(available):
            report.warn(
                f"Of {len(available)} subsets, {some(chosen, 9)} are read. Choose others with --set subsets=A,B."
            )
        if chosen:
            return chosen
    message = f"{source} {cause}. Choose from {some(available, 20)} with --set subsets=A,B."
    raise AmbiguousColumn(message, "subsets", available)


def _builder(name: str, subset: str, scratch: str) -> Any:
    import datasets

    builder = datasets.load_dataset_builder(name, subset, cache_dir=scratch)
    if builder.name == "csv" and not _is_plain_csv(builder) and builder.config.na_values is None:
        # Only an empty cell is a gap: "NA", "None" and "null" are labels and texts.
        return datasets.load_dataset_builder(name, subset, cache_dir=scratch, keep_default_na=False, na_values=[""])
    return builder


def _read_subset(source: str, builder: Any, options: ReadOptions, report: Report) -> list[RawTable]:
    import datasets

    limits.check_size(source, size=builder.info.dataset_size or 0)
    parts: list[tuple[str, RawTable]] = []
    if _is_plain_csv(builder):
        # The library's own CSV loader drops an id's zeros, takes "NA" for a gap and lets a stray quote swallow rows.
        for split, files in builder.config.data_files.items():
            for file in datasets.DownloadManager().download(list(files)):
                parts += [(str(split), table) for table in delimited.read(Path(file), options, report)]
    else:
        builder.download_and_prepare()
        for split, part in builder.as_dataset().items():
            origin = f"{source}, subset {quote(builder.config.name)}, split {quote(str(split))}"
            parts.append((str(split), arrow_table(origin, part.with_format("arrow")[:], part.features)))
    for split, table in parts:
        table.split, table.language = split_in([split]), language_in([split])
    return [table for _, table in parts]


def _is_plain_csv(builder: Any) -> bool:
    """Not so where the data set's card says how to read the files or names the classes, or they are compressed."""
    import datasets

    if builder.name != "csv":
        return False
    covered = {field.name for field in dataclasses.fields(datasets.BuilderConfig)} | _CSV_OPTIONS_WE_COVER
    others = (field for field in dataclasses.fields(builder.config) if field.name not in covered)
    if any(getattr(builder.config, field.name) != field.default for field in others):
        return False
    if any(hasattr(feature, "names") for feature in (builder.info.features or {}).values()):
        return False
    return all(file.endswith((".csv", ".tsv")) for files in builder.config.data_files.values() for file in files)
