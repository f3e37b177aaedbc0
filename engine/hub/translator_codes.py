"""How each family of translators is told the languages, checked against the model's own list of them."""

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
"""Its tokenizer has them in its code, so its files need not."""
_M2M100_CODES = {"fil": "tl", "nb": "no", "nso": "ns"}
# NLLB names one member where ISO 639-1 names a group of languages.
_NLLB_MEMBERS = {
    **{"ar": "arb", "az": "azj", "fa": "pes", "lv": "lvs", "mg": "plt", "mn": "khk", "ms": "zsm", "ne": "npi"},
    **{"no": "nob", "or": "ory", "ps": "pbt", "sq": "als", "sw": "swh", "uz": "uzn", "yi": "ydd", "ku": "kmr"},
    **{"fil": "tgl", "om": "gaz", "ay": "ayr", "kr": "knc", "qu": "quy", "ff": "fuv", "din": "dik"},
}
_MARIAN_LANGUAGES = {"no": "nb"}


class Direction(NamedTuple):
    prefix: str = ""
    source_code: str | None = None
    first_token: str | None = None


@dataclass(frozen=True)
class TranslatorCodes:
    name: str
    family: str
    tokens: frozenset[str]
    pair: tuple[str | None, str | None] = (None, None)
    """What a Marian model says that it translates from and into."""

    @classmethod
    def of(cls, name: str) -> "TranslatorCodes":
        """From the tokenizer's files, without loading it."""
        family = str(config_of(name).get("model_type"))
        settings = _file(name, "tokenizer_config.json")
        lists = {"marian": ["vocab.json"], "m2m_100": ["special_tokens_map.json", "tokenizer.json"]}.get(family, [])
        tokens = set(LANGUAGE_TOKEN.findall(settings))
        for file in lists:
            tokens = tokens or set(LANGUAGE_TOKEN.findall(_file(name, file)))
        if not tokens and "M2M100Tokenizer" in settings:
            tokens = {f"__{code}__" for code in _M2M100_LANGUAGES.split()}
        stated = {}
        with suppress(ValueError, TypeError):
            stated = dict(json.loads(settings))
        return cls(name, family, frozenset(tokens), (stated.get("source_lang"), stated.get("target_lang")))

    @property
    def listed(self) -> bool:
        """Otherwise only the loaded tokenizer can tell."""
        return bool(self.tokens) or self.family != "m2m_100"

    def direction(self, source: str, target: str) -> Direction:
        source, target = written_form(source), written_form(target)
        if self.family in ("t5", "mt5"):
            return Direction(f"translate {language_name(source)} to {language_name(target)}: ")
        if self.family == "marian":
            return self._marian_direction(source, target)
        if self.family != "m2m_100":
            raise InputError(
                f"The translator {self.name} is a {self.family} model. Use an M2M100, NLLB, Marian or T5 one."
            )
        if not any(token.startswith("__") for token in self.tokens):
            return Direction("", self._nllb_code(source), self._nllb_code(target))
        if "-" in target:  # it reads any script, and cannot be told which to write
            raise self._lacks(target)
        return Direction("", self._m2m100_code(source), f"__{self._m2m100_code(target)}__")

    def _m2m100_code(self, language: str) -> str:
        name = find_language(language) or language
        if f"__{(code := _M2M100_CODES.get(name, name))}__" not in self.tokens:
            raise self._lacks(language)
        return code

    def _nllb_code(self, language: str) -> str:
        name, _, script = language.partition("-")
        member = _NLLB_MEMBERS.get(name) or Language.get(name, normalize=False).to_alpha3()
        codes = sorted(token for token in self.tokens if token.startswith(f"{member}_"))
        if (wanted := f"{member}_{script or Language.get(name).maximize().script}") in codes:
            return wanted
        if script or not codes:
            raise self._lacks(language)
        return codes[0]

    def _marian_direction(self, source: str, target: str) -> Direction:
        """One model serves one pair, or one group of languages with a tag for the target."""
        for stated, wanted in zip(self.pair, (source, target), strict=True):
            if stated and len(stated) == 2 and _marian_language(stated) not in (None, _marian_language(wanted)):
                raise self._lacks(wanted)
        script = target.partition("-")[2]
        if not (tags := [token for token in self.tokens if token.startswith(">>")]) and not script:
            return Direction()
        matching = [tag for tag in tags if _marian_language(tag[2:-2]) == _marian_language(target) and script in tag]
        if not matching:
            raise self._lacks(target)
        return Direction(f"{min(matching, key=lambda tag: (len(tag), tag))} ")

    def _lacks(self, language: str) -> InputError:
        return InputError(
            f"The translator {self.name} does not translate {language_name(language)} in this direction. "
            "Choose another translator, or supply a file with the setting translations."
        )


def _marian_language(code: str) -> str | None:
    name = find_language(code)
    return _MARIAN_LANGUAGES.get(name or "", name)


def _file(model: str, name: str) -> str:
    try:
        return model_file(model, name).read_text(encoding="utf-8", errors="replace")
    except InputError:
        return ""
