import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from auditor.model.facts import scope_of
from auditor.util.links import run_path
from auditor.util.text import printable
from tests.admin.bench import AWKWARD_IDS, honest, lie, open_bench, stored, told
from tests.admin.browser import chromium
from tests.support.processes import AUDITOR

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

MARKUP = "</title></svg></script>\"'><img src=x onerror=alert(1)>{{7*7}}"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
async def page():
    """A page that fails the test on any dialog, script error, or breach of its own policy."""
    async with chromium() as browser:
        page, trouble = await browser.new_page(), []
        page.on("dialog", trouble.append)
        page.on("pageerror", trouble.append)
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line))
        yield page
    assert not trouble


async def record_markup(bench):
    """A run with markup in every field that comes from outside."""
    outside = dict.fromkeys(["native", "error_type", "source", "route", "trace_id"], MARKUP)
    facts = [*lie(**outside), stored(7, None, native=MARKUP)]
    await bench.record(MARKUP, facts, scope=scope_of({"workflow": MARKUP}), known=MARKUP)


async def assert_only_text(page):
    await expect(page.locator("main")).to_contain_text(MARKUP)
    assert await page.locator("img").count() == 0
    assert await page.locator("script").count() == 1


async def test_two_clicks_from_an_alert_to_the_evidence(page, tmp_path):
    async with open_bench(tmp_path, trace_url="http://localhost/trace/{trace_id}") as bench:
        await bench.record("expense-750", lie(trace_id=TRACE))
        await bench.record("another-kind", lie("running"))
        await page.set_content(f'<a href="{bench.url}/?kind=wrong_outcome&route=execute">alert</a>')
        await page.get_by_role("link", name="alert").click()
        await expect(page.locator("tbody tr")).to_have_count(1)
        await page.get_by_role("link", name="expense-750").click()

        await expect(page.locator(".summary")).to_contain_text("told completed")
        await expect(page.locator(".chip.contradicted")).to_contain_text("contradicted")
        await expect(page.locator(".chip.evidence.suspended")).to_have_count(2)
        trace = page.get_by_role("link", name=TRACE)
        await expect(trace).to_have_attribute("href", f"http://localhost/trace/{TRACE}")
        async with page.expect_download() as download:
            await page.get_by_role("link", name="Download facts").click()
        saved = await (await download.value).path()
    assert subprocess.run([*AUDITOR, "replay", saved], capture_output=True).returncode == 1


async def test_a_suspect_appears_by_itself_and_its_text_stays_text(page, bench):
    await bench.record("fine", honest())
    await page.goto(bench.url)
    await expect(page.locator("#suspects")).to_be_empty()
    await bench.record("unproven", lie(), unproven=MARKUP)
    await expect(page.get_by_role("link", name="1 suspect")).to_be_visible()
    await assert_only_text(page)
    await page.locator("#suspects").get_by_role("link", name="unproven").click()
    await expect(page.locator(".chip.doubted")).to_contain_text("in doubt")
    await assert_only_text(page)


async def test_every_run_id_links_to_its_own_page(page, bench):
    for run_id in AWKWARD_IDS:
        await bench.record(run_id, lie())
    shown = []
    for row in range(len(AWKWARD_IDS)):
        await page.goto(bench.url)
        await page.locator(".list a").nth(row).click()
        shown.append(await page.locator("h1 code").text_content())
    assert sorted(shown) == sorted(map(printable, AWKWARD_IDS))


async def test_markup_stays_text(page, tmp_path):
    async with open_bench(tmp_path, trace_url="http://localhost/{trace_id}") as bench:
        await record_markup(bench)
        await page.goto(bench.url)
        await page.get_by_label("Run id").fill(MARKUP)
        await page.keyboard.press("Enter")
        await expect(page.locator(".exact")).to_be_visible()
        await expect(page.get_by_label("Run id")).to_have_value(MARKUP)
        await assert_only_text(page)
        await page.locator(".list a").click()
        await expect(page.locator(".timeline")).to_contain_text(MARKUP)
        await assert_only_text(page)


async def test_the_report_is_one_file_that_filters_itself(page, bench, tmp_path):
    await record_markup(bench)
    await bench.record("plain", lie("running"))
    exports = [await bench.call(run_path(i, prefix="/api/facts/")) for i in (MARKUP, "plain")]
    (tmp_path / "runs.jsonl").write_text("".join(reply.body for reply in exports))
    with open(tmp_path / "report.html", "wb") as out:
        subprocess.run([*AUDITOR, "replay", tmp_path / "runs.jsonl", "--format=html"], stdout=out)

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    await page.goto(address := (tmp_path / "report.html").as_uri())
    await assert_only_text(page)
    await expect(page.locator(".timeline")).to_have_count(2)
    await page.get_by_label("Run id").fill("plai")
    await page.locator(".list tr:visible a").click()
    await expect(page.locator(":target")).to_contain_text("not_persisted")
    assert requests == [address]


async def test_refreshing_keeps_typed_text_and_focus(page, bench):
    await page.goto(bench.url)
    await page.get_by_label("Run id").press_sequentially("half typ")
    await bench.record("first", lie())
    await expect(first := page.get_by_role("link", name="first")).to_be_visible()
    await page.keyboard.type("ed")
    await expect(page.get_by_label("Run id")).to_have_value("half typed")

    await first.focus()
    await bench.record("second", lie())
    await expect(page.get_by_role("link", name="second")).to_be_visible()
    await expect(first).to_be_focused()

    await bench.ledger.close()
    await expect(page.get_by_role("status")).to_contain_text("Out of date: the ledger is unav")
    await expect(first).to_be_visible()


async def test_a_run_page_follows_its_run(page, bench):
    await page.goto(f"{bench.url}/runs/r")
    await expect(page.locator("main")).to_contain_text("no such run")
    await bench.record("r", [told(1, "completed")])
    await page.get_by_text("All facts (1)").click()
    await bench.record("r", honest()[1:])
    await expect(page.locator("h1")).to_contain_text("consistent")
    await expect(page.locator(".facts tbody tr:visible")).to_have_count(3)


async def test_the_keyboard_alone_reaches_the_facts(page, bench):
    async def tab_to(target):
        await expect(target).to_be_visible()
        for _ in range(20):
            await page.keyboard.press("Tab")
            if await target.evaluate("element => element.matches(':focus-visible')"):
                return await page.keyboard.press("Enter")
        raise AssertionError(f"{target} cannot be reached")

    await bench.record("liar", lie())
    await page.goto(bench.url)
    await tab_to(page.get_by_role("link", name="liar"))
    await tab_to(page.get_by_text("All facts"))
    await expect(page.locator(".facts")).to_contain_text("stored suspended", use_inner_text=True)


async def test_narrow_screens_and_the_dark(page, bench):
    await bench.record("x" * 500, lie())
    await page.set_viewport_size({"width": 340, "height": 700})
    for path in "/", run_path("x" * 500):
        await page.goto(bench.url + path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 340
    reds = []
    for scheme in "light", "dark":
        await page.emulate_media(color_scheme=scheme)
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        reds.append(int(colour.removeprefix("rgb(").split(",")[0]))
    assert reds[0] > 200 > 50 > reds[1]


async def test_a_browser_supplies_the_read_token(page, tmp_path):
    async with open_bench(tmp_path, read_token="reader") as bench:
        await page.goto(bench.url.replace("//", "//anyone:reader@"))
        await bench.record("later", lie())
        await page.get_by_role("link", name="later").click()
        await expect(page.locator(".timeline")).to_be_visible()


async def test_a_page_from_another_origin_can_neither_read_nor_post(page, bench):
    async def blank(_):
        return web.Response(text="<p>Another application", content_type="text/html")

    app = web.Application()
    app.router.add_get("/", blank)
    async with TestServer(app) as other:
        await page.goto(str(other.make_url("/")))
        outcome = await page.evaluate(
            """async (admin) => {
                const body = JSON.stringify({run_id: "r", status: "failed", source: "other"});
                await fetch(`${admin}/api/claims`, {method: "POST", mode: "no-cors", body})
                    .catch(() => {});
                return fetch(`${admin}/api/anomalies`).then(() => "read", () => "refused");
            }""",
            bench.url,
        )
    assert (outcome, bench.posted) == ("refused", [])
