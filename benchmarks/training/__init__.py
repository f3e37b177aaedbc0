"""Times framing-tui's training beside scripts that use transformers' Trainer."""
