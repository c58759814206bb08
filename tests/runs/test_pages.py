"""The pages, in headless Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.service import Service, scratch_home, wait_until

MARKUP = "</script><img src=x onerror=document.title='run'>"
TASKS = [
    {
        "question_id": n,
        "db_id": "shop",
        "question": f"{MARKUP} {n}",
        "SQL": f"SELECT {n}",
        "difficulty": "simple",
    }
    for n in range(3)
]


@pytest.fixture(scope="module")
def site():
    with scratch_home() as home, Service(home, api_key="s3cret") as service:
        upload = service.http.post(
            "/v1/task-sets", files={"tasks": ("dev.json", json.dumps(TASKS))}
        )
        wrong = {"0": "SELECT 0", "1": 'SELECT "' + MARKUP + '"', "2": "SELECT 9"}
        service.runs = [
            service.post(
                "/v1/runs", 201, task_set_id=upload.json()["id"], predictions=each, name=MARKUP
            )["id"]
            for each in (wrong, "gold")
        ]
        wait_until(
            lambda: all(run["done"] == 3 for run in service.http.get("/v1/runs").json()["runs"]),
            "graded",
        )
        yield service


@pytest.fixture(scope="module")
def browser(missing):
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, site):
    page, errors = browser.new_page(base_url=site.url), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto("/")
    page.get_by_label("SQLSANDBOX_API_KEY").fill("s3cret")
    page.get_by_role("button").click()
    page.wait_for_url("/")
    yield page
    assert (errors, page.locator("img").count()) == ([], 0)
    page.close()


def test_a_report_filters_its_tasks_and_explains_one(page, site):
    page.goto(f"/runs/{site.runs[0]}")
    expect(page.locator(".figure").first).to_have_text("33.33")
    page.get_by_label("Status").select_option("failed")
    expect(page.locator("#count")).to_have_text("2 of 3")
    page.get_by_role("link", name="1", exact=True).click()
    expect(page.locator("table.extra")).to_have_text(MARKUP)
    page.get_by_text("Show both plans").click()
    expect(page.locator("ul.plan")).to_have_count(2)


def test_the_report_file_needs_nothing_else(page, site, tmp_path):
    (tmp_path / "r.html").write_bytes(
        site.http.get(f"/v1/runs/{site.runs[0]}/export?format=html").content
    )
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    page.get_by_role("link", name="1", exact=True).click()
    expect(page.locator("dialog table.extra")).to_have_text(MARKUP)
    assert fetched == [(tmp_path / "r.html").as_uri()]


def test_two_runs_are_compared(page):
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Fixed: 2")).to_be_visible()


def test_reviewed_tasks_stay_hidden_and_are_exported(page, site):
    page.goto(f"/runs/{site.runs[0]}/review")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#left")).to_have_text("1")
    [correction] = site.http.get("/v1/reviews/platinum_answers.json").json()
    assert (correction["question_id"], MARKUP in correction["platinum_sql"]) == (1, True)
    reviewed = {"name": "r.json", "mimeType": "application/json", "buffer": b"[2]"}
    page.get_by_label("platinum_reviewed.json").set_input_files(reviewed)
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#left")).to_have_text("0")


def test_the_playground_runs_and_compares(page):
    page.goto("/playground")
    expect(page.get_by_label("Database")).to_have_value("shop")
    page.locator("[name=pred_sql]").fill(f'SELECT "{MARKUP}"')
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#output td")).to_have_text(MARKUP)
    page.locator("[name=gold_sql]").fill("SELECT 1")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#output .badge")).to_have_text("failed")


def test_the_api_page_sends_a_request(page):
    page.goto("/docs")
    operation = page.locator("details", has_text="/v1/engines")
    operation.locator("summary").click()
    operation.get_by_role("button").click()
    expect(operation.locator("pre")).to_contain_text('"dialect": "sqlite"')


def test_no_page_is_wider_than_a_phone(page, site):
    page.set_viewport_size({"width": 375, "height": 700})
    run = f"/runs/{site.runs[0]}"
    for path in ("/", run, f"{run}/tasks/1", f"{run}/review", "/playground", "/docs"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


@pytest.mark.slow
def test_a_report_names_the_object_that_differs(browser, home):
    with Service(home) as service, browser.new_page(base_url=service.url) as page:
        task = {"db_id": "shop", "question": "?", "SQL": "CREATE TABLE t (n INT DEFAULT 7)"}
        upload = service.http.post(
            "/v1/task-sets", files={"tasks": ("dev.json", json.dumps([task]))}
        )
        answers = {"0": "CREATE TABLE t (n INT DEFAULT 8)"}
        fields = {"task_set_id": upload.json()["id"], "predictions": answers, "profile": "strict"}
        run = service.post("/v1/runs", 201, **fields)["id"]
        wait_until(lambda: service.http.get(f"/v1/runs/{run}").json()["done"], "graded")
        page.goto(f"/runs/{run}")
        page.get_by_role("link", name="0", exact=True).click()
        expect(page.get_by_text("The gold's default of the column t.n")).to_be_visible()
        expect(page.locator("table.missing")).to_have_text("7")
        expect(page.locator("table.extra")).to_have_text("8")
