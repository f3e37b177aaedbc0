"""Invented corpora in the shapes of the shared tasks, traps included. Labels have cue words, so models can learn."""

import csv
import random
from pathlib import Path

from framing.data.parsing.frames import FRAMES, GENRES

# (train, dev, test) articles by the bundle's own folder names. Train and dev are the real sizes.
SEMEVAL_REAL_SIZES = {
    "en": (433, 83, 50),
    "fr": (158, 53, 50),
    "ge": (132, 45, 50),
    "it": (227, 76, 50),
    "po": (145, 49, 50),
    "ru": (143, 48, 50),
    "es": (0, 0, 50),
    "gr": (0, 0, 50),
    "ka": (0, 0, 50),
}
SEMEVAL_SMALL_SIZES = {name: (12, 4, 3) if train else (0, 0, 3) for name, (train, _, _) in SEMEVAL_REAL_SIZES.items()}
EXIST_REAL_SIZES = (6977, 4368)
EXIST_CLASSES = (
    "non-sexist",
    "ideological-inequality",
    "stereotyping-dominance",
    "objectification",
    "sexual-violence",
    "misogyny-non-sexual-violence",
)
METWO_CLASSES = ("NON_SEXIST", "SEXIST", "DOUBTFUL")

_WORDS = {
    "en": "the town council river bridge market morning report people week plan road",
    "fr": "la ville conseil rivière pont marché matin rapport gens semaine été route",
    "ge": "die Stadt Rat Fluss Brücke Markt Morgen Bericht Leute Woche Plan Straße",
    "it": "la città consiglio fiume ponte mercato mattina rapporto gente settimana più strada",
    "po": "to miasto rada rzeka most rynek poranek raport ludzie tydzień żółty droga",
    "ru": "это город совет река мост рынок утро доклад люди неделя план дорога",
    "es": "la ciudad consejo río puente mercado mañana informe gente semana año camino",
    "gr": "η πόλη συμβούλιο ποτάμι γέφυρα αγορά πρωί έκθεση κόσμος εβδομάδα σχέδιο δρόμος",
    "ka": "ეს ქალაქი საბჭო მდინარე ხიდი ბაზარი დილა ანგარიში ხალხი კვირა გეგმა გზა",
}
_CUES = "apple bell cloud drum eagle fern glass harp iris jade kite lamp moss nest".split()  # noqa: SIM905


def _sentence(rng, language, words):
    return " ".join(rng.choices(_WORDS[language].split(), k=words))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def _article(rng, language, number, cues, words):
    title, body = f"{' '.join(cues)} {number}", _sentence(rng, language, words) + "."
    forms = (
        f"{title}\n\n{body}\n",
        f"\n{title}\n\n{body}\n",
        f"{title}\n{body}",
        f"\ufeff{title}\n\n{body}\n",
        f"{title}\r\n\r\n{body}\r\n",
    )
    return forms[number % len(forms)]


def semeval_bundle(root: Path, sizes=None, *, words=12, seed=0) -> Path:
    """Writes `root`/data/<language>/… for subtasks 1 to 3 and returns `root`.

    `sizes` maps folder names to (train, dev, test) and defaults to SEMEVAL_SMALL_SIZES. With SEMEVAL_REAL_SIZES and
    `words=700`, the bundle has the real one's size. The second English training article repeats the first.
    """
    rng = random.Random(seed)
    for place, (language, counts) in enumerate((sizes or SEMEVAL_SMALL_SIZES).items(), 1):
        folder = root / "data" / language
        for offset, (split, count) in enumerate(zip(("train", "dev", "test"), counts, strict=True)):
            lines = {1: [], 2: []}
            first = place * 100_000 + offset * 10_000
            for number in range(first, first + count):
                if (language, split, number) != ("en", "train", first + 1):
                    frames = sorted(rng.sample(range(len(FRAMES)), rng.randint(1, 4)))
                    text = _article(rng, language, number, [_CUES[frame] for frame in frames], words)
                lines[1].append(f"{number}\t{GENRES[frames[0] % 3]}\n")
                lines[2].append(f"{number}\t{','.join(FRAMES[frame] for frame in frames)}\n")
                for subtask in lines:
                    _write(folder / f"{split}-articles-subtask-{subtask}" / f"article{number}.txt", text)
            if not count:
                continue
            _write(folder / f"{split}-articles-subtask-2" / f"._article{number}.txt", "\0\5\26\7Mac OS X")
            _write(folder / f"{split}-articles-subtask-3" / f"article{number}.txt", text)
            if split != "test":
                _write(folder / f"{split}-labels-subtask-3.txt", f"{number}\t1\tDoubt\n")
                for subtask, written in lines.items():
                    _write(folder / f"{split}-labels-subtask-{subtask}.txt", "".join(written))
    _write(root / "README.txt", "Invented articles in the shape of SemEval-2023 Task 3.\n")
    return root


def write_rows(path: Path, rows, delimiter="\t", encoding="utf-8", **dialect) -> Path:
    """Writes `rows` with CSV quoting and returns `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, **dialect).writerows(rows)
    return path


def _post(rng, language, number, cue):
    return f"@user{number} {_CUES[cue]} {_sentence(rng, language, 6)}, #tag{cue} https://example.org/{number} !"


def exist_folder(root: Path, train=48, test=24, *, test_labels=True, seed=0) -> Path:
    """Writes EXIST2021_training.tsv and the test file, in English and Spanish by turns, and returns `root`."""
    rng = random.Random(seed)
    rows = []
    for number in range(1, train + test + 1):
        language, category = ("en", "es")[number % 2], (number // 2) % len(EXIST_CLASSES)
        if number == 2:  # with equal counts of every label, the two languages would be taken for translations
            category = 0
        text = _post(rng, language, number, category) + ('\t"quoted"' if number % 7 == 0 else "")
        labels = ["sexist" if category else "non-sexist", EXIST_CLASSES[category]]
        rows.append(["EXIST2021", f"{number:06}", "twitter", language, text, *labels])
    header = ["test_case", "id", "source", "language", "text", "task1", "task2"]
    write_rows(root / "EXIST2021_training.tsv", [header, *rows[:train]])
    name, width = ("EXIST2021_test_labeled.tsv", 7) if test_labels else ("EXIST2021_test.tsv", 5)
    write_rows(root / name, [row[:width] for row in [header, *rows[train:]]])
    return root


def hateval_folder(root: Path, train=24, dev=8, test=8, *, from_excel=False, seed=0) -> Path:
    """Writes train_en.tsv and its like, with no quoting, and returns `root`.

    In each file the second text opens a quotation mark that only the end of the sixth closes.
    `from_excel` writes the same rows as semicolon-separated CSV in cp1252.
    """
    rng = random.Random(seed)
    number = 0
    for language in ("en", "es"):
        for split, count in (("train", train), ("dev", dev), ("test", test)):
            rows = [["id", "text", "HS", "TR", "AG"]]
            for row in range(count):
                number += 1
                text = '"' * (row == 1) + _post(rng, language, number, row % 2) + '"' * (row == 5)
                rows.append([str(number), text, str(row % 2), str(int(row % 4 == 1)), "0"])
            if from_excel:
                write_rows(root / f"{split}_{language}.csv", rows, ";", "cp1252")
            else:
                _write(root / f"{split}_{language}.tsv", "".join("\t".join(row) + "\n" for row in rows))
    return root


def metwo_file(path: Path, rows=24, *, with_text=True, seed=0) -> Path:
    """Writes Spanish posts, some with quoted line breaks, or else the published form, and returns `path`."""
    rng = random.Random(seed)
    posts = [(str(10**18 + number), METWO_CLASSES[number % 3], number) for number in range(rows)]
    if not with_text:
        return write_rows(path, [("status_id", "category"), *(post[:2] for post in posts)], ";")
    body = [
        (id_, "es", _post(rng, "es", number, number % 3) + "\nfin" * (number % 4 == 0), label)
        for id_, label, number in posts
    ]
    return write_rows(path, [("id", "language", "text", "task1"), *body])
