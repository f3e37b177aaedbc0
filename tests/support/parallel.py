"""An invented corpus of translations, whose texts say what they translate."""

import random


def parallel_rows(texts=60, *, ids="shared", shuffled=False, seed=0, languages=("en", "fr", "de")):
    """`ids` is shared, prefixed (en-7, fr-7) or none. `shuffled` gives each language's rows an order of their own."""
    generator = random.Random(seed)
    sources = [(generator.randint(4, 40), generator.choice("aaabbc")) for _ in range(texts)]
    rows = []
    for language in languages:
        own = []
        for number, (words, label) in enumerate(sources):
            text = f"{seed}.{number} " + f"{language}{number % 20} " * round(words * generator.uniform(0.85, 1.15))
            name = {"shared": {"id": str(number)}, "prefixed": {"id": f"{language}-{number}"}, "none": {}}[ids]
            own.append({**name, "language": language, "label": label, "text": text.strip()})
        if shuffled:
            generator.shuffle(own)
        rows += own
    return rows


def source_of(text):
    return text.split()[0]
