import pytest
import torch


@pytest.fixture
def without_amx(monkeypatch):
    """Takes the paths for vector bfloat16, whatever the processor."""
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
