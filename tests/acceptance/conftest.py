"""Headless Chromium, for report.html. With SLUICE_SCREENSHOTS set to a folder, it leaves pictures there."""

import json
import os
import re
import shutil

import pytest


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("there is no chromedriver")
    options = webdriver.ChromeOptions()
    # It resolves no name, so that not even the browser's own services reach a network.
    for flag in ("--headless", "--window-size=1200,900", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    downloads = tmp_path_factory.mktemp("downloads")
    many_at_once = {"profile.default_content_setting_values.automatic_downloads": 1}
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)} | many_at_once)
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        driver.downloads = downloads
        yield driver


@pytest.fixture
def show(sluice, browser, request):
    """Runs any scenario, and opens the report. Afterwards, it must have neither complained nor fetched anything."""

    def run_and_open(scenario, *arguments, address="", **options):
        runs = sluice.runs(scenario, "--out", "out", *arguments, **options) if scenario else None
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get((sluice.folder / "out" / "report.html").as_uri() + address)
        if folder := os.environ.get("SLUICE_SCREENSHOTS"):
            browser.set_window_size(1200, browser.execute_script("return document.body.scrollHeight") + 200)
            browser.save_screenshot(f"{folder}/{request.node.name}.png")
        return runs

    yield run_and_open
    # Debian 13's dygraphs remarks on the points that a zoom leaves out.
    console = browser.get_log("browser")
    assert [entry for entry in console if not re.search("out of [XY] bounds", entry["message"])] == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in urls if not url.startswith(("data:", "blob:")) and "report.html" not in url] == []
