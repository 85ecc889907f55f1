"""A folder of images for each class."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field

from acem_core.api import AcemError, Data, Dataset, Split


class SplitDataset(Dataset):
    """A data set that makes whichever splits its files do not state."""

    must_exist: ClassVar[tuple[str, ...]] = ("path",)

    val: float = Field(0.15, gt=0, lt=1, description="The share for validation, if none is given.")
    test: float = Field(0.2, gt=0, lt=1, description="The share for testing, if none is given.")

    def load_given(self) -> Data:
        return self.model_copy(update={"val": 0, "test": 0}).load()


class Folder(SplitDataset):
    """A folder a class, with or without train, val and test folders above them."""

    name = "folder"

    path: Path = Field(description="The folder that holds the class or split folders.")

    def load(self) -> Data:
        from acem_core.api import find_labelled, make_splits, unify

        if self.path.is_file():
            raise AcemError(
                f"{self.path} is not a folder. For a table of labels, add dataset.use=table."
            )
        found, notes = find_labelled(self.path)
        # Sibling folders are classes of their own; only across splits may the spelling vary.
        siblings = {(each.split, each.label) for each in found}
        names = unify(each.label for each in found)
        if len({(split, names[label]) for split, label in siblings}) < len(siblings):
            names = {label: label for label in names}
        classes, labels = np.unique([names[each.label] for each in found], return_inverse=True)
        splits = make_splits(
            Split([each.path for each in found], labels),
            seed=self.seed,
            stated=[each.split for each in found],
            val=self.val,
            test=self.test,
        )
        return Data(tuple(classes.tolist()), *splits, notes=tuple(notes))
