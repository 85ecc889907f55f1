"""Seconds for CRAFT to fit each folder of photos, with its defaults, at `inception4c`."""

import json
import sys
import time
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision import transforms
from xplique.concepts import CraftTorch

weights, *folders = sys.argv[1:]
model = torchvision.models.googlenet(aux_logits=True, init_weights=False).eval()
model.load_state_dict(torch.load(weights, weights_only=True))
layers = dict(model.named_children())
cut = list(layers).index("inception4c") + 1
later = [layer for name, layer in list(layers.items())[cut:] if not name.startswith("aux")]
front = nn.Sequential(*list(layers.values())[:cut])
back = nn.Sequential(*later[:-1], nn.Flatten(), later[-1])
prepare = transforms.Compose(
    [transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]
)
with torch.no_grad():
    front(torch.rand(2, 3, 224, 224))
start = time.perf_counter()
for label, folder in enumerate(folders):
    images = [prepare(Image.open(path).convert("RGB")) for path in sorted(Path(folder).iterdir())]
    CraftTorch(front, back, device="cpu").fit(torch.stack(images), class_id=label)
print(json.dumps(time.perf_counter() - start))
