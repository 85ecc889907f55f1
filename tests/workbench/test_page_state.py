"""What the page keeps, and what it must not, as the user and the server move on."""

import shutil

import pytest
from playwright.sync_api import expect

from acem_core.runs.record import Run


def open_gallery(page, url):
    page.goto(url)
    expect(page.locator(".prediction")).to_be_visible()
    page.get_by_role("button", name="Name and reject concepts").click()
    return page.locator("#gallery")


def name(gallery, id, text):
    field = gallery.get_by_label(f"Name of concept {id}")
    field.fill(text)
    field.press("Enter")
    return field


def given(folder):
    return Run(folder).model.concepts.given


def test_an_old_page_does_not_write_into_another_run(marked_run, serving, page, tmp_path):
    other = shutil.copytree(marked_run.folder, tmp_path / "other")
    with serving(marked_run.folder) as server:
        gallery = open_gallery(page, server.url)
        gallery.get_by_label("Reject concept 1").click()
    with serving(other, port=server.port):
        name(gallery, 0, "meant for the first")
        expect(page.locator("#message")).to_contain_text(f"has moved to {other}")
        expect(page.locator("#rejections")).to_be_hidden()
        assert given(other) == given(marked_run.folder) == {}
        name(gallery, 0, "meant for the other")
        expect(page.locator("#message")).to_contain_text("Saved")
    assert given(other) == {0: "meant for the other"}


def test_a_name_waits_in_its_box_until_the_server_is_back(marked_run, serving, page):
    with serving(marked_run.folder) as server:
        gallery = open_gallery(page, server.url)
    field = name(gallery, 0, "red crown")
    expect(page.locator("#message")).to_contain_text("does not answer")
    with serving(marked_run.folder, port=server.port):
        field.press("Enter")
        expect(page.locator("#message")).to_contain_text("Saved")
        field.press_sequentially(" or not")
        field.press("Escape")
        name(gallery, 1, "tail")
        expect(page.locator("#message")).to_contain_text("tail")
        expect(gallery.get_by_text("#1")).to_be_visible()
    assert given(marked_run.folder) == {0: "red crown", 1: "tail"}


def test_rejections_survive_a_reload_and_add_up_across_tabs(server, page):
    open_gallery(page, server.url).get_by_label("Reject concept 0").click()
    open_gallery(page.context.new_page(), server.url).get_by_label("Reject concept 2").click()
    expect(page.locator("#rejections b")).to_have_text("concept 0, concept 2")
    gallery = open_gallery(page, server.url)
    expect(gallery.locator("[aria-pressed=true]")).to_have_count(2)
    page.get_by_role("button", name="Cancel").click()
    open_gallery(page, server.url)
    expect(page.locator("#rejections")).to_be_hidden()


@pytest.mark.parametrize(("group", "text"), [("deciding", "No"), ("missing", "Yes")])
def test_a_second_press_in_the_same_place_undoes_the_first(server, page, group, text):
    page.goto(server.url)
    box = page.locator(f"[data-group={group}] .switches").get_by_text(text).first.bounding_box()
    for hint in ("1 concept set by you", "Press Yes or No"):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator(".hint")).to_contain_text(hint)


def test_a_narrow_window_shows_the_answer_beside_the_images(server, page):
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(server.url)
    expect(page.locator(".prediction")).to_be_in_viewport()


def test_a_search_puts_the_id_first_and_ignores_separators(marked_run, server, page):
    gallery = open_gallery(page, server.url)
    first, *_, last = (c.get_attribute("data-concept") for c in gallery.locator(".card").all())
    name(gallery, first, f"Wing_bar-{last}")
    expect(page.locator("#message")).to_contain_text("Saved")
    for query, id in ((last, last), ("wing bar", first)):
        gallery.get_by_role("searchbox").fill(query)
        expect(gallery.locator(".card").first).to_have_attribute("data-concept", id)


def test_a_reload_keeps_the_image_and_its_switches(server, page):
    page.goto(server.url)
    expect(page.locator(".prediction")).to_be_visible()
    chosen = page.locator(".thumb").nth(4)
    chosen.click()
    expect(page.locator("#stage")).not_to_have_attribute("aria-busy", "true")
    switch = page.locator("[data-group=deciding] .switches").get_by_text("No").first
    label = switch.get_attribute("aria-label")
    switch.click()
    expect(page.locator(".hint")).to_contain_text("1 concept set by you")
    page.reload()
    expect(chosen).to_have_attribute("aria-current", "true")
    expect(page.get_by_label(label).first).to_have_attribute("aria-pressed", "true")
