"""How well `background` and `tcav` tell CUB's birds from their surroundings, judged by the boxes.

python -m tests.benchmarks.filters
"""

import numpy as np

from acem_core.api import Dropped, load_recipe
from acem_core.evaluation.clusters import members_in_box
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from acem_plugins.filters.background import Background
from acem_tcav import Tcav
from tests.benchmarks.timing import cub

with Cache() as cache:
    unfiltered = {"dataset.path": cub(), "filters": [], "concepts.count": 2, "seed": 1}
    work = Workspace(load_recipe("cub-tcav", unfiltered), cache)
    clusters, context = list(work.discovery.bank.clusters), work.filter_context
    outside = np.array(
        [members_in_box(c.members, context, work.data.train) < 0.5 for c in clusters]
    )
    print(f"{outside.sum()} of {len(clusters)} clusters lie mostly outside the box.")
    for each in (Background(), Tcav()):
        dropped = np.array([isinstance(r, Dropped) for r in each.apply(clusters, context)])
        removed, kept = dropped[outside].mean(), 1 - dropped[~outside].mean()
        print(f"{each.name} removes {removed:.1%} of those, and keeps {kept:.1%} of the others.")
