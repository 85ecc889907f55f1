"""A CEM step, TCAV and CAS, against their peers."""

import warnings
from pathlib import Path

import numpy as np
import torch

from acem_core.api import Examples, FeatureTable, Shape, Task, load_recipe
from acem_core.evaluation.cas import cas as our_cas
from acem_core.features.runtime import Runtime
from acem_core.features.table import MemoryRows
from acem_core.heads.training import Training
from acem_core.recipe.sections import ComputeSettings, TrainingSettings
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from acem_plugins.heads.cem import Cem
from tests.benchmarks import plain
from tests.benchmarks.peers import run_peer
from tests.benchmarks.timing import Row, fresh_cache, photos, timed


def cem():
    generator = np.random.default_rng(0)
    table = FeatureTable(MemoryRows({"vector": generator.normal(size=(128, 384)).astype("f2")}))
    examples = Examples(table, generator.integers(50, size=128), generator.random((128, 112)) < 0.2)
    runtime, settings = Runtime.choose(ComputeSettings()), TrainingSettings()
    task = Task(Shape(50, 112, 384), examples, examples, settings, runtime, 0)
    training = Training(task, Cem().build(task.shape), settings, "benchmark")

    def turn():
        ours = timed(lambda: training.step(np.arange(128)), 200)
        return ours, *run_peer("concepts", 128, 384, 112, 50, int(runtime.dtype == torch.bfloat16))

    ours, model, layers = np.median([turn() for _ in range(9)], axis=0).tolist()
    return [
        Row("CEM training step, 112 concepts", ours, "pytorch-concepts' CEM", model, "3x faster"),
        Row("The same", ours, "a CEM built from its layers", layers, "3x faster"),
    ]


def cas():
    """On embeddings like a CEM's: of 50 classes, each with its own concepts."""
    generator = np.random.default_rng(0)
    labels = generator.integers(50, size=1389)
    truth = (generator.random((50, 112)) < 0.25)[labels]
    points = generator.normal(size=(1389, 112, 16)) + generator.normal(size=(50, 112, 16))[labels]
    points = (points + truth[..., None]).astype(np.float32)
    ours = timed(lambda: our_cas(points, truth, np.arange(112)))
    theirs = timed(lambda: plain.cas(points[:, :4], truth[:, :4])) * 112 / 4
    note = "the plain time is scaled up from 4 concepts"
    return [
        Row("CAS, 1,389 images, 112 concepts", ours, "plain procedure", theirs, "20x faster", note)
    ]


def tcav():
    """100 concepts of 4 classes, 20 random sets of 40, at `layer3` of a ResNet-18."""
    from captum.concept import TCAV, Concept

    from acem_tcav import Tcav

    Path("birds4").mkdir()
    for folder in sorted({path.parent for path in photos()})[20:24]:
        Path("birds4", folder.name).symlink_to(folder)
    network = {"use": "timm", "model": "resnet18.a1_in1k"}
    recipe = {"dataset": {"use": "folder", "path": "birds4"}, "space": network, "encoder": network}
    changes = {"segmenter.use": "slic", "filters": [], "concepts.count": 4, "images.size": 160}
    fresh_cache()
    with Cache() as cache:
        work = Workspace(load_recipe(recipe, changes), cache)
        clusters, context = list(work.discovery.bank.clusters), work.filter_context
        blackbox = context.blackbox()
        region = timed(lambda: Tcav(layer="layer3").apply(clusters, context))
        ace = timed(lambda: Tcav(layer="layer3", method="ace").apply(clusters, context))

        class Classifier(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.blackbox = blackbox

            def forward(self, images):
                return self.blackbox(images).logits

        def tensor(pixels):
            return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255

        generator = np.random.default_rng(0)
        sets = [context.pixels(generator.integers(len(context.labels), size=40)) for _ in range(20)]
        random = [Concept(id, f"random{id}", [tensor(pixels)]) for id, pixels in enumerate(sets)]
        captum = TCAV(Classifier(), ["blackbox.encoder.model.layer3"], save_path="captum")
        inputs = tensor(context.pixels(context.discovery_rows[0]))

        def interpret(ids):
            own = [
                Concept(20 + i, f"c{i}", [tensor(context.patches(clusters[i].members[:40]))])
                for i in ids
            ]
            captum.interpret(inputs, [[c, r] for c in own for r in random], target=0)

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            first = timed(lambda: interpret([0]))  # It also stores the random sets' activations.
            theirs = first + timed(lambda: interpret(range(1, 6))) * (len(clusters) - 1) / 5
    note = "Captum's time is scaled up from 6 concepts"
    return [
        Row(f"TCAV, {len(clusters)} concepts", region, "Captum", theirs, "20x faster", note),
        Row(
            "The same with `method: ace`, which embeds the same patches as Captum",
            ace,
            "Captum",
            theirs,
        ),
    ]
