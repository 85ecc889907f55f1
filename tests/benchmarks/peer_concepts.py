"""Seconds for a training step of pytorch-concepts' CEM, built from its low-level layers."""

import json
import sys
import time

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_concepts import Annotations
from torch_concepts import nn as layers

batch, width, concepts, classes = map(int, sys.argv[1:])
names = Annotations(labels=[f"c{index}" for index in range(concepts)], cardinalities=[1] * concepts)
embed = layers.LinearEmbeddingEncoder(in_features=width, out_features=16, n_embeddings=concepts)
score = layers.LinearEmbeddingToConcept(in_embeddings=16, out_concepts=1)
predict = layers.MixConceptEmbeddingToConcept(
    in_concepts=names, in_embeddings=16, out_concepts=classes
)
optimiser = torch.optim.AdamW(torch.nn.ModuleList([embed, score, predict]).parameters())
images, labels = torch.randn(batch, width), torch.randint(classes, (batch,))
truth = (torch.rand(batch, concepts) < 0.2).float()
times = []
for _ in range(200):
    start = time.perf_counter()
    embeddings = embed(images)
    logits = score(embeddings).reshape(batch, concepts)
    scores = predict(concepts=logits.sigmoid(), embeddings=embeddings)
    loss = cross_entropy(scores, labels) + binary_cross_entropy_with_logits(logits, truth)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    times.append(time.perf_counter() - start)
print(json.dumps(sorted(times)[len(times) // 2]))
