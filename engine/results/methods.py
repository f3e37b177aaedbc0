"""A paper's paragraph on methods, from what really ran."""

from collections.abc import Iterable, Sequence

from framing.data.corpus import Corpus
from framing.data.wording import counted, some
from framing.engine.results.selection import Selection
from framing.engine.results.stage_notes import precisions
from framing.engine.store.records import RunRecord
from framing.engine.study.definition import FEWEST_SEEDS
from framing.engine.study.settings import FineTuning, Operation, Settings, SharedTraining, assignment_line

REFERENCES = {
    "Mahmoud and Nakov, 2023": "Tarek Mahmoud and Preslav Nakov. 2023. BERTastic at SemEval-2023 Task 3: Fine-Tuning "
    "Pretrained Multilingual Transformers – Does Order Matter? In Proceedings of SemEval-2023, pages 58–63.",
    "Schütz et al., 2021": "Mina Schütz et al. 2021. Automatic Sexism Detection with Multilingual Transformer Models: "
    "AIT FHSTP@EXIST2021. In CEUR Workshop Proceedings, volume 2943.",
    "Sechidis et al., 2011": "Konstantinos Sechidis, Grigorios Tsoumakas and Ioannis Vlahavas. 2011. On the "
    "Stratification of Multi-label Data. In Proceedings of ECML PKDD 2011, pages 145–158.",
    "Loshchilov and Hutter, 2019": "Ilya Loshchilov and Frank Hutter. 2019. Decoupled Weight Decay Regularization. "
    "In Proceedings of ICLR 2019.",
    "Holm, 1979": "Sture Holm. 1979. A Simple Sequentially Rejective Multiple Test Procedure. Scandinavian Journal of "
    "Statistics, 6(2):65–70.",
    "Wolf et al., 2020": "Thomas Wolf et al. 2020. Transformers: State-of-the-Art Natural Language Processing. In "
    "Proceedings of EMNLP 2020: System Demonstrations, pages 38–45.",
    "Paszke et al., 2019": "Adam Paszke et al. 2019. PyTorch: An Imperative Style, High-Performance Deep Learning "
    "Library. In Advances in Neural Information Processing Systems 32.",
}
_IN_WORDS = {
    *FineTuning.model_fields,
    *SharedTraining.model_fields,
    *Operation.model_fields,
    *(
        "model",
        "english_model",
        "languages",
        "validation_share",
        "stratify",
        "threshold_on",
        "score_training",
        "headline",
    ),
}


def methods(selection: Selection) -> list[str]:
    """A paragraph for each system, and one on the comparison and the machines. Only finished runs count."""
    runs = [run for run in selection.finished if run.id not in selection.loader.members]
    systems: dict[tuple[str, str, str], list[RunRecord]] = {}
    for run in runs:
        setup = selection.loader.setup(run)
        described = str(setup.settings.model_dump(exclude={*selection.swept_keys, "languages"}))
        systems.setdefault((run.system, setup.corpus, described), []).append(run)
    paragraphs = [_system(selection, own, named=len(systems) > 1) for own in systems.values()]
    return [*paragraphs, " ".join([*_comparison(selection, runs), _machines(selection, runs)])] if runs else []


def cited(paragraphs: Iterable[str]) -> list[str]:
    text = " ".join(paragraphs).replace(" (20", ", 20")
    return sorted(reference for citation, reference in REFERENCES.items() if citation in text)


def _listed(values: Iterable[object]) -> str:
    *others, last = list(dict.fromkeys(map(str, values))) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _system(selection: Selection, runs: Sequence[RunRecord], named: bool) -> str:
    setups = [selection.loader.setup(run) for run in {run.setup: run for run in runs}.values()]
    settings, corpus = setups[0].settings, selection.loader.corpus(runs[0])
    models = _listed(f"{setup.settings.model} (revision {setup.revision.rpartition('@')[2][:19]})" for setup in setups)
    swept = {key: _listed(selection.swept(run)[key] for run in runs) for key in selection.swept_keys}
    values = settings.model_dump() | {key: f"each of {tried}" for key, tried in swept.items()}
    others = settings.model_dump(mode="json", exclude_defaults=True, exclude={*_IN_WORDS, *swept})
    name = runs[0].system or f"the arms {_listed(run.arm for run in runs)}"
    sentences = [
        f"{f'For {name}, we' if named else 'We'} fine-tuned {models} on {_data(corpus, runs, settings)}",
        _training(settings, values),
        f"One decision threshold was tuned for micro-F1 on the {settings.threshold_on} split."
        * (corpus.task == "multi-label"),
        f"Further settings were {assignment_line(others)}." * bool(others),
        f"We swept {'; '.join(f'{key} over {tried}' for key, tried in swept.items())}, and chose each arm's values by "
        "validation score."
        if swept
        else "",
    ]
    return " ".join(filter(None, sentences))


def _data(corpus: Corpus, runs: Sequence[RunRecord], settings: Settings) -> str:
    languages = [code for code in corpus.languages if any(code in run.languages for run in runs)]
    sizes = [sum(corpus.counts[code].get(split, 0) for code in languages) for split in ("train", corpus.scored_split)]
    how = "by iterative stratification (Sechidis et al., 2011)" if settings.stratify else "at random"
    with_dev = [code for code in languages if corpus.scored_split == "test" and "dev" in corpus.counts[code]]
    held_out = f"{settings.validation_share:.0%} of each language's training documents, drawn for each seed {how}"
    validation = "the corpus's dev split" if with_dev else held_out
    validation += f" in {some(with_dev, 12)}, and elsewhere {held_out}" * (0 < len(with_dev) < len(languages))
    return (
        f"{corpus.name} ({corpus.task}, {len(corpus.labels)} labels), with {sizes[0]:,} training and {sizes[1]:,} test "
        f"documents in {some(languages, 12)}. We validated on {validation}."
        + " Its dev split served as the test set."
        * (corpus.scored_split == "dev")
    )


def _training(settings: Settings, values: dict[str, object]) -> str:
    optimiser = "Adam" if settings.optimizer == "adam" else "AdamW (Loshchilov and Hutter, 2019)"
    layers = {"all": "all layers", 0: "the head alone"}.get(
        values["trainable_layers"], "the top {trainable_layers} layers and the head"
    )
    details = [
        "a {schedule} learning rate of {learning_rate}",
        "a rate of {head_learning_rate} for the head" * (values["head_learning_rate"] != "same"),
        "{warmup_steps} warm-up steps" * bool(values["warmup_steps"]),
        "weight decay {weight_decay}" * (settings.optimizer != "adam"),
        "epsilon {adam_epsilon}" * (values["adam_epsilon"] != 1e-8),
        "gradients clipped to a norm of {clip_norm}" * bool(values["clip_norm"]),
        "batches of {batch_size}",
        "at most {max_length} tokens a text",
    ]
    stopping = "It ran for {max_epochs} epochs."
    if values["patience"]:
        kept = "best" if settings.restore_best else "last"
        stopping = (
            "It ended after {patience} epochs without a better validation {stop_on} on its own languages, or after "
            f"{{max_epochs}} epochs, and passed on its {kept} epoch's weights."
        )
    text = f"Each stage trained {layers} with a fresh {optimiser}, using {_listed(filter(None, details))}. {stopping}"
    return text.format(**values)


def _comparison(selection: Selection, runs: Sequence[RunRecord]) -> list[str]:
    orders, seeds = {run.order for run in runs if run.arm == "ordered"}, sorted({run.seed for run in runs})
    others = _listed(run.arm for run in runs if run.arm != "ordered")
    sentences = [
        f"Following Mahmoud and Nakov (2023), we trained one language at a time in {counted(len(orders), 'order')}"
        + (f", and compared with these arms: {others}." if others else ".")
        if orders
        else f"The arms were: {others}.",
        "The recipe follows Schütz et al. (2021)."
        * any(study.preset.startswith("exist") for study in selection.studies),
        f"We used {counted(len(seeds), 'seed')} ({some(seeds, 10)}), and report test {selection.metric_title}, with "
        "languages weighted equally.",
        *(
            f"The order was selected by successive halving on the validation scores of seeds {search.selecting[0]} to "
            f"{search.selecting[-1]}, and tested on later seeds alone."
            for search in selection.searches
        ),
    ]
    if orders and others and len(seeds) >= FEWEST_SEEDS:
        sentences.append(
            "Differences are paired by seed. Their 95% t-intervals add the variance over seeds to a jackknife "
            "variance over test documents, and p-values are corrected over the contrasts (Holm, 1979)."
        )
    if (looks := max(study.looks for study in selection.studies)) > 1:
        sentences.append(f"Seeds were added after a verdict had been seen, and p-values allow for {looks} looks.")
    return list(filter(None, sentences))


def _machines(selection: Selection, runs: Sequence[RunRecord]) -> str:
    stages = {stage.key: stage for run in runs for stage in selection.loader.paths[run.id]}.values()
    minutes = sum(stage.seconds or 0 for stage in stages) / 60
    devices, torch, transformers = (
        _listed(stage.environment[key] for stage in stages if key in stage.environment)
        for key in ("device", "torch", "transformers")
    )
    return (
        f"The {counted(len(runs), 'run')} shared {counted(len(stages), 'stage')}, whose training and validation took "
        f"{f'{minutes / 60:.1f} hours' if minutes >= 90 else f'{minutes:.1f} minutes'} on {devices}, in "
        f"{_listed(precisions(stages))}, with PyTorch {torch} (Paszke et al., 2019) and Transformers {transformers} "
        "(Wolf et al., 2020)."
    )
