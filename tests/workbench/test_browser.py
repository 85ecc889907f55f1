import re
import subprocess
import sys
from contextlib import contextmanager

from PIL import Image
from playwright.sync_api import expect

import acem_core
from acem_core.runs.record import Run
from tests.browsing import AWKWARD_NAME, MARKUP

PATIENT = 120_000


@contextmanager
def command_serving(folder):
    command = [sys.executable, "-m", "acem_core", "serve", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()


def tab_to(page, label):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel") == label:
            return
    raise AssertionError(f"The Tab key never reaches '{label}'")


def test_upload_intervene_name_restart_reject_and_refit(marked_run, serving, page, toy_folder):
    berry = toy_folder / "berry" / "020.png"
    account = marked_run.model.explain(berry).account
    present, absent = account.deciding[0].id, account.missing[0].id
    (expected,) = marked_run.model.predict(berry, {present: 0, absent: 1})
    assert expected.label != account.label == MARKUP
    predicted, fetched = page.locator(".prediction b"), set()
    page.on("request", lambda request: fetched.add(request.url.split("/")[2].partition(":")[0]))

    with command_serving(marked_run.folder) as url:
        page.goto(url)
        expect(predicted).to_be_visible(timeout=PATIENT)
        page.locator("#upload").set_input_files(berry)
        expect(page.locator(".seen")).to_contain_text("Your upload")
        expect(predicted).to_have_text(MARKUP)
        page.get_by_label(f"Set concept {present} to absent").first.click()
        expect(page.locator(".hint")).to_contain_text("1 concept set by you")
        page.get_by_label(f"Set concept {absent} to present").first.click()
        expect(page.locator(".hint")).to_contain_text("2 concepts set by you")
        expect(predicted).to_have_text(expected.label)
        page.get_by_role("button", name="Undo").click()
        expect(predicted).to_have_text(MARKUP)
        page.get_by_label(f"Name of concept {absent}").first.fill(AWKWARD_NAME)
        page.keyboard.press("Enter")
        expect(page.locator("#message")).to_contain_text(AWKWARD_NAME)

    weights = (marked_run.folder / "model" / "weights.safetensors").read_bytes()
    with serving(marked_run.folder) as server:
        page.goto(server.url)
        page.get_by_role("button", name="Name and reject concepts").click()
        gallery = page.locator("#gallery")
        expect(gallery.get_by_label(f"Name of concept {absent}")).to_have_value(AWKWARD_NAME)
        gallery.get_by_label(f"Reject concept {present}").click()
        page.get_by_role("button", name="Refit without it").click()
        expect(page.locator("#refitted")).to_be_visible(timeout=PATIENT)
        expect(gallery.get_by_label(f"Name of concept {present}")).to_have_count(0)
        expect(gallery.get_by_label(f"Name of concept {absent}")).to_have_value(AWKWARD_NAME)
        expect(page.locator("#injected, img[src=x]")).to_have_count(0)

    (folder,) = marked_run.folder.parent.glob("*-refit-*")
    assert Run(folder).record.refit.dropped == [present]
    assert (marked_run.folder / "model" / "weights.safetensors").read_bytes() == weights
    assert fetched == {"127.0.0.1"}


def test_it_works_by_keyboard(marked_run, server, page):
    page.goto(server.url)
    expect(page.locator(".prediction")).to_be_visible()
    second = int(page.locator(".thumb").nth(1).get_attribute("data-image"))
    page.locator("#label").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".seen")).to_contain_text(marked_run.test_name(second))
    id = marked_run.model.explain(marked_run.test_image(second)).account.deciding[0].id
    tab_to(page, f"Set concept {id} to absent")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(":focus")).to_have_attribute("aria-label", f"Set concept {id} to absent")
    page.keyboard.press("Space")
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "false")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as a picture").press("Enter")
    assert Image.open(download.value.path()).width == 1200


def test_any_concept_can_be_found_and_a_failed_refit_is_reported(server, page):
    page.goto(server.url)
    page.locator("#stage").get_by_role("searchbox").fill("concept")
    found = page.locator("[data-group=any] .reject")
    expect(found).to_have_count(3)
    for button in found.all():
        button.click()
    page.get_by_role("button", name="Refit without them").click()
    expect(page.locator("#message")).to_contain_text("keep at least one", timeout=PATIENT)


def test_a_black_box_is_shown_without_switches(recipe, serving, page):
    run = acem_core.run(recipe, ["head.use=blackbox"], out="run")
    with serving(run.folder) as server:
        page.goto(server.url)
        expect(page.locator(".why")).to_contain_text("no concepts, so it cannot say why")
        expect(page.locator(".switches, .check")).to_have_count(0)
