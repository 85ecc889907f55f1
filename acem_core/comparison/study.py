"""Running a comparison as nested MLflow runs, resuming where it stopped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from acem_core.comparison import tables
from acem_core.comparison.plan import Candidate, Grid, plan
from acem_core.comparison.plot import accuracy_against_cas
from acem_core.comparison.results import Comparison, Result
from acem_core.components.kinds import Component
from acem_core.data.checks import check
from acem_core.errors import AcemError
from acem_core.progress import note
from acem_core.recipe.layers import RecipeSource
from acem_core.recipe.model import Recipe
from acem_core.runs.record import RECORD, Run
from acem_core.runs.running import execute, slug
from acem_core.storage.atomic import require_free, write_bytes
from acem_core.storage.keys import core_digest, digest, start_afresh
from acem_core.tracking import store
from acem_core.tracking.tracker import MlflowTracker, log_finished, open_tracker

MARKER = "comparison.id"
"""Marks a comparison's folder, and holds the id of its MLflow run."""
SUPERSEDED = " (superseded)"


def compare(
    recipes: RecipeSource | Sequence[RecipeSource],
    grid: Grid = (),
    *,
    seeds: int = 1,
    variants: Sequence[str] = (),
    control: bool = False,
    out: str | Path | None = None,
    components: Iterable[type[Component]] = (),
) -> Comparison:
    """Run each recipe, or each of its `variants`, with each combination in `grid` and each seed.

    `control` adds each candidate with random concepts. Runs that `out` already holds, with the
    same recipe, data and code, are not repeated; by default `out` follows from the candidates.
    """
    start_afresh()
    sources = [recipes] if isinstance(recipes, str | Path | Mapping) else recipes
    candidates = plan(sources, grid, seeds, variants, control, components)
    first = candidates[0].recipes[0]
    key = digest([candidate.recipes[0].filled() for candidate in candidates])[:8]
    folder = Path(out).expanduser() if out else Path("runs", f"compare-{slug(first.name)}-{key}")
    if not (folder / MARKER).is_file():
        require_free(folder)
    with _parent_run(first, folder, len(candidates), seeds) as parent:
        results, failures = _run_all(candidates, folder, parent)
        if not results:
            raise AcemError(next(iter(failures.values())))
        results.sort(key=lambda result: -result.means["val/accuracy"])
        files = _write(folder, results)
        if parent is not None:
            with store.reaching(f"The results are safe in {folder}. Run the same command again."):
                for file in files:
                    parent.client.log_artifact(parent.run_id, str(file))
                _mark_superseded(parent, results)
            parent.failed = bool(failures)
    return Comparison(folder, results, failures)


@contextmanager
def _parent_run(
    recipe: Recipe, folder: Path, candidates: int, seeds: int
) -> Iterator[MlflowTracker | None]:
    tracker = open_tracker(recipe.tracking) if recipe.tracking.enabled else None
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    if tracker is None:
        yield None
        return
    tags = {"acem.candidates": str(candidates), "acem.seeds": str(seeds)}
    with tracker.running(f"compare {recipe.name}", {}, tags, (folder / MARKER).read_text("ascii")):
        write_bytes(folder / MARKER, str(tracker.run_id).encode())
        yield tracker


def _run_all(
    candidates: list[Candidate], folder: Path, parent: MlflowTracker | None
) -> tuple[list[Result], dict[str, str]]:
    results, failures = [], {}
    fingerprints: dict[str, str] = {}
    for number, candidate in enumerate(candidates, 1):
        runs = []
        tags = {"acem.candidate": candidate.name}
        if parent is not None:
            tags["mlflow.parentRunId"] = str(parent.run_id)
        for recipe in candidate.recipes:
            name = str(recipe.tracking.run_name)
            note(f"[{number}/{len(candidates)}] {name}")
            try:
                destination = folder / f"{slug(name)}-{_key(recipe, fingerprints)}"
                if (destination / RECORD).is_file():
                    runs.append(Run(destination, recipe.registry))
                    if parent is not None and not parent.has_finished(runs[-1].record.run_id):
                        log_finished(runs[-1], tags)
                else:
                    runs.append(execute(recipe, destination, tags=tags))
            except AcemError as error:  # One candidate's bad setting should not cost the others.
                note(f"Failed: {error}")
                failures[name] = str(error)
        if runs:
            results.append(Result(candidate.name, runs))
    return results, failures


def _mark_superseded(parent: MlflowTracker, results: list[Result]) -> None:
    """When data or code has changed, earlier runs have the same names as those in the table."""
    current = {run.record.name: run.record.run_id for result in results for run in result.runs}
    query = f"tags.mlflow.parentRunId = '{parent.run_id}' and status = 'FINISHED'"
    for child in parent.client.search_runs([parent.experiment_id], query, max_results=50_000):
        name, id = child.info.run_name.removesuffix(SUPERSEDED), child.info.run_id
        marked = name + SUPERSEDED * (current.get(name) != id)
        if name in current and marked != child.info.run_name:
            parent.client.update_run(id, name=marked)


def _key(recipe: Recipe, fingerprints: dict[str, str]) -> str:
    data = digest(recipe.dataset, recipe.images.skip_damaged)
    if data not in fingerprints:
        checked = check(recipe.dataset.load(), recipe.images.skip_damaged)
        fingerprints[data] = digest(checked.fingerprint(), checked.annotations())
    code = core_digest(
        "concepts/*.py", "evaluation/*.py", "features/*.py", "heads/*.py", "runs/*.py"
    )
    return digest(recipe.filled(), fingerprints[data], recipe.components, code)[:8]


def _write(folder: Path, results: list[Result]) -> list[Path]:
    files = {
        "table.md": tables.as_markdown(results).encode(),
        "table.tex": tables.as_latex(results).encode(),
        "runs.csv": tables.as_csv(results).encode(),
        "accuracy_cas.png": accuracy_against_cas(results),
    }
    for name, content in files.items():
        if content:
            write_bytes(folder / name, content)
    return [folder / name for name, content in files.items() if content]
