import pytest
import torch
import transformers

from framing.data.cleaning import clean
from framing.data.errors import InputError
from framing.data.varieties import find_variety
from framing.engine.hub.models import revision_of
from framing.engine.hub.translator_codes import TranslatorCodes
from framing.engine.jobs.messages import Reporter, Stopped
from framing.engine.study.rows import Text
from framing.engine.study.settings import make_settings
from framing.engine.training.runtime import Runtime
from framing.engine.training.translation import Translator, prepare_texts, split_sentences
from tests.support import tiny
from tests.support.translators import build_translator


@pytest.fixture(scope="module")
def translators(tmp_path_factory):
    families = ("t5", "m2m100", "nllb", "marian", "marian-group")
    return {family: build_translator(tmp_path_factory.mktemp(family), family) for family in families}


def runtime(cancelled=lambda: False):
    return Runtime(torch.device(tiny.DEVICE), make_settings({}), Reporter(lambda event: None, cancelled))


@pytest.fixture
def generated(monkeypatch):
    """What every call of a model's `generate` was given, and what it returned."""
    calls, generate = [], transformers.GenerationMixin.generate

    def watched(model, **options):
        calls.append((options["input_ids"], generate(model, **options)))
        return calls[-1][1]

    monkeypatch.setattr(transformers.GenerationMixin, "generate", watched)
    return calls


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("One thing. Another! A third?", ["One thing.", "Another!", "A third?"]),
        ("Am 3. Mai kam Dr. Maus, z. B. heute. Gut so.", ["Am 3. Mai kam Dr. Maus, z. B. heute.", "Gut so."]),
        ("«Идём.» Он ушёл.", ["«Идём.»", "Он ушёл."]),
        ("ეს ქალაქია. ეს ხიდია.", ["ეს ქალაქია.", "ეს ხიდია."]),
        ("  ", []),
    ],
)
def test_sentences_are_split(line, sentences):
    assert split_sentences(line) == sentences


@pytest.mark.parametrize(
    ("family", "opening", "first_output"),
    [
        ("m2m100", "__de__", "__en__"),
        ("nllb", "deu_Latn", "eng_Latn"),
        ("marian-group", ">>eng<<", None),
        ("marian", "de1", None),
        ("t5", "translate German to English : de1", None),
    ],
)
def test_each_family_is_told_the_languages_its_own_way(family, opening, first_output, translators, generated):
    folder = translators[family]
    [translation] = Translator(folder, revision_of(folder), runtime()).translate(["de1 de2"], "de", "en")
    tokenizer, [(inputs, outputs)] = transformers.AutoTokenizer.from_pretrained(folder), generated
    assert " ".join(tokenizer.convert_ids_to_tokens(inputs[0].tolist())).replace("▁", "").startswith(opening)
    if first_output:
        assert tokenizer.convert_ids_to_tokens(int(outputs[0, 1])) == first_output
        assert not translation.startswith(first_output)


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [
        ("m2m100", "eo", "en"),
        ("nllb", "la", "en"),
        ("marian", "fr", "en"),
        ("marian", "de", "es"),
        ("marian-group", "de", "ru"),
    ],
)
def test_a_language_that_the_translator_lacks_is_an_error(family, source, target, translators):
    with pytest.raises(InputError, match="does not translate"):
        Translator(translators[family], revision_of(translators[family]), runtime()).direction(source, target)


def test_a_long_article_is_translated_whole(translators, generated, tmp_path):
    folder = translators["marian"]
    article = "de1 de2.\n\n" + " ".join(["de3"] * 150 + ["de4"])
    [translation] = prepare_texts(
        [Text(article, translate=("de", "en", revision_of(folder)))], folder, tmp_path, runtime()
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    read = [token for inputs, _ in generated for token in tokenizer.convert_ids_to_tokens(inputs.flatten().tolist())]
    assert (read.count("▁de3"), read.count("▁de4"), translation.count("\n")) == (150, 1, 2)
    assert max(inputs.shape[1] for inputs, _ in generated) <= 64


def test_an_interrupted_translation_continues_from_its_cache(translators, generated, tmp_path):
    folder = translators["t5"]
    direction = ("de", "en", revision_of(folder))
    texts = [Text(f"de{a} de{b}", translate=direction) for a in range(10) for b in range(10)] + [Text("as it is")]
    with pytest.raises(Stopped):
        prepare_texts(texts, folder, tmp_path, runtime(lambda: bool(generated)))
    [cache] = tmp_path.glob("*.jsonl")
    with cache.open("a") as file:
        file.write('\n["de", "en", "cut sh')

    resumed = prepare_texts(texts, folder, tmp_path, runtime())

    assert [len(inputs) for inputs, _ in generated] == [64, 36]
    assert resumed == prepare_texts(texts, folder, tmp_path / "fresh", runtime())
    assert resumed[-1] == "as it is"


def test_every_language_of_a_familys_own_list_gets_its_code(translators):
    from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M100
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

    m2m100, nllb = TranslatorCodes.of(translators["m2m100"]), TranslatorCodes("nllb", "m2m_100", frozenset(NLLB))
    assert m2m100.tokens == {f"__{code}__" for code in M2M100["m2m100"]}
    for codes, listed in ((m2m100, M2M100["m2m100"]), (nllb, NLLB)):
        told = {
            code: codes.direction(find_variety("nso" if code == "ns" else code), "en").source_code for code in listed
        }
        assert {code: found for code, found in told.items() if code != found} == {}


def test_both_texts_of_a_pair_are_translated_and_then_cleaned(translators, tmp_path):
    folder = translators["marian"]
    direction, first, second = ("de", "en", revision_of(folder)), "de1 de2.", "de3\nde4 de5 de6."
    texts = [Text(first, "all", direction, pair=second), Text("a #b", "hashtags", pair="#c d")]
    alone = [Text(content, "all", direction) for content in (first, second)]
    translated, untranslated = prepare_texts(texts, folder, tmp_path, runtime())
    assert translated == tuple(prepare_texts(alone, folder, tmp_path, runtime()))
    assert translated[1] != clean(second, "all")
    assert untranslated == ("a", "d")
