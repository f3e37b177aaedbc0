"""Tiny translation models of each family, with random weights and the family's own kind of tokenizer."""

import json

from tests.support import tiny

_WORDS = [word for words in tiny.FILLERS.values() for word in words]
_SHAPE = {"d_model": 16, "max_position_embeddings": 64}
_SHAPE |= {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("attention_heads", "ffn_dim")}
_SHAPE |= {"encoder_layers": 1, "decoder_layers": 1}


def _sentencepiece(folder, specials):
    """The files of a model whose pieces are whole words."""
    import sentencepiece

    with (folder / "words.bin").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(_WORDS),
            model_writer=file,
            model_type="word",
            vocab_size=len(_WORDS) + 3,
            minloglevel=2,
        )
    pieces = [*specials, *(f"▁{word}" for word in _WORDS)]
    (folder / "words.json").write_text(json.dumps({piece: place for place, piece in enumerate(pieces)}))
    return str(folder / "words.bin"), str(folder / "words.json")


def build_translator(folder, family):
    import torch
    import transformers

    ends = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    if family == "t5":
        tokenizer = tiny.build_tokenizer((*specials, "<mask>", "translate", "German", "to", "English", ":"))
        tokenizer.backend_tokenizer.post_processor = None
        config = transformers.T5Config(d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, **ends)
    elif family == "nllb":
        pieces = [*specials, *"▁de0123456789"]
        codes = ["deu_Latn", "eng_Latn", "kat_Geor"]
        vocabulary = {piece: place for place, piece in enumerate(pieces)}
        tokenizer = transformers.NllbTokenizer(vocab=vocabulary, merges=[], additional_special_tokens=codes)
        config = transformers.M2M100Config(**_SHAPE, **ends)
    elif family == "m2m100":
        model, vocabulary = _sentencepiece(folder, specials)
        tokenizer, config = transformers.M2M100Tokenizer(vocabulary, model), transformers.M2M100Config(**_SHAPE, **ends)
    else:
        group = family == "marian-group"
        model, vocabulary = _sentencepiece(folder, [*specials, ">>eng<<", ">>fra<<"] if group else specials)
        tokenizer = transformers.MarianTokenizer(
            model, model, vocabulary, source_lang="de", target_lang="mul" if group else "en"
        )
        config = transformers.MarianConfig(**_SHAPE, **ends, forced_eos_token_id=2)
    config.vocab_size = config.decoder_vocab_size = len(tokenizer) + (120 if family == "m2m100" else 0)
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
