import io
import shutil

import numpy as np
import pytest
from PIL import Image

import acem_core
from acem_core import AcemError
from acem_core.features.extractor import Extractor
from acem_core.pictures.marks import PALETTE
from tests import toys
from tests.browsing import AWKWARD_NAME

RED_BOX, GREEN_BOX = (40, 20, 220, 110), (380, 190, 580, 290)


@pytest.fixture
def rose(toy_folder):
    return toy_folder / "rose" / "000.png"


@pytest.fixture
def wide_rose():
    """Twice as wide as high, unlike the model's working size."""
    image = Image.new("RGB", (640, 320), (5, 5, 5))
    image.paste(toys.COLOURS["red"], RED_BOX)
    image.paste(toys.COLOURS["green"], GREEN_BOX)
    return image


def test_it_predicts_just_what_predict_does(toy_run, rose):
    model = toy_run.model
    for changes in (None, {0: 1, 1: 0}):
        assert model.explain(rose, changes).prediction == model.predict(rose, changes)[0]
    for form in (str(rose), rose.read_bytes(), Image.open(rose), np.asarray(Image.open(rose))):
        assert model.explain(form).account == model.explain(rose).account


def test_the_account_gives_the_contributions_and_the_runner_up(toy_run, rose):
    explanation = toy_run.model.explain(rose)
    account, prediction = explanation.account, explanation.prediction
    contributions = {concept.id: concept.contribution for concept in prediction.concepts}
    assert account.label == "rose"
    assert account.rival == toy_run.model.classes[np.argsort(prediction.probabilities)[-2]]
    assert [reason.mark for reason in account.deciding] == ["A", "B"]
    for reason in account.deciding:
        assert reason.amount == pytest.approx(contributions[reason.id])
    assert account.caveats == []
    assert toy_run.model.name in account.subject


def test_a_missing_concept_closes_the_gap_by_the_amount_stated(toy_run, rose):
    explanation = toy_run.model.explain(rose)
    account, classes = explanation.account, toy_run.model.classes

    def gap(each):
        scores = each.reasoning.scores
        return float(scores[classes.index(account.label)] - scores[classes.index(account.rival)])

    (blue,) = account.missing
    closed = gap(explanation) - gap(explanation.intervene({blue.id: 1}))
    assert closed == pytest.approx(blue.amount, abs=1e-4)


def test_regions_lie_on_the_upright_original(toy_run, wide_rose, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    wide_rose.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "sideways.png", exif=exif)
    explanation = toy_run.model.explain(tmp_path / "sideways.png")
    reasons = explanation.account.deciding
    regions = sorted((explanation.region(reason.id) for reason in reasons), key=lambda r: r.box)
    assert [region.mask.shape for region in regions] == [(320, 640)] * 2
    # The segmenter sees 32 cells across, each 20 pixels wide.
    assert np.abs(np.subtract([r.box for r in regions], [RED_BOX, GREEN_BOX])).max() <= 20
    for reason in reasons:
        points = np.array(reason.outline[0]) * (640, 320)
        box = [*points.min(0), *points.max(0)]
        assert box == pytest.approx(explanation.region(reason.id).box, abs=3)


def test_the_picture_shows_the_photo_undistorted_with_its_outlines(toy_run, wide_rose):
    picture = Image.open(io.BytesIO(toy_run.model.explain(wide_rose)._repr_png_()))
    photo = np.asarray(picture)[:, :440]
    rows, columns = np.nonzero((photo == (5, 5, 5)).all(2))
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == (400, 200)
    assert all((photo == colour).all(2).sum() > 100 for colour in PALETTE[:2])


def test_interventions_and_drawing_run_no_backbone(toy_run, rose, monkeypatch):
    explanation = toy_run.model.explain(rose)
    monkeypatch.delattr(Extractor, "embed")
    first, blue = explanation.account.deciding[0].id, explanation.account.missing[0].id
    changed = explanation.intervene({first: 0}).intervene({blue: 1})
    assert changed.prediction.label != "rose"
    assert explanation.prediction.label == "rose"
    assert "set to present" in [reason.status for reason in changed.account.deciding]
    assert changed.encode() != explanation.encode()


def test_a_value_that_was_set_is_not_credited_to_the_image(toy_run, rose):
    explanation = toy_run.model.explain(rose)
    assert "What is at" in explanation.account.why_not
    forced = explanation.intervene({reason.id: 1 for reason in explanation.account.deciding})
    assert "What you set at" in forced.account.why_not
    assert "What is at" not in forced.account.why_not


def test_the_concept_in_doubt_is_most_worth_checking(toy_run, rose):
    explanation, ids = toy_run.model.explain(rose), toy_run.model.concepts.ids
    doubtful = ids.index(toy_run.model.explain(rose).account.missing[0].id)
    explanation.reasoning.detection.logits[0, doubtful] = 0.0
    assert explanation.worth_checking.id == ids[doubtful]
    assert explanation.intervene(dict.fromkeys(ids, 1)).worth_checking is None


def test_a_new_name_shows_in_the_picture(marked_run):
    explanation = marked_run.model.explain(marked_run.test_image(1))
    before = explanation.encode()
    marked_run.model.concepts.rename(explanation.account.deciding[0].id, AWKWARD_NAME)
    assert explanation.encode() != before


def test_an_image_without_segments_is_explained(toy_run):
    explanation = toy_run.model.explain(Image.new("RGB", (1, 900)))
    assert explanation.region(0) is None
    assert not any(reason.mark for reason in explanation.account.deciding)
    assert explanation.picture().height > 560


def test_a_model_without_exemplars_is_explained(marked_run):
    image = marked_run.test_image(1)
    full = marked_run.model.explain(image)
    shutil.rmtree(marked_run.folder / "model" / "exemplars")
    bare = acem_core.load(marked_run.folder).explain(image)
    assert bare.account == full.account
    assert bare.picture().size == full.picture().size


@pytest.mark.parametrize(
    ("overrides", "caveats", "has_regions"),
    [
        (["head.use=cem"], ["Contributions are approximate", "Regions are approximate"], True),
        (["head.use=cbm", "concepts.source=random"], ["No regions"], False),
        (["head.use=blackbox"], [], False),
    ],
)
def test_other_heads_say_what_they_cannot_show(recipe, rose, overrides, caveats, has_regions):
    run = acem_core.run(recipe, overrides, out="run")
    explanation = run.model.explain(rose)
    account = explanation.account
    assert explanation.prediction == run.model.predict(rose)[0]
    assert [caveat.partition(":")[0] for caveat in account.caveats] == caveats
    assert any(reason.outline for reason in account.deciding) == has_regions
    assert ("cannot say why" in account.total) == (not run.model.concepts)
    assert explanation.picture().width == 1200
    assert account.subject == run.cases.examples[0].account.subject


def test_the_command_never_overwrites_the_image(toy_run, rose, cli, tmp_path):
    image = shutil.copy(rose, tmp_path / "rose.png")
    refused = cli("explain", toy_run.folder, image, "--out", "rose.png")
    assert (refused.returncode, image.read_bytes()) == (2, rose.read_bytes())
    assert "the image being explained" in refused.stderr
    for name in ("rose-explained.png", "rose-explained-2.png"):
        assert name in cli("explain", toy_run.folder, image).stdout
        assert Image.open(name).format == "PNG"
    assert cli("explain", toy_run.folder, image, "--out", "why.jpg").returncode == 0
    assert Image.open("why.jpg").format == "JPEG"


def test_bad_input_is_named(toy_run, rose, tmp_path):
    (tmp_path / "notes.png").write_text("not an image")
    for path in (tmp_path / "notes.png", tmp_path / "absent.png", tmp_path):
        with pytest.raises(AcemError, match=f"Cannot read .*{path.name}"):
            toy_run.model.explain(path)
    with pytest.raises(AcemError, match="Give one image"):
        toy_run.model.explain([rose, rose])
    with pytest.raises(AcemError, match="no concept '99'"):
        toy_run.model.explain(rose, {99: 1})
    with pytest.raises(AcemError, match=r"end its name with \.png"):
        toy_run.model.explain(rose).save("why.txt")
