"""A plain PyTorch loop over transformers' own model: the independent reference for our training."""

import torch
import transformers


def padded_batch(tokenizer, texts):
    return tokenizer(list(texts), padding=True, truncation=True, max_length=64, return_tensors="pt")


def plain_probabilities(model, tokenizer, texts, multi_label):
    with torch.no_grad():
        logits = model.eval()(**padded_batch(tokenizer, texts)).logits
    return (logits.sigmoid() if multi_label else logits.softmax(-1)).numpy()


def plain_training(model, tokenizer, batches, settings, loss_of=None):
    """`batches` holds (texts, labels) pairs, one for each step. Returns each step's loss."""
    groups = [
        {
            "params": [parameter],
            "lr": settings.head_learning_rate if "classifier" in name else settings.learning_rate,
            "weight_decay": 0.0 if "bias" in name or "norm" in name.lower() else settings.weight_decay,
        }
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    ]
    kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    groups = groups if settings.optimizer == "adamw" else [{**group, "weight_decay": 0.0} for group in groups]
    optimiser = kind(groups, eps=settings.adam_epsilon)
    name = "linear" if settings.schedule == "linear" else "constant_with_warmup"
    schedule = transformers.get_scheduler(name, optimiser, settings.warmup_steps, len(batches))
    losses = []
    for texts, labels in batches:
        optimiser.zero_grad()
        output = model.train()(**padded_batch(tokenizer, texts), labels=labels)
        loss = loss_of(output.logits, texts, labels) if loss_of else output.loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip_norm)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return losses
