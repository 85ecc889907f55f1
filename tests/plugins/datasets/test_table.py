import numpy as np
import pytest

import acem_core
from acem_core import AcemError
from acem_core.data.checks import check
from acem_plugins.datasets.table import Table
from tests.toys import CLASSES, write_toys

LABELS = {"berry": "007", "leaf": "NA", "rose": "Rosé"}


@pytest.fixture
def rows(tmp_path):
    files = sorted(write_toys(tmp_path / "my photos", 12).glob("*/*.png"))
    return [["path", "label", "group", "concept_red"]] + [
        [
            file.relative_to(tmp_path).as_posix(),
            LABELS[file.parent.name],
            f"patient {index // 3}",
            str(int("red" in CLASSES[file.parent.name])),
        ]
        for index, file in enumerate(files)
    ]


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def load(content, **options):
    with open("labels.csv", "wb") as file:  # noqa: PTH123
        file.write(content if isinstance(content, bytes) else content.encode())
    return Table(path="labels.csv", **options).load()


def facts(data):
    splits = data.splits.values()
    return data.classes, [(s.images, s.labels.tolist(), s.concepts.tolist()) for s in splits]


def test_labels_stay_text_and_groups_stay_together(rows, tmp_path):
    data = load(text(rows))
    assert data.classes == ("007", "NA", "Rosé")
    assert (data.concept_names, data.concepts_per_image) == (("concept_red",), False)
    group = {tmp_path / row[0]: row[2] for row in rows[1:]}
    sides = [{group[path] for path in split.images} for split in data.splits.values()]
    assert sum(map(len, sides)) == 12
    assert all(set(split.labels) == {0, 1, 2} for split in data.splits.values())
    assert np.array_equal(data.train.concepts[:, 0], data.train.labels != 1)


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: text(rows, ";"),
        lambda rows: text(rows, "\t"),
        lambda rows: text(rows, ", "),
        lambda rows: text(rows).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda rows: "Photos, spring 2026;;;\n\n" + text(rows, ";").replace("\n", "\n;;;\n\n"),
        lambda rows: text(rows).replace("/", "\\"),
        lambda rows: text(rows).replace("my photos", "My Photos").replace(".png", ".PNG"),
        lambda rows: text([[cell.upper() for cell in rows[0]], *rows[1:]]),
        lambda rows: text([[f'"{cell}"' for cell in [*row, ""]] for row in rows]),
        lambda rows: text(rows).replace(",1\n", ",TRUE\n").replace(",0\n", ",no\n"),
        lambda rows: text(rows).replace("Rosé", "rosé ", 1),
    ],
)
def test_as_spreadsheets_save_it(rows, saved):
    assert facts(load(saved(rows))) == facts(load(text(rows)))


def with_notes(rows, notes):
    return text([[*row, notes.get(line, "note")] for line, row in enumerate(rows, 1)])


@pytest.mark.parametrize(
    "notes",
    [{30: '"big one'}, {30: '"', 31: '"'}, {30: '"big', 33: '"x"'}, {30: '"' + "x" * 131_000}],
)
def test_a_stray_quote_loses_no_rows(rows, notes):
    with pytest.raises(AcemError, match=r"line 30: a double quote .* is not closed"):
        load(with_notes(rows, notes))


def test_a_cell_may_have_several_lines(rows):
    saved = with_notes(rows, {5: '"seen twice:\nred, round, small, wet, ripe\n"', 9: '5" wide'})
    assert facts(load(saved)) == facts(load(text(rows)))


def test_whole_numbers_are_one_class_however_they_were_exported(rows):
    spellings = ["1", "1.0", "1", "1.00", "1.000", "1.1", "1.10", "01", "1"] * 4
    body = [[row[0], label] for row, label in zip(rows[1:], spellings, strict=True)]
    assert load(text([rows[0][:2], *body])).classes == ("01", "1", "1.000", "1.1", "1.10")


def test_a_mistyped_label_is_pointed_out(rows):
    notes = check(load(text(rows).replace("Rosé", "Rosé.", 1)), False).data.notes
    assert any("the class 'Rosé.'. If that is a misspelling" in note for note in notes)


def test_a_split_column(rows):
    splits = ["Split"] + ["Training", "train", "VAL", "Test"] * 9
    data = load(text([[*row[:2], split] for row, split in zip(rows, splits, strict=True)]))
    assert [len(split) for split in data.splits.values()] == [18, 9, 9]
    with pytest.raises(AcemError, match="groups in more than one split: patient 0"):
        load(text([[*row, split] for row, split in zip(rows, splits, strict=True)]))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lambda t: t.replace("berry/001", "berry/x"), "line 3: path .*berry/x.png' is no file"),
        (lambda t: t.replace(",007,", ",,", 1), "line 2: label '' is empty"),
        (lambda t: t.replace(",1\n", ",maybe\n", 1), "line 2: concept_red 'maybe' is not 0, 1"),
        (lambda t: t.replace("007", "0,07", 1), "line 2: more cells than the header"),
        (lambda t: t.replace("label", "kind"), "no header row with the columns 'path' and 'label'"),
        (lambda t: t.replace("group", "Label"), "more than one column 'label'"),
        (lambda t: t.encode("cp1252"), "dataset.encoding"),
    ],
)
def test_mistakes_name_the_line_and_cause(rows, saved, message):
    with pytest.raises(AcemError, match=message):
        load(saved(text(rows)))


def test_it_trains_on_annotated_concepts(rows, recipe):
    load(text(rows).encode("cp1252"), encoding="cp1252")
    dataset = {"use": "table", "path": "labels.csv", "encoding": "cp1252"}
    changes = {"dataset": dataset, "concepts.source": "annotated", "head.use": "cem"}
    run = acem_core.run(recipe, changes)
    assert run.model.concepts.names == ["concept_red"]
    assert "concepts/matched_f1" in run.metrics
    assert "intervene/full_accuracy" not in run.metrics  # These concepts follow from the class.
