import shutil

import pytest
from PIL import Image

from acem_core import AcemError
from acem_core.data.checks import check
from acem_plugins.datasets.folder import Folder
from tests.toys import write_toys

TWO = {"cat": ("red",), "dog": ("blue",)}


def names(data):
    return {name: sorted(p.name for p in split.images) for name, split in data.splits.items()}


def test_junk_is_neither_image_nor_class(tmp_path):
    root = write_toys(tmp_path / "pets", 10, TWO)
    clean = Folder(path=root).load()
    for junk in (".git", "__MACOSX/cat", "cat/.thumbnails"):
        (root / junk).mkdir(parents=True)
        shutil.copy(root / "cat/000.png", root / junk)
    (root / "notes").mkdir()
    for junk in ("cat/Thumbs.db", "cat/._000.png", ".DS_Store", "dog/about.txt", "notes/a.md"):
        (root / junk).write_text("not an image")
    data = Folder(path=root).load()
    assert (data.classes, names(data), data.notes) == (("cat", "dog"), names(clean), ())


def test_nesting_links_and_odd_names(tmp_path):
    root = write_toys(tmp_path / "pets", 10, TWO)
    (root / "cat/2021/may").mkdir(parents=True)
    (root / "cat/000.png").rename(root / "cat/2021/may/ねこ 1.PNG")
    (root / "cat/001.png").rename(root / "cat/no extension")
    (root / "cat/2021/circle").symlink_to(root / "cat")
    (root / "cat/2021/up").symlink_to(root)
    (root / "dog").rename(tmp_path / "elsewhere")
    (root / "собака").symlink_to(tmp_path / "elsewhere")
    data = Folder(path=root).load()
    assert data.classes == ("cat", "собака")
    assert sum(map(len, data.splits.values())) == 20


@pytest.mark.parametrize(
    "folders",
    [("train", "val", "test"), ("Training", "VALIDATION", "Test"), ("TRAIN", "valid", "testing")],
)
def test_split_folders_in_their_usual_spellings(tmp_path, folders):
    for seed, (folder, count) in enumerate(zip(folders, (6, 2, 3), strict=True)):
        write_toys(tmp_path / "pets" / folder, count, TWO, seed)
    (tmp_path / "pets" / folders[2] / "cat").rename(tmp_path / "pets" / folders[2] / "Cat")
    data = Folder(path="pets").load()
    assert data.classes == ("cat", "dog")
    assert [len(split) for split in data.splits.values()] == [12, 4, 6]


@pytest.mark.parametrize("classes", [("car", "train"), ("invalid", "valid")])
def test_a_class_may_be_named_like_a_split(tmp_path, classes):
    write_toys(tmp_path / "data", 5, dict.fromkeys(classes, ("red",)))
    assert Folder(path="data").load().classes == classes


def test_a_class_beside_split_folders_is_refused(tmp_path):
    write_toys(tmp_path / "pets/train", 5, TWO)
    write_toys(tmp_path / "pets", 5, {"bird": ("green",)})
    with pytest.raises(AcemError, match="and also bird"):
        Folder(path="pets").load()


def test_copies_in_another_format_stay_on_one_side(tmp_path):
    root = write_toys(tmp_path / "pets", 15, TWO)
    for path in list(root.glob("*/*.png")):
        Image.open(path).save(path.with_suffix(".bmp"))
    data = Folder(path=root).load()
    sides = [{path.with_suffix("") for path in split.images} for split in data.splits.values()]
    assert sum(map(len, sides)) == 30
    assert check(data, False).data.notes == ()


def test_copies_across_the_users_splits_are_reported(tmp_path):
    write_toys(tmp_path / "pets/train", 8, TWO)
    write_toys(tmp_path / "pets/test", 2, TWO, seed=1)
    shutil.copy(tmp_path / "pets/train/cat/003.png", tmp_path / "pets/test/cat/copy.png")
    (note,) = check(Folder(path="pets").load(), False).data.notes
    assert "more than one split" in note
    assert "copy.png" in note
    assert "003.png" in note


def test_a_table_in_place_of_a_folder_says_how_to_use_it(tmp_path):
    (tmp_path / "labels.csv").write_text("file,label")
    with pytest.raises(AcemError, match=r"dataset\.use=table"):
        Folder(path="labels.csv").load()
