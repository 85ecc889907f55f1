from copy import deepcopy

import torch
from torch import nn

from acem_core.heads.optimiser import AdamW


def test_it_takes_the_steps_of_torchs_adamw_also_with_frozen_and_idle_layers():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(4, 4).requires_grad_(False), nn.Linear(4, 4), nn.Linear(4, 2))
    theirs, start = deepcopy(ours), ours[2].weight.clone()
    optimiser = AdamW(ours.parameters(), 0.05, 0.1)
    reference = torch.optim.AdamW(theirs.parameters(), weight_decay=0.1)
    optimiser.step(1)  # Without any gradient.
    for step, inputs in enumerate(torch.randn(12, 8, 4), 1):
        for model in (ours, theirs):
            model[: 2 if step % 3 else 3](inputs).square().mean().backward()
        optimiser.step(1 / step)
        reference.param_groups[0]["lr"] = 0.05 / step
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert (ours[2].weight - start).abs().max() > 0.01
