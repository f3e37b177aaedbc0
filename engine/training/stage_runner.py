"""Doing one job after another, with the model, the tokens and the frozen layers' output kept warm between them."""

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
from framing.engine.hub import download
from framing.engine.jobs.messages import Ended, Job, Placed, Progress, Reporter, Stopped
from framing.engine.store.contents import Probabilities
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
from framing.engine.training.replay import Replay
from framing.engine.training.runtime import (
    Runtime,
    device_name,
    is_out_of_memory,
    keep_freed_memory,
    release_memory,
    resolve_device,
)
from framing.engine.training.tensor_files import BackgroundWriter, DamagedFile

_Outcome = tuple[dict[str, Probabilities], StageResult | None]


@dataclass
class _Work:
    job: Job
    stage_data: StageData
    runtime: Runtime
    folder: Folder


class StageRunner:
    def __init__(self, device: str, threads: int) -> None:
        self._device = device
        torch.set_num_threads(threads)
        keep_freed_memory()
        self._writer = BackgroundWriter()
        self._stage_data: tuple[str, StageData] | None = None
        self._classifier: tuple[str, Classifier] | None = None
        self.weights = HeldWeights(self._writer)
        self._fitting_pieces = 0, 0
        """Of batches and of the frozen layers: as small as the warm classifier has been found to need."""

    def run(self, job: Job, folder: Folder, reporter: Reporter) -> Ended:
        """Never raises. After a failure nothing of the job is left on the device but the weights held."""
        try:
            work = self._prepare(job, folder, reporter)
            predictions, result = self._run(work)
            self._fitting_pieces = work.runtime.piece_tokens, work.runtime.frozen_piece_tokens
            return Ended("done", predictions=predictions, result=result)
        except Stopped:
            return Ended("stopped")
        except DamagedFile as damage:
            return Ended("damaged input", damage.path.stem)
        except Exception as error:
            traceback.print_exc()
            ended = _explain(error, folder)
        self._classifier = None
        release_memory()
        return ended

    def _prepare(self, job: Job, folder: Folder, reporter: Reporter) -> _Work:
        # Sharp attention makes gradients below 1e-38, which count for nothing and take a CPU many times as long.
        torch.set_flush_denormal(True)  # it holds for this thread, and for those that it goes on to start
        device = resolve_device(self._device, required=job.settings.device != "auto")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        fell_back = self._device.startswith("cuda") and device.type != "cuda"
        if fell_back and self._stage_data is None:
            reporter.say("warning", "torch cannot use this machine's GPU, so the CPU trains. Run `framing-tui doctor`.")
        reporter.emit(Placed(os.getpid(), device_name(device), fell_back))
        if self._stage_data is None or self._stage_data[0] != job.setup.id:
            rows = Rows(Corpus.from_bytes(job.corpus), Supplement.from_bytes(job.supplement), job.settings)
            self._stage_data = job.setup.id, StageData(rows, job.setup.validation, job.setup.seed)
        runtime = Runtime(device, job.settings, reporter)
        if device != HOST:
            runtime.make_room = self.weights.leave_device
        self.weights.keep_only(job.held)
        for key in job.inputs:  # a masked-language-model stage's go into a model once, so they stay on the host
            place = HOST if key == job.stage.base or job.stage.step.kind == "mlm" else device
            runtime.within_memory(partial(self.weights.read, key, folder, place))
        return _Work(job, self._stage_data[1], runtime, folder)

    def _run(self, work: _Work) -> _Outcome:
        job, stage = work.job, work.job.stage
        if stage.step.kind == "mlm":
            with Replay(stage, work.runtime, lambda: None) as replay:
                return {}, self._train_masked_lm(work, replay) if job.train else None
        classifier = self._warm_classifier(work)
        cache_frozen_layers = partial(classifier.cache_frozen_layers, work.stage_data.rows.pools, work.runtime)
        if not job.train:
            cache_frozen_layers()
            self._load(classifier, stage.key, work)
            return _evaluator(classifier, work).score(job.setup, {}, lambda: None), None
        with Replay(stage, work.runtime, cache_frozen_layers) as replay:
            cache_frozen_layers()
            return self._fine_tune(classifier, work, replay)

    def _fine_tune(self, classifier: Classifier, work: _Work, replay: Replay) -> _Outcome:
        job, stage, runtime = work.job, work.job.stage, work.runtime
        training = work.stage_data.training_rows(stage.step)
        parent = None if stage.parent == stage.base else stage.parent
        self._load(classifier, parent, work, training)
        config, position, loop = LoopConfig.for_fine_tuning(job.settings), Position(), None
        remedies = runtime.within_memory(lambda: Remedies(classifier, stage, job.settings))
        if stage.step.kind == "fine-tune":
            loss, settings = remedies.loss(work.stage_data, runtime), remedies.with_decayed_rates()
            kind = ContrastiveObjective if settings.contrastive_weight else ClassificationObjective
            objective = kind(classifier, loss, work.stage_data, stage.step, settings, runtime)
            loop = self._loop(objective, config, work)
            position = loop.run(stage.best_epoch, replay.before_step)
        started, undo_average = time.monotonic(), runtime.within_memory(remedies.average_with_parent)
        self.weights[stage.key] = runtime.within_memory(lambda: classifier.weights(self.weights.place(runtime.device)))
        try:
            scores = _evaluator(classifier, work).score(
                job.setup,
                loop.kept_outputs if loop and not remedies.averages else {},
                lambda: self._load(classifier, stage.key, work),
            )
        except Stopped:
            if loop:
                undo_average()
                loop.save_checkpoint()
            raise
        position.seconds += time.monotonic() - started
        return scores, _result(position, config, work)

    def _load(self, classifier: Classifier, key: str | None, work: _Work, training_rows: Sequence[int] = ()) -> None:
        """Give the classifier a stage's weights, or the pretrained ones. This allocates its word table."""
        seed = work.job.setup.seed
        work.runtime.allocate(lambda: classifier.load(self.weights[key] if key else None, seed, training_rows))

    def _train_masked_lm(self, work: _Work, replay: Replay) -> StageResult:
        job, reporter = work.job, work.runtime.reporter
        self._classifier = None
        release_memory()
        source = download.fetch(job.settings.model, job.setup.revision, reporter.count)
        objective = MaskedLMObjective(source, work.stage_data, job.stage.step, work.folder, work.runtime)
        config, before = (
            LoopConfig.for_mlm(job.settings),
            objective.validate(lambda: reporter.progress(Progress("validating"))).signal,
        )
        position = self._loop(objective, config, work).run(job.stage.best_epoch, replay.before_step)
        if last := [record.val_loss or 0 for record in position.history if record.epoch == position.epochs]:
            after = sum(last) / len(last)
            reporter.say(
                "information", f"Masked-language-model training took held-out loss from {before:.3f} to {after:.3f}."
            )
        self.weights[job.stage.key] = objective.weights()
        return _result(position, config, work)

    def _loop(self, objective: Objective, config: LoopConfig, work: _Work) -> Loop:
        job, stage, runtime = work.job, work.job.stage, work.runtime
        path = work.folder.checkpoint(stage.key)
        checkpoints = Checkpoints(
            path, job.settings.checkpoint_seconds, self._writer, runtime.reporter, job.parent_training
        )
        optimiser = Optimiser(objective.parameters, objective.rate_of, config, runtime)
        return Loop(objective, optimiser, config, derive_seed(job.setup.seed, stage.stream), runtime, checkpoints)

    def _warm_classifier(self, work: _Work) -> Classifier:
        job, settings, rows, runtime = work.job, work.job.settings, work.stage_data.rows, work.runtime
        shaping = [settings.trainable_layers, settings.max_length, settings.frozen_cache_gb, settings.piece_tokens]
        head = [rows.corpus.task, rows.corpus.trained_labels]
        methods = [settings.lora_rank, settings.long_texts, settings.max_windows, settings.freezing]
        key = digest(job.setup.revision, job.stage.base, rows.fingerprint, head, shaping, methods, runtime.precision)
        if self._classifier is None or self._classifier[0] != key:
            self._classifier = None
            release_memory()
            texts = loading.finished_texts(rows.texts, settings, work.folder, runtime)
            source = download.fetch(settings.model, job.setup.revision, runtime.reporter.count)
            base = self.weights[job.stage.base] if job.stage.base else {}
            classifier = loading.build_classifier(source, base, rows.corpus, texts, settings, runtime)
            fits = 0 < classifier.frozen_bytes() <= settings.frozen_cache_gb * 1e9
            self._classifier = key, classifier
            self._fitting_pieces = runtime.piece_tokens, runtime.piece_tokens if fits else 0
        runtime.piece_tokens, runtime.frozen_piece_tokens = self._fitting_pieces
        return self._classifier[1]


def _result(position: Position, config: LoopConfig, work: _Work) -> StageResult:
    return StageResult(
        epochs=position.epochs,
        best_epoch=position.best_epoch if config.restore_best else position.epochs,
        examples=position.epochs * work.job.stage.size,
        hit_cap=position.epochs == config.max_epochs and position.stale_epochs < config.patience,
        seconds=position.seconds,
        host=socket.gethostname(),
        environment=work.runtime.environment(),
        conditions=tuple(position.conditions or [work.runtime.conditions(0)]),
    )


def _evaluator(classifier: Classifier, work: _Work) -> Evaluator:
    return Evaluator(classifier, work.stage_data, work.job.stage.step.languages, work.runtime)


def _explain(error: Exception, folder: Folder) -> Ended:
    if isinstance(error, InputError):
        return Ended("failed", str(error))
    if isinstance(error, Diverged):
        return Ended("failed", f"Diverged: {error}. Lower learning_rate, or use precision=fp32.")
    if full := disk_full_message(error, folder.root):
        return Ended("interrupted", full, disk_full=True)
    if is_out_of_memory(error):
        return Ended("failed", "Out of memory, even a text at a time. Lower max_length or trainable_layers.")
    return Ended("failed", f"{type(error).__name__}: {error} (the traceback is in the engine's log)", worker_unfit=True)
