"""Gives the simulated card to each of framing-tui's processes that uses torch. The others start as fast as ever."""

import os
import sys

_arguments = " ".join(sys.orig_argv)
if "framing.engine.workers.local.worker" in _arguments or "framing.engine.training." in _arguments:
    import simulated_card

    simulated_card.install()
    if os.environ.get("SIMULATED_FAULT") == "tensor-on-host":
        import torch

        from framing.engine.training.models import packing

        packing.on_device = lambda array, device: torch.from_numpy(array)
elif "get_arch_list" in _arguments:  # the planner asks what the installed torch can use
    import simulated_card
    import torch

    simulated_card.install()
    torch.version.cuda = "12.6"
