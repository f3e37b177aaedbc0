"""The models and corpora that the benchmark trains. With random weights, nothing needs a network."""

import csv
import random
from collections.abc import Iterable
from itertools import accumulate, groupby, islice
from pathlib import Path

from framing.data.corpus import Document
from framing.data.parsing.frames import FRAMES
from framing.data.sources import load_corpus

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
XLM_R = "FacebookAI/xlm-roberta-base"
_SHAPES = {  # family, width, layers, heads, vocabulary, positions
    MINILM: ("bert", 384, 12, 12, 250_037, 512),
    XLM_R: ("xlm-roberta", 768, 12, 12, 250_002, 514),
    "small": ("xlm-roberta", 128, 4, 4, 50_000, 514),
}
_PAPER_SIZES = {"en": (433, 83), "fr": (158, 53), "de": (132, 45), "it": (227, 76), "pl": (145, 49), "ru": (143, 48)}
_PAPER_VOCABULARY = 25_000


def write_corpus(path: Path, documents: Iterable[Document]) -> str:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([d.id, d.language, d.split, ",".join(d.labels or ()), d.text] for d in documents)
        csv.writer(file).writerows([["id", "language", "split", "labels", "text"], *rows])
    return str(path)


def long_texts(source: str, path: Path) -> str:
    """Write three full batches of 512-token texts to train on, cut from the corpus's own, and a few to hold out."""
    documents = load_corpus(source).documents
    words = [word for document in documents for word in document.text.split()]
    generator, labels = random.Random(0), sorted({document.labels for document in documents if document.labels})[:2]
    texts = [" ".join(generator.choices(words, k=600)) for _ in range(71)]
    rows = (Document("en", str(n), "train" if n < 69 else "test", text, labels[n % 2]) for n, text in enumerate(texts))
    return write_corpus(path, rows)


def multiplied(source: str, times: int, path: Path) -> str:
    """Write each document this many times, with its words in another order each time."""
    generator = random.Random(0)
    copies = []
    for document in load_corpus(source).documents:
        words = document.text.split()
        for copy in range(times):
            text = " ".join(generator.sample(words, len(words)))
            copies.append(document._replace(id=f"{document.id}-{copy}", text=text))
    return write_corpus(path, copies)


def first_documents(source: str, number: int, path: Path) -> str:
    """Write that many documents of each language and split."""
    parts = groupby(load_corpus(source).documents, lambda document: (document.language, document.split))
    return write_corpus(path, (document for _, part in parts for document in islice(part, number)))


def paper_sized(path: Path) -> str:
    """Write as many random articles as the framing corpus has. Four in five exceed 512 tokens."""
    generator = random.Random(0)
    words = [f"w{n}" for n in range(_PAPER_VOCABULARY)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def article() -> str:
        length = 600 if generator.random() < 0.8 else generator.randint(150, 500)
        return " ".join(generator.choices(words, cum_weights=weights, k=length))

    documents = (
        Document(language, str(n), "train" if n < train else "test", article(), tuple(generator.sample(FRAMES, 3)))
        for language, (train, test) in _PAPER_SIZES.items()
        for n in range(train + test)
    )
    return write_corpus(path, documents)


def random_model(shape: str, source: str, folder: Path) -> str:
    """Save a model of this shape with random weights, whose tokens are the corpus's words."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

    family, width, layers, heads, vocabulary, positions = _SHAPES[shape]
    core = Tokenizer(models.WordLevel(unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = trainers.WordLevelTrainer(vocab_size=vocabulary, special_tokens=specials, show_progress=False)
    core.train_from_iterator((document.text for document in load_corpus(source).documents), trainer)
    core.post_processor = processors.TemplateProcessing(single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    names = ["input_ids", "attention_mask"]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", model_input_names=names)
    config = transformers.AutoConfig.for_model(
        family,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        vocab_size=vocabulary,
        max_position_embeddings=positions,
        pad_token_id=1,
    )
    transformers.logging.disable_progress_bar()
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
