"""The pages in headless Chromium."""

import csv
import io
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from civic_jax.intake.web import pages

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
MARKUP = '<img src=x onerror="alert(1)">' + "W" * 150
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A phone. A script error or a breach of the content policy fails the test."""
    with browser.new_context(**PHONE) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        yield page
    assert errors == []


def choose(page, content, name="a.jpg"):
    file = {"name": name, "mimeType": "image/jpeg", "buffer": content}
    page.get_by_label("Choose a photo").set_input_files(file)


def send(page):
    page.get_by_role("button", name="Send report").click()


def sign_in(page, site):
    page.goto(f"{site.url}staff")
    page.get_by_label("Staff token").fill(site.token)
    page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_title("Reports")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_from_upload_to_the_city_and_an_export(serve, city, page, photo):
    site = serve(city.config)
    page.goto(site.url)
    choose(page, photo(format="HEIF"), name="<b>=1.heic")
    expect(page.get_by_text("A pothole on the street.")).to_be_visible()
    expect(page.locator("#picture")).not_to_have_js_property("naturalWidth", 0)
    expect(page.get_by_label("Latitude, longitude")).to_have_value("-33.5, 18.25")
    page.get_by_label("Note").fill(MARKUP)
    assert fits_the_screen(page)
    send(page)
    expect(page.get_by_text("Your report is number 1.")).to_be_visible()

    site.report(location={"lat": -33.5001, "lon": 18.25})
    site.report(category="crack")
    sign_in(page, site)
    first = page.locator(".duplicates #report-1")
    for text in (MARKUP, "<b>=1.heic", "confirmed"):
        expect(first).to_contain_text(text)
    assert fits_the_screen(page)
    first.get_by_role("button", name="Forward").click()
    expect(first).to_contain_text("Filed with the city as 700")
    expect(first.locator("img")).not_to_have_js_property("naturalWidth", 0)

    page.locator("#filters [name=status]").select_option("accepted")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_text("(1 outside this filter)")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    (row,) = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert (row["number"], row["note"], row["open311_id"]) == ("1", MARKUP, "700")


@pytest.mark.parametrize(
    ("colour", "typed"), [("green", "48,5; −2,25"), ("blue", "48.5,-2.25"), ("blue", "48.5 -2.25")]
)
def test_an_unsure_answer_is_asked_for_and_corrected(site, page, photo, colour, typed):
    page.goto(site.url)
    choose(page, photo(colour))
    expect(page.get_by_text("We are not sure")).to_be_visible()
    expect(page.locator("input[name=category]:invalid").first).to_be_attached()
    expect(page.locator("select[name=object]:invalid")).to_be_attached()
    page.get_by_label("Open manhole").check()
    page.get_by_label("Position").select_option("in")
    page.get_by_label("Surface or object").select_option("sidewalk")
    page.get_by_role("button", name="Mark it on the photo").click()
    frame = page.locator("#frame").bounding_box()
    for x, y, act in [(0.8, 0.9, page.mouse.down), (0.2, 0.4, page.mouse.up)]:
        page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
        act()
    page.get_by_label("Latitude, longitude").fill("48,5")
    send(page)
    expect(page.get_by_text("write the latitude and longitude like")).to_be_visible()
    page.get_by_label("Latitude, longitude").fill(typed)
    send(page)
    expect(page.get_by_text("Your report is number 1.")).to_be_visible()
    answer = site.staff.get("api/reports/1").json()["answer"]
    assert (answer["category"], *answer["relation"].values()) == ("manhole", "in", "sidewalk")
    assert answer["location"] == {"lat": 48.5, "lon": -2.25}
    assert answer["box"] == pytest.approx([0.2, 0.4, 0.8, 0.9], abs=0.01)


def test_a_bad_file_an_expired_draft_and_a_lost_receipt_cost_no_report(site, page, photo):
    page.goto(site.url)
    choose(page, b"not a photo")
    expect(page.get_by_text("not a JPEG")).to_be_visible()
    choose(page, photo(), "b.jpg")
    page.get_by_label("Note").fill("kept")

    def lose_the_receipt(route):
        route.fetch()
        route.abort()

    page.route("**/submit", lose_the_receipt, times=1)
    page.route("**/submit", lambda route: route.fulfill(status=404, json={}), times=1)
    send(page)
    expect(page.get_by_text("the connection failed")).to_be_visible()
    send(page)
    expect(page.get_by_text("Your report is number 1.")).to_be_visible()
    assert [one["answer"]["note"] for one in site.staff.get("api/reports").json()] == ["kept"]


def test_staff_turn_pages_change_settle_and_delete(serve, city, page, monkeypatch):
    monkeypatch.setattr(pages, "_GROUPS_PER_PAGE", 2)
    site, city.after_filing = serve(city.config), city.requests.clear
    for _ in range(3):
        site.report()
    sign_in(page, site)
    page.on("dialog", lambda dialog: dialog.accept("A-7"))
    page.get_by_role("link", name="Older").click()
    expect(page.locator("article h3")).to_have_text(["1. A pothole."])
    for name, text in [("Forward", "may or may not"), ("I found it there", "as A-7")]:
        page.get_by_role("button", name=name).click()
        expect(page.locator("article")).to_contain_text(text)
    page.locator("article [name=category]").select_option("other")
    expect(page.locator("article h3")).to_have_text(["1. Another issue."])
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("h1")).to_have_text("2 reports")


def test_the_openapi_page_loads_nothing_from_other_sites(site, page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{site.url}docs")
    expect(page.locator("[data-path='/api/describe']")).to_be_visible()
    assert all(url.startswith((site.url, "data:")) for url in urls)
