"""Seconds for a training step of pytorch-concepts' CEM: ready-made, and built from its layers."""

import json
import sys
import time

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_concepts import Annotations
from torch_concepts import nn as layers

batch, width, concepts, classes, bfloat16 = map(int, sys.argv[1:])
names = [f"c{index}" for index in range(concepts)]
images, labels = torch.randn(batch, width), torch.randint(classes, (batch,))
truth = (torch.rand(batch, concepts) < 0.2).float()


def ready_made():
    annotations = Annotations(labels=[*names, "class"], cardinalities=[1] * concepts + [classes])
    model = layers.ConceptEmbeddingModel(width, annotations, ["class"], embedding_size=16)

    def forward():
        logits = model(query=[*names, "class"], input=images).logits.tensor
        return logits.split([concepts, classes], dim=1)

    return model, forward


def from_layers():
    embed = layers.LinearEmbeddingEncoder(in_features=width, out_features=16, n_embeddings=concepts)
    score = layers.LinearEmbeddingToConcept(in_embeddings=16, out_concepts=1)
    predict = layers.MixConceptEmbeddingToConcept(
        Annotations(labels=names, cardinalities=[1] * concepts), 16, classes
    )

    def forward():
        embeddings = embed(images)
        logits = score(embeddings).reshape(batch, concepts)
        return logits, predict(concepts=logits.sigmoid(), embeddings=embeddings)

    return torch.nn.ModuleList([embed, score, predict]), forward


def step_time(model, forward, mixed):
    optimiser, times = torch.optim.AdamW(model.parameters()), []
    for _ in range(200):
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, mixed):
            logits, scores = forward()
            loss = cross_entropy(scores, labels) + binary_cross_entropy_with_logits(logits, truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def quickest(build):
    """In float32, or in mixed precision where ACEM uses it."""
    return min(step_time(*build(), mixed) for mixed in {False, bool(bfloat16)})


print(json.dumps([quickest(ready_made), quickest(from_layers)]))
