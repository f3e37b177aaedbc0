"""Reads data sets through the `datasets` library: those on the Hugging Face Hub, and folders with a dataset card.

A source on the Hub is written `hf:NAME`. A dataset card is a README.md whose YAML header declares the data files. A
subset is what the library calls a config, and is often one language.

The library says which files make up each subset and split. Where the card asks for nothing special, our own readers
then read those files, because the library's CSV loader drops an id's leading zeros and lets a stray quote swallow rows.
"""

import dataclasses
import re
import tempfile
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.corpus import FRAMING_TASK_LANGUAGES
from framing.data.errors import AmbiguousColumn, InputError
from framing.data.languages import find_language
from framing.data.options import ReadOptions
from framing.data.parsing.layouts import in_rows
from framing.data.parsing.names import codes_in_parallel, language_in, language_of
from framing.data.parsing.report import Report, setting
from framing.data.progress_bars import lock_by_thread
from framing.data.readers.arrow import arrow_table, name_classes
from framing.data.readers.decoding import ending, stem
from framing.data.readers.folders import Readers, parts_in, read_folder
from framing.data.readers.parts import NOT_MATCHED, Part
from framing.data.readers.patterns import Patterns
from framing.data.wording import quote, some

PREFIX = "hf:"
_CARD = "README.md"
_MOST_LANGUAGES_BY_DEFAULT = 30
_POOLED_SUBSETS = frozenset({"all", "all_languages", "combined", "default", "multilingual"})
"""Subsets with these names usually repeat the rows of all the others, so it is safe to leave them unread."""
_OPTIONS_WE_COVER = {"sep", "delimiter", "features", "quoting", "keep_default_na", "na_filter"}
"""A card may set these options of the library's loaders, and our own readers can still read its files."""


def has_card(folder: Path, options: ReadOptions) -> bool:
    """Return whether the folder's README.md declares its data files, and the setting `files` does not skip it."""
    card = folder / _CARD
    match = Patterns(options.files, ()).match(_CARD)
    if not card.is_file() or (match and match.pattern.skips):
        return False
    header = re.match(r"\s*---\s*\n(.*?)\n---", card.read_text(encoding="utf-8-sig", errors="replace"), re.DOTALL)
    if header is None:
        return False
    return bool(re.search(r"^configs:", header[1], re.MULTILINE) and re.search("data_(files|dir)", header[1]))


def read_hub(source: str, readers: Readers, options: ReadOptions, report: Report) -> list[Part]:
    name = source.removeprefix(PREFIX).strip()
    if not name:
        raise InputError("hf: needs the name of a data set, as in hf:Davlan/sib200.")
    local = Path(name).expanduser()
    return _DataSet(source, name, local.absolute() if local.is_dir() else None, readers, options, report).parts()


def read_card(folder: Path, readers: Readers, options: ReadOptions, report: Report) -> list[Part]:
    """Read the files that a folder's card declares, and list the others. The setting `files` can add those."""
    data_set = _DataSet(str(folder), str(folder), folder.absolute(), readers, options, report)
    try:
        parts = data_set.parts()
    except InputError as error:
        if options.files:
            return read_folder(folder, readers, options, report)
        if not error.fixes:
            error.fixes = (setting("To go by the files' names instead", files=f"skip={_CARD}"),)
        raise
    report.paths.append(folder / _CARD)
    others = read_folder(folder, readers, options, report, without=data_set.files)
    for part in others:
        if part.skipped in (None, NOT_MATCHED):
            part.skipped = "The dataset card does not declare it for the subsets that are read."
    return [*parts, *others]


@dataclasses.dataclass
class _DataSet:
    """Reads one data set. `source` is how messages name it, and `name` is its name on the Hub or its path."""

    source: str
    name: str
    folder: Path | None
    """This is None for a data set on the Hub."""
    readers: Readers
    options: ReadOptions
    report: Report
    files: set[Path] = dataclasses.field(default_factory=set)
    """The local files that have been read."""

    def parts(self) -> list[Part]:
        import datasets

        lock_by_thread()
        location = str(self.folder or self.name)
        try:
            subsets = self._choose_subsets(datasets.get_dataset_config_names(location))
            parts = []
            # The library's own cache would serve a local folder's old rows after its files have changed.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                builder = datasets.load_dataset_builder(location, subsets[0], cache_dir=scratch)
                for subset in subsets:
                    parts += self._read_subset(builder, subset, scratch)
        except InputError:
            raise
        except Exception as error:  # datasets passes on the errors of its HTTP client, file systems and parsers alike
            message = str(error.__cause__ or error).strip()
            # Keep the first line, without the long list that follows "with any supported extension".
            raise self._failure(re.split(r"\n| with any supported", message)[0]) from None
        return parts

    def _failure(self, cause: str) -> InputError:
        if cause.startswith("Dataset scripts"):
            return InputError(
                f"{self.source} is built by a script, which is never run. Download its files and give their folder."
            )
        if self.folder:
            return InputError(
                f"{self.source} cannot be read as its dataset card says ({cause}). Correct its README.md."
            )
        return InputError(
            f"{self.source} cannot be fetched ({cause}). Check its name and that the Hub can be reached. "
            "Offline, download it elsewhere and give its folder."
        )

    def _choose_subsets(self, available: list[str]) -> list[str]:
        """Return the subsets that the setting `subsets` names, or else those that are named after a language."""
        if self.options.subsets:
            chosen = list(dict.fromkeys(filter(None, map(str.strip, self.options.subsets.split(",")))))
            for name in chosen:
                if name not in available:
                    raise self._ask_for_subsets(f"has no subset {quote(name)}", available, available[:1])
            return chosen
        if len(available) == 1:
            return available
        # A rare language code counts only where the other subsets' names show that it is one, as bzd does beside es.
        trusted = codes_in_parallel([subset] for subset in available)
        chosen = [name for name in available if language_of(name, trusted) or name in self.options.language_map]
        others = [name for name in available if name not in chosen and name.lower() not in _POOLED_SUBSETS]
        if not chosen:
            raise self._ask_for_subsets("has several subsets", available, available[:1])
        if len(chosen) > _MOST_LANGUAGES_BY_DEFAULT and self.source.startswith(PREFIX):
            chosen = [name for name in chosen if find_language(name) in FRAMING_TASK_LANGUAGES]
            if not chosen:
                raise self._ask_for_subsets("has many subsets", available, available[:1])
        elif others:
            cause = f"has subsets that name no known language ({some(others)}), unless language_map gives them one"
            raise self._ask_for_subsets(cause, available, chosen)
        if len(chosen) < len(available):
            text = f"Of {len(available)} subsets, {some(chosen, 9)} are read. The setting subsets chooses others."
            self.report.warn(text)
        return chosen

    def _ask_for_subsets(self, cause: str, available: list[str], proposed: list[str]) -> AmbiguousColumn:
        """Make the error that asks the user to choose subsets. Its fix selects the `proposed` ones."""
        text = f"{self.source} {cause}. The setting subsets chooses from {some(available, 20)}."
        fix = setting(f"To read {some(proposed, 4)}", subsets=",".join(proposed))
        return AmbiguousColumn(text, "subsets", available, fix)

    def _read_subset(self, first: Any, subset: str, scratch: str) -> list[Part]:
        """Read every split of a subset. `first` is the first subset's builder, which holds the config of all others."""
        import datasets

        load = partial(datasets.load_dataset_builder, str(self.folder or self.name), subset, cache_dir=scratch)
        config = first.builder_configs.get(subset)
        if self.folder and config and isinstance(config.data_files, datasets.data_files.DataFilesPatternsDict):
            # Each builder parses the whole card, which is too slow for hundreds of subsets.
            declared = config.data_files.resolve(str(self.folder / (config.data_dir or "")))
            info = self._infos.get(subset) or datasets.DatasetInfo()
        else:
            builder = first if subset == first.config.name else load()
            config, declared, info = builder.config, builder.config.data_files or {}, builder.info
        limits.check_size(self.source, size=info.dataset_size or 0)
        files = {str(split): list(paths) for split, paths in declared.items()}
        every_file = [file for paths in files.values() for file in paths]
        if self.folder:
            self.files.update(map(Path, every_file))
        if self._can_read_ourselves(first.name, config, every_file):
            features = config.features or info.features or {}
            parts = []
            for split, paths in files.items():
                parts += self._read_files(subset, split, paths, features)
            return parts
        if first.name == "csv" and config.na_values is None:
            # pandas would read "NA", "None" and "null" as missing values, though they may be labels or texts.
            return self._build(load(keep_default_na=False, na_values=[""]), subset, files)
        return self._build(load(), subset, files)

    @cached_property
    def _infos(self) -> Any:
        """What the card says of each subset, such as the names of its classes."""
        from datasets.info import DatasetInfosDict

        return DatasetInfosDict.from_directory(str(self.folder))

    def _build(self, builder: Any, subset: str, files: dict[str, list[str]]) -> list[Part]:
        """Read a subset with the library's loader, for files that our own readers cannot handle."""
        builder.download_and_prepare()
        self.report.paths += sorted(self.files)
        parts = []
        for name, rows in builder.as_dataset().items():
            split = str(name)
            origin = f"{self.source}, subset {quote(subset)}, split {quote(split)}"
            table = in_rows(arrow_table(origin, rows.with_format("arrow")[:], rows.features), self.options, self.report)
            languages = {self._language_of_path(file) for file in files.get(split, ())}
            table.language = languages.pop() if len(languages) == 1 else None
            parts.append(Part(f"{subset}/{split}", [subset, split], table, declared_split=split))
        return parts

    def _can_read_ourselves(self, kind: str, config: Any, files: list[str]) -> bool:
        """Return whether our readers know the files' format, and the card sets no option that they would ignore."""
        import datasets

        covered = {field.name for field in dataclasses.fields(datasets.BuilderConfig)} | _OPTIONS_WE_COVER
        others = [field for field in dataclasses.fields(config) if field.name not in covered]
        if any(getattr(config, field.name) != field.default for field in others):
            return False
        if self.folder:
            return kind in ("csv", "json", "parquet") and all(ending(Path(file)) in self.readers for file in files)
        return kind == "csv" and all(file.endswith((".csv", ".tsv")) for file in files)

    def _read_files(self, subset: str, split: str, files: list[str], features: Any) -> list[Part]:
        import datasets

        parts = []
        local_files = files if self.folder else datasets.DownloadManager().download(files)
        for name, local in zip(files, local_files, strict=True):
            path = f"{subset}/{split}/{Path(name).name}"
            if self.folder and Path(name).is_relative_to(self.folder):
                path = Path(name).relative_to(self.folder).as_posix()
            reader = self.readers[ending(Path(name))]
            for part in parts_in(Path(local), path, [subset, split], reader, self.options, self.report):
                if part.table:
                    part.table.language = self._language_of_path(name)
                    name_classes(part.table, features, numbers_are_text=ending(Path(name)) in (".csv", ".tsv"))
                part.declared_split = split
                parts.append(part)
        return parts

    def _language_of_path(self, file: str) -> str | None:
        """Return the language in a local file's path. It is used where the subset's and split's names give none."""
        if not (self.folder and Path(file).is_relative_to(self.folder)):
            return None
        return language_in([*Path(file).relative_to(self.folder).parts[:-1], stem(Path(file))])
