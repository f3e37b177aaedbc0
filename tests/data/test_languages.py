import pytest

from framing.data.errors import InputError
from framing.data.languages import FAMILY_OF, glottolog_family, language_family, language_name, normalise_language


@pytest.mark.parametrize("text", ["de", " DE ", "deu", "ger", "deu_Latn", "de-DE", "German", "deutsch", "ge"])
def test_german_however_it_is_written(text):
    assert normalise_language(text) == "de"


def test_awkward_codes():
    codes = {"po": "pl", "gr": "el", "no": "no", "NA": "na", "cmn_Hans": "zh", "arb_Arab": "ar", "und": "und"}
    assert {text: normalise_language(text) for text in codes} == codes


@pytest.mark.parametrize("text", ["", "xx", "Englsh", "English, French", "en,fr", "12", "x-private", "unknown"])
def test_an_unknown_language_is_refused(text):
    with pytest.raises(InputError, match="not a known language"):
        normalise_language(text)


def test_names():
    assert [language_name(code) for code in ("ka", "el", "zz")] == ["Georgian", "Greek", "zz"]
    assert all(language_name(code) != code for code in FAMILY_OF)


# The ISO 639-3 codes of SIB-200's 205 languages, some of which it has in two scripts.
SIB_200 = """
ace acm acq aeb afr ajp aka als amh apc arb ars ary arz asm ast awa ayr azb azj bak bam ban bel bem ben bho bjn bod bos
bug bul cat ceb ces cjk ckb crh cym dan deu dik dyu dzo ell eng epo est eus ewe fao fij fin fon fra fur fuv gaz gla gle
glg grn guj hat hau heb hin hne hrv hun hye ibo ilo ind isl ita jav jpn kab kac kam kan kas kat kaz kbp kea khk khm kik
kin kir kmb kmr knc kon kor lao lij lim lin lit lmo ltg ltz lua lug luo lus lvs mag mai mal mar min mkd mlt mni mos mri
mya nld nno nob npi nqo nso nus nya oci ory pag pan pap pbt pes plt pol por prs quy ron run rus sag san sat scn shn sin
slk slv smo sna snd som sot spa srd srp ssw sun swe swh szl tam taq tat tel tgk tgl tha tir tpi tsn tso tuk tum tur twi
tzm uig ukr umb urd uzn vec vie war wol xho ydd yor yue zho zsm zul
"""


@pytest.mark.slow
def test_families_come_from_glottolog():
    assert {code: glottolog_family(code) for code in FAMILY_OF} == FAMILY_OF
    for code in SIB_200.split():
        assert language_family(code) == language_family(normalise_language(code)), code
    families = [language_family(code) for code in ("am", "lg", "ha", "rn", "ti", "sn", "sw", "gn", "eu")]
    assert families == ["Semitic", "Bantu", "Chadic", "Bantu", "Semitic", "Bantu", "Bantu", "Tupian", "Basque"]
    for unknown in ("und", "news"):
        with pytest.raises(InputError, match="is unknown"):
            language_family(unknown)
