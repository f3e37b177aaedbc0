"""The peers: scripts that train the same rows with transformers' Trainer.

The default peer is what a competent user writes. The tuned one is an expert's: it groups batches by length, evaluates
in order of length, and keeps the best weights in memory in place of a checkpoint each epoch. PEER chooses between
`default`, `tuned`, and `compiled`, which is the tuned one under torch.compile.
"""

import math
import os
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from datasets import Dataset

from framing.engine.scoring.decisions import gold_matrix
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step


class StepClock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *arguments: Any, **options: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


class KeepBest(transformers.TrainerCallback):
    """Restores the best epoch's weights from memory."""

    def __init__(self) -> None:
        self.loss, self.weights = math.inf, {}

    def on_evaluate(self, *arguments: Any, model: Any, metrics: dict[str, float], **options: Any) -> None:
        if metrics["eval_loss"] < self.loss:
            self.loss = metrics["eval_loss"]
            self.weights = {name: p.detach().clone() for name, p in model.named_parameters() if p.requires_grad}

    def on_train_end(self, *arguments: Any, model: Any, **options: Any) -> None:
        model.load_state_dict(self.weights, strict=False)


class InOrderTrainer(transformers.Trainer):
    """Evaluates rows as they come. Trainer would shuffle them into groups of like length."""

    def _get_eval_sampler(self, dataset: Dataset) -> Any:
        return torch.utils.data.SequentialSampler(dataset)


class Peer:
    def __init__(self, stage_data: StageData) -> None:
        self.stage_data, self.corpus, self.settings = stage_data, stage_data.rows.corpus, stage_data.rows.settings
        self.kind = os.environ.get("PEER", "default")
        self.tuned = self.kind != "default"
        torch.backends.cuda.enable_cudnn_sdp(False)  # We turn it off too, since it is slow when shapes vary.
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.settings.model)
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(
            self.settings.model,
            use_kernels=False,
            num_labels=len(self.corpus.trained_labels),
            problem_type=f"{self.corpus.task.replace('-', '_')}_classification",
        )
        top = self.settings.trainable_layers
        if top != "all":
            for module in (self.model.base_model.embeddings, *self.model.base_model.encoder.layer[:-top]):
                module.requires_grad_(False)
        texts = [text.content for text in stage_data.rows.texts]
        gold = gold_matrix(stage_data.rows.labels, self.corpus.trained_labels)
        labels = gold.astype("float32").tolist() if self.corpus.task == "multi-label" else gold.argmax(1).tolist()
        encoded = self.tokenizer(texts, truncation=True, max_length=self.settings.max_length)
        self.dataset = Dataset.from_dict({**encoded, "labels": labels})
        self.lengths = [len(ids) for ids in encoded["input_ids"]]

    def _to_evaluate(self, rows: Sequence[int]) -> Dataset:
        return self.dataset.select(sorted(rows, key=self.lengths.__getitem__) if self.tuned else rows)

    def stage(self, step: Step, *, score: bool) -> float:
        """Return the seconds to train with an evaluation after each epoch, restore the best, and perhaps score."""
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            trainer = self._trainer(
                step,
                output_dir=folder,
                num_train_epochs=self.settings.max_epochs,
                eval_strategy="epoch",
                save_strategy="no" if self.tuned else "epoch",
                save_total_limit=1,
                load_best_model_at_end=not self.tuned,
            )
            if self.tuned:
                trainer.add_callback(KeepBest())
            trainer.train()
            if score:
                trainer.predict(self._to_evaluate(range(len(self.dataset))))
            return time.perf_counter() - start

    def later_step(self, step: Step) -> float:
        """Return the mean seconds of the second and third step. The first also allocates the optimiser's state."""
        clock = StepClock()
        with tempfile.TemporaryDirectory() as folder:
            trainer = self._trainer(step, output_dir=folder, max_steps=3, save_strategy="no")
            trainer.add_callback(clock)
            trainer.train()
        return (clock.times[2] - clock.times[0]) / 2

    def _trainer(self, step: Step, **arguments: Any) -> Any:
        has_bf16 = torch.cuda.is_available() and torch.cuda.get_device_capability()[0] >= 8
        trainer = (InOrderTrainer if self.tuned else transformers.Trainer)(
            self.model,
            transformers.TrainingArguments(
                per_device_train_batch_size=self.settings.batch_size,
                per_device_eval_batch_size=self.settings.batch_size,
                learning_rate=self.settings.learning_rate,
                lr_scheduler_type="constant",
                weight_decay=self.settings.weight_decay,
                optim="adamw_torch_fused",
                bf16=has_bf16,
                fp16=torch.cuda.is_available() and not has_bf16,
                dataloader_pin_memory=torch.cuda.is_available(),
                train_sampling_strategy="group_by_length" if self.tuned else "random",
                torch_compile=self.kind == "compiled",
                report_to="none",
                disable_tqdm=True,
                **arguments,
            ),
            data_collator=transformers.DataCollatorWithPadding(self.tokenizer),
            train_dataset=self.dataset.select(self.stage_data.training_rows(step)),
            eval_dataset=self._to_evaluate(self.stage_data.stopping_rows(step)),
        )
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer
