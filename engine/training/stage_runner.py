"""Does a worker's jobs, one after another. A job trains one stage and scores it, or only scores it.

The first job of a study has to *prepare*: it loads the model, translates and tokenises the corpus, and runs any frozen
layers. The runner keeps all that for later jobs. A stage's seconds include its preparation, and the result also gives
that part by itself, so that forecasts for later stages can leave it out.
"""

import os
import socket
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from framing.data.corpus import Corpus
from framing.data.errors import InputError
from framing.data.hashing import derive_seed, digest
from framing.data.notes import Note, RunCommand, SetSettings
from framing.engine.hub import download
from framing.engine.jobs.messages import Ended, Job, Placed, Progress, Reporter, Stopped
from framing.engine.store.folder import Folder, disk_full_message
from framing.engine.store.records import StageResult
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.stage_data import StageData
from framing.engine.training.checkpoints import Checkpoints, Position
from framing.engine.training.evaluation import Evaluator
from framing.engine.training.held_weights import HOST, HeldWeights
from framing.engine.training.loop import Diverged, Loop, Objective
from framing.engine.training.models import loading
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.objectives.classification import ClassificationObjective
from framing.engine.training.objectives.contrastive import ContrastiveObjective
from framing.engine.training.objectives.masked_lm import MaskedLMObjective
from framing.engine.training.optimiser import LoopConfig, Optimiser
from framing.engine.training.remedies import Remedies
from framing.engine.training.runtime import (
    RecordedConditions,
    Runtime,
    device_name,
    is_out_of_memory,
    keep_freed_memory,
    release_memory,
    resolve_device,
)
from framing.engine.training.tensor_files import BackgroundWriter, DamagedFile
from framing.engine.training.translation import prepare_texts


@dataclass
class _Work:
    """Holds a job together with what has been set up for it."""

    job: Job
    stage_data: StageData
    runtime: Runtime
    folder: Folder
    started: float

    def elapsed(self) -> float:
        return time.monotonic() - self.started


@dataclass
class _LoadedClassifier:
    key: str
    """This hashes all that the classifier was built from. A job with another key needs another classifier."""
    classifier: Classifier
    micro_batch_tokens: int
    frozen_micro_batch_tokens: int
    """Both sizes are those that fitted into memory in the last job, so the next need not find them again."""


class StageRunner:
    def __init__(self, device: str, threads: int) -> None:
        self._device = device
        torch.set_num_threads(threads)
        keep_freed_memory()
        self._writer = BackgroundWriter()
        self.weights = HeldWeights(self._writer)
        self._setup_id: str | None = None
        self._stage_data: StageData | None = None
        self._loaded: _LoadedClassifier | None = None

    def run(self, job: Job, folder: Folder, reporter: Reporter) -> Ended:
        """Do the job, and never raise. After a failure, only the held weights are left on the device."""
        try:
            work = self._set_up(job, folder, reporter)
            if job.stage.step.kind == "mlm":
                return self._run_masked_lm(work)
            return self._run_classifier(work)
        except Stopped:
            return Ended("stopped")
        except DamagedFile as damage:
            return Ended("damaged input", damage.path.stem)
        except Exception as error:
            traceback.print_exc()
            ended = _explain(error, job, folder)
        self._unload_classifier()
        return ended

    def _set_up(self, job: Job, folder: Folder, reporter: Reporter) -> _Work:
        """Choose the device, and read the job's corpus and the weights that it starts from."""
        started = time.monotonic()
        # Sharp attention makes gradients below 1e-38, which count for nothing and take a CPU many times as long.
        # This setting holds for this thread, and for those that it goes on to start.
        torch.set_flush_denormal(True)
        device = self._choose_device(job, reporter)
        if self._stage_data is None or self._setup_id != job.setup.id:
            rows = Rows(Corpus.from_bytes(job.corpus), Supplement.from_bytes(job.supplement), job.settings)
            self._stage_data = StageData(rows, job.setup.validation, job.setup.seed)
            self._setup_id = job.setup.id
        runtime = Runtime(device, job.settings, reporter)
        if device != HOST:
            runtime.make_room = self.weights.leave_device
        self.weights.keep_only(job.held)
        for key in job.inputs:
            # A masked-language-model stage's weights go into a model only once, so they stay on the host.
            is_masked_lm = key == job.stage.base or job.stage.step.kind == "mlm"
            runtime.within_memory(partial(self.weights.read, key, folder, HOST if is_masked_lm else device))
        return _Work(job, self._stage_data, runtime, folder, started)

    def _choose_device(self, job: Job, reporter: Reporter) -> torch.device:
        device = resolve_device(self._device, required=job.settings.device != "auto")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        cpu_fallback = self._device.startswith("cuda") and device.type != "cuda"
        is_first_job = self._stage_data is None
        if cpu_fallback and is_first_job:
            text = "torch cannot use this machine's GPU, so the CPU trains."
            reporter.say("warning", Note("caveat", text, RunCommand("doctor", purpose="To find out why")))
        reporter.emit(Placed(os.getpid(), device_name(device), cpu_fallback))
        return device

    def _run_classifier(self, work: _Work) -> Ended:
        job, runtime = work.job, work.runtime
        loaded = self._load_classifier(work)
        classifier = loaded.classifier
        runtime.micro_batch_tokens = loaded.micro_batch_tokens
        runtime.frozen_micro_batch_tokens = loaded.frozen_micro_batch_tokens
        cache_frozen_layers = partial(classifier.cache_frozen_layers, work.stage_data.rows.pools, runtime)
        if job.train:
            with RecordedConditions(job.stage, runtime, on_change=cache_frozen_layers) as recorded:
                cache_frozen_layers()
                ended = self._train_and_score(classifier, work, recorded)
        else:
            cache_frozen_layers()
            self._load_weights(classifier, job.stage.key, work)
            ended = Ended("done", predictions=_evaluator(classifier, work).score(job.setup, validated={}))
        loaded.micro_batch_tokens = runtime.micro_batch_tokens
        loaded.frozen_micro_batch_tokens = runtime.frozen_micro_batch_tokens
        return ended

    def _train_and_score(self, classifier: Classifier, work: _Work, recorded: RecordedConditions) -> Ended:
        """Fine-tune from the parent's weights, and score. The arm `untrained` has a stage that is only scored."""
        job, stage, runtime = work.job, work.job.stage, work.runtime
        preparation_seconds = work.elapsed()
        # A masked-language-model parent is already part of the classifier, as its pretrained weights.
        parent = None if stage.parent == stage.base else stage.parent
        self._load_weights(classifier, parent, work, work.stage_data.training_rows(stage.step))
        remedies = runtime.within_memory(lambda: Remedies(classifier, stage, job.settings))
        config = LoopConfig.for_fine_tuning(job.settings)
        loop = None
        if stage.step.kind == "fine-tune":
            loop = self._make_loop(_objective(classifier, remedies, work), config, work)
        seconds_before_loop = work.elapsed() - preparation_seconds

        if loop:
            position = loop.run(stage.best_epoch, recorded.before_step, preparation_seconds)
        else:
            position = Position(preparation_seconds=preparation_seconds)
        loop_ended = work.elapsed()

        undo_average = runtime.within_memory(remedies.average_with_parent)
        self.weights[stage.key] = runtime.within_memory(lambda: classifier.weights(self.weights.place(runtime.device)))
        validated = loop.kept_logits if loop and not remedies.averages else {}
        load_stored_weights = partial(self._load_weights, classifier, stage.key, work)
        try:
            predictions = _evaluator(classifier, work).score(job.setup, validated, load_stored_weights)
        except Stopped:
            if loop:
                undo_average()
                loop.save_checkpoint()
            raise
        position.seconds += seconds_before_loop + (work.elapsed() - loop_ended)
        return Ended("done", predictions=predictions, result=_result(position, config, work))

    def _run_masked_lm(self, work: _Work) -> Ended:
        job, reporter = work.job, work.runtime.reporter
        if not job.train:  # Such a stage has no scores.
            return Ended("done", predictions={})
        self._unload_classifier()
        config = LoopConfig.for_mlm(job.settings)
        with RecordedConditions(job.stage, work.runtime) as recorded:
            source = download.fetch(job.settings.model, job.setup.revision, reporter.count)
            objective = MaskedLMObjective(source, work.stage_data, job.stage.step, work.folder, work.runtime)
            loss_before = objective.validate(lambda: reporter.progress(Progress("validating"))).signal
            loop = self._make_loop(objective, config, work)
            position = loop.run(job.stage.best_epoch, recorded.before_step, preparation_seconds=work.elapsed())
            result = _result(position, config, work)
        last_losses = [record.val_loss or 0 for record in position.history if record.epoch == position.epochs]
        if last_losses:
            loss_after = sum(last_losses) / len(last_losses)
            text = f"Masked-language-model training took held-out loss from {loss_before:.3f} to {loss_after:.3f}."
            reporter.say("information", text)
        self.weights[job.stage.key] = objective.weights()
        return Ended("done", predictions={}, result=result)

    def _make_loop(self, objective: Objective, config: LoopConfig, work: _Work) -> Loop:
        job, runtime = work.job, work.runtime
        path = work.folder.checkpoint(job.stage.key)
        checkpoints = Checkpoints(
            path, job.settings.checkpoint_seconds, self._writer, runtime.reporter, job.parent_training
        )
        optimiser = Optimiser(objective.parameters, objective.learning_rate, config, runtime)
        return Loop(objective, optimiser, config, derive_seed(job.setup.seed, job.stage.stream), runtime, checkpoints)

    def _load_weights(self, classifier: Classifier, key: str | None, work: _Work, training: Sequence[int] = ()) -> None:
        """Give the classifier a stage's weights, or the pretrained ones, to train on these rows."""
        seed = work.job.setup.seed
        work.runtime.allocate(lambda: classifier.load(self.weights[key] if key else None, seed, training))

    def _load_classifier(self, work: _Work) -> _LoadedClassifier:
        """Return the last job's classifier if it suits this job too, or else build one."""
        key = _classifier_key(work)
        if self._loaded is not None and self._loaded.key == key:
            return self._loaded
        self._unload_classifier()
        job, settings, runtime = work.job, work.job.settings, work.runtime
        rows = work.stage_data.rows
        texts = prepare_texts(rows.texts, settings.translator, work.folder.translations, runtime)
        source = download.fetch(settings.model, job.setup.revision, runtime.reporter.count)
        base = self.weights[job.stage.base] if job.stage.base else {}
        classifier = loading.build_classifier(source, base, rows.corpus, texts, settings, runtime)
        cache_fits = 0 < classifier.frozen_bytes() <= settings.frozen_cache_gb * 1e9
        tokens = runtime.micro_batch_tokens
        self._loaded = _LoadedClassifier(key, classifier, tokens, tokens if cache_fits else 0)
        return self._loaded

    def _unload_classifier(self) -> None:
        self._loaded = None
        release_memory()


def _classifier_key(work: _Work) -> str:
    job, settings, rows = work.job, work.job.settings, work.stage_data.rows
    model = [job.setup.revision, job.stage.base, rows.corpus.task, rows.corpus.trained_labels]
    tokens = [rows.fingerprint, settings.max_length, settings.long_texts, settings.max_windows]
    trained_part = [settings.trainable_layers, settings.freezing, settings.lora_rank]
    frozen_cache = [settings.frozen_cache_gb, settings.piece_tokens, work.runtime.precision]
    return digest(model, tokens, trained_part, frozen_cache)


def _objective(classifier: Classifier, remedies: Remedies, work: _Work) -> Objective:
    loss = remedies.loss(work.stage_data, work.runtime)
    settings = remedies.with_decayed_rates()
    objective_class = ContrastiveObjective if settings.contrastive_weight else ClassificationObjective
    return objective_class(classifier, loss, work.stage_data, work.job.stage.step, settings, work.runtime)


def _evaluator(classifier: Classifier, work: _Work) -> Evaluator:
    return Evaluator(classifier, work.stage_data, work.job.stage.step.languages, work.runtime)


def _result(position: Position, config: LoopConfig, work: _Work) -> StageResult:
    return StageResult(
        epochs=position.epochs,
        best_epoch=position.best_epoch if config.restore_best else position.epochs,
        examples=position.epochs * work.job.stage.size,
        hit_cap=position.epochs == config.max_epochs and position.stale_epochs < config.patience,
        seconds=position.preparation_seconds + position.seconds,
        host=socket.gethostname(),
        environment=work.runtime.environment(),
        conditions=tuple(position.conditions or [work.runtime.conditions(0)]),
        preparation_seconds=position.preparation_seconds,
    )


def _explain(error: Exception, job: Job, folder: Folder) -> Ended:
    """Turn an error into the end of its job, with the cause and what the user can do."""
    if isinstance(error, InputError):
        return Ended("failed", Note("caveat", error.text, *error.fixes))
    if isinstance(error, Diverged):
        rate = "mlm_learning_rate" if job.stage.step.kind == "mlm" else "learning_rate"
        lower_rate = SetSettings({rate: f"{getattr(job.settings, rate) / 10:g}"}, purpose="To launch with a lower rate")
        text = f"Diverged: {error}. The usual causes are a high learning rate and precision=fp16."
        return Ended("failed", Note("caveat", text, lower_rate))
    disk_full = disk_full_message(error, folder.root)
    if disk_full:
        return Ended("interrupted", disk_full, disk_full=True)
    if is_out_of_memory(error):
        text = "Out of memory, even for one text at a time. Launch with a lower max_length or fewer trainable_layers."
        return Ended("failed", text)
    text = f"{type(error).__name__}: {error} (the traceback is in the engine's log)"
    return Ended("failed", text, worker_unfit=True)
