"""A paper's paragraph on methods, from what really ran."""

from collections.abc import Iterable, Sequence

from framing.data.corpus import Corpus
from framing.data.wording import counted, some
from framing.engine.results.query import Selection
from framing.engine.results.stage_notes import precisions
from framing.engine.results.table import Table
from framing.engine.store import contents
from framing.engine.store.records import RunRecord
from framing.engine.study.settings import Operation, Settings, assignment_line

REFERENCES = {
    "Mahmoud and Nakov, 2023": "Tarek Mahmoud and Preslav Nakov. 2023. BERTastic at SemEval-2023 Task 3: Fine-Tuning "
    "Pretrained Multilingual Transformers – Does Order Matter? In Proceedings of SemEval-2023, pages 58–63.",
    "Schütz et al., 2021": "Mina Schütz et al. 2021. Automatic Sexism Detection with Multilingual Transformer Models: "
    "AIT FHSTP@EXIST2021. In CEUR Workshop Proceedings, volume 2943.",
    "Sechidis et al., 2011": "Konstantinos Sechidis, Grigorios Tsoumakas and Ioannis Vlahavas. 2011. On the "
    "Stratification of Multi-label Data. In Proceedings of ECML PKDD 2011, pages 145–158.",
    "Loshchilov and Hutter, 2019": "Ilya Loshchilov and Frank Hutter. 2019. Decoupled Weight Decay Regularization. "
    "In Proceedings of ICLR 2019.",
    "Hu et al., 2022": "Edward Hu et al. 2022. LoRA: Low-Rank Adaptation of Large Language Models. In Proceedings of "
    "ICLR 2022.",
    "Holm, 1979": "Sture Holm. 1979. A Simple Sequentially Rejective Multiple Test Procedure. Scandinavian Journal of "
    "Statistics, 6(2):65–70.",
    "Wolf et al., 2020": "Thomas Wolf et al. 2020. Transformers: State-of-the-Art Natural Language Processing. In "
    "Proceedings of EMNLP 2020: System Demonstrations, pages 38–45.",
    "Paszke et al., 2019": "Adam Paszke et al. 2019. PyTorch: An Imperative Style, High-Performance Deep Learning "
    "Library. In Advances in Neural Information Processing Systems 32.",
}
_NOT_LISTED = {
    *Operation.model_fields,
    *("model", "english_model", "languages", "validation_share", "stratify", "threshold_on"),
    *("score_training", "headline", "copies"),
}


def methods(selection: Selection, verdict: Table, sweep: Table) -> list[str]:
    """A paragraph for each system, and one on the comparison and the machines. Only finished runs count."""
    runs = [run for run in selection.finished if run.id not in selection.loader.members]
    swept = {study.id: list(contents.definition(selection.loader.db, study).sweep) for study in selection.studies}
    systems: dict[object, list[RunRecord]] = {}
    for run in runs:
        setup = selection.loader.setup(run)
        described = setup.settings.model_dump_json(exclude={*swept[run.study], "languages"})
        systems.setdefault((run.system, setup.corpus, described, *swept[run.study]), []).append(run)
    paragraphs = [_system(selection, own, swept[own[0].study], len(systems) > 1) for own in systems.values()]
    closing = [*_comparison(selection, runs), *_tests(selection, verdict, sweep), _machines(selection, runs)]
    return [*paragraphs, " ".join(filter(None, closing))] if runs else []


def cited(paragraphs: Iterable[str]) -> list[str]:
    text = " ".join(paragraphs).replace(" (20", ", 20")
    return sorted(reference for citation, reference in REFERENCES.items() if citation in text)


def _listed(values: Iterable[object]) -> str:
    *others, last = list(dict.fromkeys(map(str, values))) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _system(selection: Selection, runs: Sequence[RunRecord], swept: list[str], named: bool) -> str:
    setups = [selection.loader.setup(run) for run in {run.setup: run for run in runs}.values()]
    settings, corpus = setups[0].settings, selection.loader.corpus(runs[0])
    models = _listed(f"{setup.settings.model} (revision {setup.revision.rpartition('@')[2][:24]})" for setup in setups)
    trains = any(run.arm != "untrained" for run in runs)
    training, in_words = _training(settings, swept) if trains else ("", set())
    others = settings.model_dump(mode="json", exclude_defaults=True, exclude={*_NOT_LISTED, *in_words, *swept})
    name = runs[0].system or _listed(run.arm for run in runs)
    name += f" in study {_listed(run.study for run in runs)}" * (len(selection.studies) > 1)
    split = "" if "threshold_on" in swept else f" on the {settings.threshold_on} split"
    shared = settings.thresholds == "shared" and "thresholds" not in swept
    threshold = "One decision threshold for all labels was" if shared else "Decision thresholds were"
    tried = "; ".join(f"{key} over {_listed(selection.swept(run)[key] for run in runs)}" for key in swept)
    sentences = [
        f"{f'For {name}, we' if named else 'We'} {'fine-tuned' if trains else 'put an untrained head on'} {models}.",
        _data(corpus, runs, settings),
        training,
        f"{threshold} tuned for F1{split}." * (corpus.task == "multi-label"),
        f"Further settings were {assignment_line(others)}." * bool(others and trains),
        f"We swept {tried}." * bool(swept),
    ]
    return " ".join(filter(None, sentences))


def _data(corpus: Corpus, runs: Sequence[RunRecord], settings: Settings) -> str:
    languages = [code for code in corpus.languages if any(code in run.languages for run in runs)]
    sizes = [sum(corpus.counts[code].get(split, 0) for code in languages) for split in ("train", corpus.scored_split)]
    how = "by iterative stratification (Sechidis et al., 2011)" if settings.stratify else "at random"
    with_dev = [code for code in languages if corpus.scored_split == "test" and "dev" in corpus.counts[code]]
    held_out = f"{100 * settings.validation_share:g}% of each language's training documents, drawn for each seed {how}"
    validation = "the corpus's dev split" if with_dev else held_out
    validation += f" in {some(with_dev, 12)}, and elsewhere {held_out}" * (0 < len(with_dev) < len(languages))
    dev = " Its dev split served as the test set." * (corpus.scored_split == "dev")
    copies = " Identical texts stayed on one side of each split that we made." * (settings.copies == "together")
    if corpus.parallel:
        copies += f" Translations, matched {corpus.parallel}, stayed on one side and counted once in tests."
    return (
        f"The corpus was {corpus.name} ({corpus.task}, {len(corpus.labels)} labels), with {sizes[0]:,} documents in "
        f"its training split and {sizes[1]:,} test documents in {some(languages, 12)}. We validated on {validation}."
        f"{dev}{copies}"
    )


def _training(settings: Settings, swept: list[str]) -> tuple[str, set[str]]:
    """With the settings that it states. A phrase that hangs on a swept one is left out."""
    s, stated = settings, set[str]()

    def phrase(text: str, *keys: str) -> str:
        if set(keys) & set(swept):
            return ""
        stated.update(keys)
        return text

    top = f"the top {s.trainable_layers} layers and the head"
    layers = phrase({"all": "all layers", 0: "the head alone"}.get(s.trainable_layers, top), "trainable_layers")
    if s.lora_rank or "lora_rank" in swept:
        layers = phrase(f"LoRA adapters of rank {s.lora_rank} (Hu et al., 2022) and the head", "lora_rank")
        stated.discard("trainable_layers")
    optimiser = phrase("Adam" if s.optimizer == "adam" else "AdamW (Loshchilov and Hutter, 2019)", "optimizer")
    rate = "a constant learning rate of {}" if s.schedule == "constant" else "a learning rate falling linearly from {}"
    details = [
        phrase(rate.format(s.learning_rate), "schedule", "learning_rate"),
        phrase(
            f"a rate of {s.head_learning_rate} for the head" * (s.head_learning_rate != "same"), "head_learning_rate"
        ),
        phrase(f"{s.warmup_steps} warm-up steps" * bool(s.warmup_steps), "warmup_steps"),
        phrase(f"weight decay {s.weight_decay}" * (s.optimizer != "adam"), "weight_decay", "optimizer"),
        phrase(f"gradients clipped to a norm of {s.clip_norm}" * bool(s.clip_norm), "clip_norm"),
        phrase(f"batches of {s.batch_size}", "batch_size"),
        phrase(f"at most {s.max_length} tokens a {'window' if s.long_texts == 'windows' else 'text'}", "max_length"),
    ]
    signal = {"f1": "micro-F1", "macro_f1": "macro-F1"}.get(s.stop_on, s.stop_on)
    early = (
        f" It ended after {s.patience} epochs without a better validation {signal} on its own languages, or after "
        f"{s.max_epochs} epochs, and passed on its {'best' if s.restore_best else 'last'} epoch's weights."
    )
    keys = "patience", "max_epochs", *(("stop_on", "restore_best") if s.patience else ())
    stopping = phrase(early if s.patience else f" It ran for {s.max_epochs} epochs.", *keys)
    opening = f"Each stage trained {layers or 'the model'} with a fresh {optimiser or 'optimiser'}"
    return f"{opening}, using {_listed(filter(None, details))}.{stopping}", stated


def _comparison(selection: Selection, runs: Sequence[RunRecord]) -> list[str]:
    orders, seeds = {run.order for run in runs if run.arm == "ordered"}, sorted({run.seed for run in runs})
    others = _listed(run.arm for run in runs if run.arm != "ordered")
    fused = selection.loader.members
    fusions = (
        f"{run.name} ({_listed(m.name for m in fused[run.id])})" for run in selection.finished if run.id in fused
    )
    return [
        f"Following Mahmoud and Nakov (2023), we trained one language at a time in {counted(len(orders), 'order')}"
        + (f", and compared with these arms: {others}." if others else ".")
        if orders
        else f"The arms were: {others}.",
        f"We fused runs by the mean of their probabilities: {names}." if (names := _listed(fusions)) else "",
        "The recipe follows Schütz et al. (2021)." * any(s.preset.startswith("exist") for s in selection.studies),
        f"Runs had {counted(len(seeds), 'seed')} in all ({some(seeds, 10)}). We report test {selection.metric_title}, "
        "with languages weighted equally.",
    ]


def _tests(selection: Selection, verdict: Table, sweep: Table) -> list[str]:
    """As the tables made them."""
    sentences = [
        f"The order {','.join(search.winner)} was selected by successive halving on the validation scores of seeds "
        f"{search.selecting[0]} to {search.selecting[-1]}, and tested on later seeds alone."
        if search.winner
        else f"The search for an order {'found all orders equal' if search.tied else 'has not ended'}."
        for search in selection.searches
    ]
    chosen = (
        f"{assignment_line({key: row[key] for key in selection.swept_keys})} for {row['system'] or ''} {row['arm']}"
        for row in sweep.rows
        if row["chosen"]
    )
    if values := "; ".join(" ".join(text.split()) for text in chosen):
        sentences.append(f"By validation score we chose {values}.")
    tested = [row for row in (*verdict.rows, *sweep.rows) if row.get("level") is not None]
    if any("tested_seeds" in row for row in tested) and selection.confirming:
        sentences.append("The chosen values were tested on seeds that had not chosen them.")
    if not tested:
        return sentences
    seeds = _listed(row.get("tested_seeds", row["seeds"]) for row in tested)
    sentences.append(
        f"Differences are paired over {seeds} seeds. Their t-intervals add the variance over seeds to a jackknife "
        "variance over test documents. Intervals and p-values are corrected over the contrasts (Holm, 1979)."
    )
    if any(row["looks"] != 1 for row in tested):
        sentences.append("This was not the first planned look at the results, so we tested at a level of 0.3%.")
    else:
        sentences.append("This was the first planned look at the results, which we tested at a level of 3%.")
    if any(row["collapsed"] for row in tested):
        sentences.append("Runs that gave every validation document the same labels were left out of the tests.")
    return sentences


def _machines(selection: Selection, runs: Sequence[RunRecord]) -> str:
    stages = {stage.key: stage for run in runs for stage in selection.loader.paths[run.id]}.values()
    used, minutes = _listed(precisions(stages)), sum(stage.seconds or 0 for stage in stages) / 60
    devices, torch, transformers = (
        _listed(stage.environment[key] for stage in stages if key in stage.environment)
        for key in ("device", "torch", "transformers")
    )
    return (
        f"The {counted(len(runs), 'run')} shared {counted(len(stages), 'stage')}, whose training and scoring took "
        f"{f'{minutes / 60:.1f} hours' if minutes >= 90 else f'{minutes:.1f} minutes'} on {devices}, "
        f"{f'in {used}, ' * bool(used)}with PyTorch {torch} (Paszke et al., 2019) and Transformers {transformers} "
        "(Wolf et al., 2020)."
    )
