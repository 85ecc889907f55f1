"""Images listed in a CSV file."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import Field

from acem_core.api import AcemError, Data, Split, listed, nearest
from acem_plugins.datasets.folder import SplitDataset
from acem_plugins.datasets.sheets import Sheet, column_key, read_sheet

_PATHS = ("path", "file", "filename", "filepath", "image", "image path")
_LABELS = ("label", "class", "category")


class Table(SplitDataset):
    """A CSV file of paths and labels, and optionally splits, groups and true concepts."""

    name = "table"
    must_exist = ("path", "root")

    path: Path = Field(description="The CSV file.")
    root: Path | None = Field(None, description="Where its paths start; by default, its folder.")
    path_column: str | None = Field(None, description="By default `path`, `file` or `image`.")
    label_column: str | None = Field(None, description="By default `label` or `class`.")
    split_column: str | None = Field(None, description="By default `split`, if there is one.")
    group_column: str | None = Field(
        None, description="Rows with the same value stay in one split. By default `group`."
    )
    concept_columns: list[str] | None = Field(
        None, description="True concepts, 0 or 1. By default, columns that start with `concept`."
    )
    encoding: str = Field("utf-8-sig", description="Such as `cp1252` or `utf-16`.")

    def load(self) -> Data:
        from acem_core.api import make_splits, split_name, unify

        paths = (self.path_column,) if self.path_column else _PATHS
        labels = (self.label_column,) if self.label_column else _LABELS
        sheet = read_sheet(
            self.path,
            lambda keys: all(keys & set(map(column_key, names)) for names in (paths, labels)),
            f"the columns '{paths[0]}' and '{labels[0]}' (see dataset.path_column, label_column)",
            self.encoding,
        )
        path, label = sheet.find(*paths), sheet.find(*labels)
        assert path is not None
        assert label is not None
        _listing.cache_clear()
        root = self.root or self.path.parent
        sheet.refuse_swallowed_rows(path, lambda cell: _locate(root, cell).is_file())
        files = [_locate(root, cell) for cell in sheet.cells(path)]
        sheet.require(path, [file.is_file() for file in files], "is no file (see dataset.root)")
        sheet.require(label, [bool(cell) for cell in sheet.cells(label)], "is empty")
        names = unify(sheet.cells(label))
        classes, numbers = np.unique([names[c] for c in sheet.cells(label)], return_inverse=True)
        stated, groups = None, None
        if (split := _column(sheet, self.split_column, "split")) is not None:
            stated = [split_name(cell) or "" for cell in sheet.cells(split)]
            sheet.require(split, list(map(bool, stated)), "is not train, val or test")
        if (group := _column(sheet, self.group_column, "group")) is not None:
            groups = [cell.casefold() for cell in sheet.cells(group)]
        _check_groups(groups, stated)
        concepts = self._concepts(sheet)
        truth = np.array([sheet.flags(c) for c in concepts], np.float32).T if concepts else None
        splits = make_splits(
            Split(files, numbers, truth),
            seed=self.seed,
            stated=stated,
            groups=groups,
            val=self.val,
            test=self.test,
        )
        used = {path, label, split, group, *concepts}
        # Concepts that are the same for all images of a class would give the class away.
        varies = truth is not None and len(np.unique(np.c_[numbers, truth], axis=0)) > len(classes)
        return Data(
            tuple(classes.tolist()),
            *splits,
            concept_names=tuple(sheet.header[column] for column in concepts),
            concepts_per_image=varies,
            notes=_unused(sheet, used),
        )

    def _concepts(self, sheet: Sheet) -> list[int]:
        names = self.concept_columns
        if names is None:
            names = [name for name in sheet.header if column_key(name).startswith("concept")]
        return [column for name in names if (column := _column(sheet, name, name)) is not None]


def _column(sheet: Sheet, chosen: str | None, default: str) -> int | None:
    column = sheet.find(chosen or default)
    if column is None and chosen:
        raise AcemError(f"{sheet.path} has no column '{chosen}'. {nearest(chosen, sheet.header)}")
    return column


def _locate(root: Path, cell: str) -> Path:
    """Paths typed on Windows or macOS match whatever their case and composition of accents."""
    path = root / os.path.expanduser(os.fsdecode(cell.replace("\\", "/").encode()))  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for an overlong name.)
        return path
    found = Path(path.anchor)
    for part in path.parts[1:]:
        matches = _listing(found).get(_folded(part), [])
        found /= matches[0] if len(matches) == 1 else part[:200]
    return found


@lru_cache(maxsize=256)
def _listing(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for entry in folder.glob("*"):
        names[_folded(entry.name)].append(entry.name)
    return names


def _folded(name: str) -> str:
    from acem_core.api import readable

    return readable(name).casefold()


def _check_groups(groups: list[str] | None, stated: list[str] | None) -> None:
    splits = defaultdict(set)
    for group, split in zip(groups or (), stated or (), strict=False):
        splits[group].add(split)
    if mixed := sorted(group for group, seen in splits.items() if group and len(seen) > 1):
        raise AcemError(
            f"The split column puts these groups in more than one split: {listed(mixed)}. "
            "Correct it, or remove that column to have the splits made by group."
        )


def _unused(sheet: Sheet, used: set[int | None]) -> tuple[str, ...]:
    names = [name for column, name in enumerate(sheet.header) if name and column not in used]
    advice = "See dataset.group_column and dataset.concept_columns."
    return (f"Columns that are not used: {', '.join(names)}. {advice}",) if names else ()
