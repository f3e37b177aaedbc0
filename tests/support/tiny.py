"""Tiny real transformers and invented corpora that they can learn in seconds."""

import csv
import os
import random

LANGUAGES = ("en", "fr", "de")
ZERO_SHOT = "es"
LABELS = ("health", "money", "sport")
CUES = {label: [f"{label}{n}" for n in range(3)] for label in LABELS}
FILLERS = {language: [f"{language}{n}" for n in range(20)] for language in (*LANGUAGES, ZERO_SHOT)}
UNSEEN_WORDS = [f"unseen{n}" for n in range(10)]
DEVICE = os.environ.get("FRAMING_TEST_DEVICE", "cpu")
"""Where the tests train. They compare with float32 references, so 16 bits are left to those that ask for them."""
ON_DEVICE = {"device": DEVICE} if DEVICE == "cpu" else {"device": DEVICE, "precision": "fp32"}
FAST = {
    "learning_rate": 3e-3,
    "head_learning_rate": 1e-2,
    "trainable_layers": "all",
    "batch_size": 8,
    "max_epochs": 3,
    "patience": 2,
    "threads": 1,
    **ON_DEVICE,
}


_ENDS = {"bos_token_id": 0, "eos_token_id": 2}
_OWN_SHAPES = {
    "xlm": lambda width, dropout: {"dropout": dropout, "attention_dropout": dropout, "pad_index": 1},
    "modernbert": lambda width, _: {
        "intermediate_size": 2 * width,
        "cls_token_id": 0,
        "sep_token_id": 2,
        "classifier_pooling": "mean",
        **_ENDS,
    },
    "eurobert": lambda width, _: {
        "intermediate_size": 2 * width,
        "num_key_value_heads": 2,
        "mask_token_id": 4,
        **_ENDS,
    },
    "rembert": lambda width, _: {
        "intermediate_size": 2 * width,
        "input_embedding_size": 16,
        "output_embedding_size": 16,
        **_ENDS,
    },
    "deberta-v2": lambda width, _: {
        "intermediate_size": 2 * width,
        "pooler_hidden_size": width,
        "relative_attention": True,
        "norm_rel_ebd": "layer_norm",
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "position_buckets": 16,
        "position_biased_input": False,
    },
}


def build_tokenizer(first_tokens=("<s>", "<pad>", "</s>", "<unk>", "<mask>"), *, segments=False):
    """A pair is encoded as XLM-R does it, or with `segments` as BERT does."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    words = [*first_tokens, *(w for group in (*CUES.values(), *FILLERS.values()) for w in group), *UNSEEN_WORDS]
    vocabulary = {word: place for place, word in enumerate(words)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [(token, vocabulary[token]) for token in ("<s>", "</s>")]
    pair = "<s> $A </s> $B:1 </s>:1" if segments else "<s> $A </s> </s> $B </s>"
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A </s>", pair=pair, special_tokens=ends)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        **{f"{role}_token": f"<{role}>" for role in ("pad", "unk", "mask")},
        cls_token="<s>",
        sep_token="</s>",
        eos_token="</s>",
        model_input_names=["input_ids", "attention_mask"],
    )


def build_model(folder, family="xlm-roberta", *, dropout=0.1, lm_head=True, layers=3, width=32, positions=66, **fields):
    """Save a model with random weights and its tokenizer, and return the folder's name."""
    import torch
    import transformers

    tokenizer = build_tokenizer(segments=family in ("bert", "rembert", "distilbert"))
    shape = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    if family == "distilbert":
        shape |= {
            "hidden_dim": 2 * width,
            "dropout": dropout,
            "attention_dropout": dropout,
            "seq_classif_dropout": dropout,
        }
    elif family in _OWN_SHAPES:
        shape |= _OWN_SHAPES[family](width, dropout)
    else:
        shape |= {
            "intermediate_size": 2 * width,
            "hidden_dropout_prob": dropout,
            "attention_probs_dropout_prob": dropout,
        }
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        max_position_embeddings=positions,
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=0.1,
        **shape,
        **fields,
    )
    torch.manual_seed(0)
    model = (transformers.AutoModelForMaskedLM if lm_head else transformers.AutoModel).from_config(config)
    with torch.no_grad():  # zero biases would hide a mistake in how they are used
        for name, parameter in model.named_parameters():
            if name.endswith("bias"):
                parameter.normal_(std=0.05)
    transformers.logging.disable_progress_bar()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def invent_rows(*, multi_label=False, train=30, test=12, seed=0):
    """Each text holds a cue word for each of its labels, among filler words of its language."""
    generator = random.Random(seed)
    rows = []
    for language, fillers in FILLERS.items():
        for number in range(train if language == ZERO_SHOT else 0, train + test):
            labels = {LABELS[number % 3], *(generator.sample(LABELS, 1) if multi_label else ())}
            words = generator.choices(fillers, k=generator.randint(3, 12))
            words += [cue for label in sorted(labels) for cue in generator.choices(CUES[label], k=2)]
            generator.shuffle(words)
            split = "train" if number < train else "test"
            row = (f"{language}-{number}", language, split, ",".join(sorted(labels)), " ".join(words))
            rows.append(dict(zip(("id", "language", "split", "labels", "text"), row, strict=True)))
    return rows


def invent_pairs(**options):
    """Only the second text has cue words. Every third row has a long first text, and every fourth a long second."""
    generator = random.Random(0)
    rows = invent_rows(**options)
    for number, row in enumerate(rows):
        row["text_pair"] = " ".join([row["text"]] * (1 if number % 4 else 5))
        row["text"] = " ".join(generator.choices(FILLERS[row["language"]], k=5 if number % 3 else 70))
    return rows


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return str(path)
