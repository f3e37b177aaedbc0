"""Works out how a translation model is told its source and target languages, and refuses a language that it lacks.

M2M100 has tokens such as `__de__`, and NLLB has codes such as `deu_Latn`. A Marian model serves one pair of languages,
or takes a tag such as `>>eng<<` for the target. T5 takes a prompt in English.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from langcodes import Language

from framing.data.errors import InputError
from framing.data.languages import find_language, language_name
from framing.data.varieties import written_form
from framing.engine.hub.models import config_of, model_file

LANGUAGE_TOKEN = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}|>>[\w-]+<<")
_M2M100_LANGUAGES = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu hy "
    "id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru "
    "sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu"
)
"""M2M100's tokenizer has this list in its source code, so a model's files may not name them."""
_M2M100_CODES = {"fil": "tl", "nb": "no", "nso": "ns"}
# NLLB names one member where ISO 639-1 names a group of languages.
_NLLB_MEMBERS = {
    "ar": "arb",
    "ay": "ayr",
    "az": "azj",
    "din": "dik",
    "fa": "pes",
    "ff": "fuv",
    "fil": "tgl",
    "kr": "knc",
    "ku": "kmr",
    "lv": "lvs",
    "mg": "plt",
    "mn": "khk",
    "ms": "zsm",
    "ne": "npi",
    "no": "nob",
    "om": "gaz",
    "or": "ory",
    "ps": "pbt",
    "qu": "quy",
    "sq": "als",
    "sw": "swh",
    "uz": "uzn",
    "yi": "ydd",
}
_MARIAN_LANGUAGES = {"no": "nb"}
_FILES_WITH_LANGUAGE_TOKENS = {"marian": ["vocab.json"], "m2m_100": ["special_tokens_map.json", "tokenizer.json"]}


class Direction(NamedTuple):
    """Says how a model is told one source and one target language."""

    prefix: str = ""
    """This goes before each sentence."""
    source_code: str | None = None
    """The tokenizer is given this as its `src_lang`."""
    first_token: str | None = None
    """The translation is forced to begin with this token."""


@dataclass(frozen=True)
class TranslatorCodes:
    name: str
    family: str
    """This is the `model_type` of the model's configuration. NLLB has the same one as M2M100."""
    tokens: frozenset[str]
    """These are the tokens of its vocabulary that name languages."""
    pair: tuple[str | None, str | None] = (None, None)
    """A Marian model states the languages that it translates from and into."""

    @classmethod
    def of(cls, name: str) -> "TranslatorCodes":
        """Read the codes from the tokenizer's files, without loading the tokenizer."""
        family = str(config_of(name).get("model_type"))
        tokenizer_config = _text_of_file(name, "tokenizer_config.json")
        tokens = set(LANGUAGE_TOKEN.findall(tokenizer_config))
        for file in _FILES_WITH_LANGUAGE_TOKENS.get(family, []):
            if not tokens:
                tokens = set(LANGUAGE_TOKEN.findall(_text_of_file(name, file)))
        if not tokens and "M2M100Tokenizer" in tokenizer_config:
            tokens = {f"__{code}__" for code in _M2M100_LANGUAGES.split()}
        stated = {}
        with suppress(ValueError, TypeError):
            stated = dict(json.loads(tokenizer_config))
        return cls(name, family, frozenset(tokens), (stated.get("source_lang"), stated.get("target_lang")))

    @property
    def listed(self) -> bool:
        """Return whether the files tell the model's languages. If they do not, only the loaded tokenizer can."""
        return bool(self.tokens) or self.family != "m2m_100"

    def direction(self, source: str, target: str) -> Direction:
        """Return how to ask for this translation, or raise InputError if the model lacks one of the languages."""
        source, target = written_form(source), written_form(target)
        if self.family in ("t5", "mt5"):
            return Direction(prefix=f"translate {language_name(source)} to {language_name(target)}: ")
        if self.family == "marian":
            return self._marian_direction(source, target)
        if self.family != "m2m_100":
            raise InputError(
                f"The translator {self.name} is a {self.family} model. Use an M2M100, NLLB, Marian or T5 one."
            )
        is_nllb = not any(token.startswith("__") for token in self.tokens)
        if is_nllb:
            return Direction(source_code=self._nllb_code(source), first_token=self._nllb_code(target))
        if "-" in target:  # M2M100 reads any script, but cannot be told which one to write.
            raise self._lacks(target)
        return Direction(source_code=self._m2m100_code(source), first_token=f"__{self._m2m100_code(target)}__")

    def _m2m100_code(self, language: str) -> str:
        name = find_language(language) or language
        code = _M2M100_CODES.get(name, name)
        if f"__{code}__" not in self.tokens:
            raise self._lacks(language)
        return code

    def _nllb_code(self, language: str) -> str:
        """Return the code for the language in the script that it names, or else in its usual script, or in any."""
        name, _, script = language.partition("-")
        member = _NLLB_MEMBERS.get(name) or Language.get(name, normalize=False).to_alpha3()
        codes = sorted(token for token in self.tokens if token.startswith(f"{member}_"))
        wanted = f"{member}_{script or Language.get(name).maximize().script}"
        if wanted in codes:
            return wanted
        if script or not codes:
            raise self._lacks(language)
        return codes[0]

    def _marian_direction(self, source: str, target: str) -> Direction:
        for stated, wanted in zip(self.pair, (source, target), strict=True):
            # A code of two letters names one language. A longer one may name a group, which cannot be checked.
            if stated and len(stated) == 2 and _marian_language(stated) not in (None, _marian_language(wanted)):
                raise self._lacks(wanted)
        script = target.partition("-")[2]
        tags = [token for token in self.tokens if token.startswith(">>")]
        if not tags and not script:
            return Direction()
        matching = [tag for tag in tags if _marian_language(tag[2:-2]) == _marian_language(target) and script in tag]
        if not matching:
            raise self._lacks(target)
        plainest = min(matching, key=lambda tag: (len(tag), tag))
        return Direction(prefix=f"{plainest} ")

    def _lacks(self, language: str) -> InputError:
        return InputError(
            f"The translator {self.name} does not translate {language_name(language)} in this direction. "
            "Choose another with the setting translator, or supply a file with the setting translations."
        )


def _marian_language(code: str) -> str | None:
    name = find_language(code)
    return _MARIAN_LANGUAGES.get(name or "", name)


def _text_of_file(model: str, name: str) -> str:
    """Return the text of one of the model's files, or nothing if it has no such file."""
    try:
        return model_file(model, name).read_text(encoding="utf-8", errors="replace")
    except InputError:
        return ""
