import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.report import Report
from framing.data.readers.decoding import read_text
from tests.data.samples import advice_in, read, refusal, save, texts, warned


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Цены на хлеб снова растут"),
        ("cp1253", "Οι τιμές του ψωμιού ανεβαίνουν πάλι"),
        ("cp1250", "Rząd ogłosił, że ceny mogą wzrosnąć"),
        ("cp1252", "La città è più cara, così dicono"),
        ("cp1254", "Hükümet dün ekmek ve süt fiyatlarının gelecek ay yeniden artacağını açıkladı"),
        ("gb18030", "政府昨天宣布，面包和牛奶的价格下个月将再次上涨"),
    ],
)
def test_an_unsure_guess_is_refused_and_proposed(tmp_path, encoding, text):
    path = save(tmp_path / "a.tsv", f"text\tlabel\n{text}\tx\n", encoding)
    assert "line 2: this is not UTF-8" in refusal(path)
    assert advice_in(refusal(path)) == [["--set", f"encoding={encoding}"]]
    assert texts(read(path, encoding=encoding)) == [text]


def test_encoding_can_be_named(tmp_path):
    path = save(tmp_path / "a.csv", "text,label\nİyi günler,x\n", "cp1254")
    assert texts(read(path, encoding="cp1254")) == ["İyi günler"]
    assert "not an encoding" in refusal(path, encoding="klingon")


SENTENCES = {
    "cp1256": "أعلنت الحكومة أمس أن أسعار الخبز والحليب سترتفع مرة أخرى في الشهر المقبل",
    "cp932": "政府は昨日、パンと牛乳の値段が来月また上がると発表しました",
    "cp949": "정부는 어제 빵과 우유 가격이 다음 달에 다시 오를 것이라고 발표했다",
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_sure_guess_is_read_and_named(tmp_path, encoding):
    corpus = read(save(tmp_path / "a.tsv", f"text\tlabel\n{SENTENCES[encoding]}\tx\n", encoding))
    assert texts(corpus) == [SENTENCES[encoding]]
    assert warned(corpus, "is not UTF-8")


def decoded(path, content, **options):
    report = Report(str(path))
    path.write_bytes(content)
    return read_text(path, ReadOptions(**options), report), report.warnings


LOOKALIKES = [
    *("~{abcd~}", "+AGEAYgBj-", "\x1b$Babcd\x1b(B", "\x01\x02\x1b[31m", "\0", "é", "яя", "中"),
    *('<meta charset="windows-1251">', '<meta charset="utf-16">', '<?xml encoding="shift_jis"?>', "# coding: cp1252\n"),
]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(["id,text", "%PDF-1", "GIF89a", "PK"]), st.lists(st.sampled_from(LOOKALIKES) | st.text()))
def test_valid_utf_8_is_read_as_such_whatever_it_holds(tmp_path_factory, start, parts):
    text = f"{start},label,language\n{''.join(parts)}\n"
    assert decoded(tmp_path_factory.getbasetemp() / "valid.csv", text.encode()) == (text, [])


@pytest.mark.parametrize("line", ["Größe", "The council said that the price of bread in the café will rise again."])
def test_a_stray_byte_far_into_a_file_is_refused_by_its_line(tmp_path, line):
    content = f"{line},x\n".encode() * 2000 + b"caf\xe9,y\n"
    with pytest.raises(InputError, match="line 2001: this is not valid utf-8"):
        decoded(tmp_path / "a.csv", content)


def test_the_setting_leaves_utf_8_files_beside_the_others_alone(tmp_path):
    assert decoded(tmp_path / "a.csv", "Größe".encode(), encoding="cp1252") == ("Größe", [])


def test_a_byte_order_mark_wins_over_the_setting(tmp_path):
    assert decoded(tmp_path / "a.csv", "Größe".encode("utf-8-sig"), encoding="cp1250") == ("Größe", [])
