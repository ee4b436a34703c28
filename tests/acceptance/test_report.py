"""report.html in headless Chromium. With SLUICE_SCREENSHOTS set to a folder, it leaves pictures there."""

import csv
import json
import os
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
Select = pytest.importorskip("selenium.webdriver.support.select").Select
pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="there is no chromedriver")

LARGE = """topology = { kind = "leaf-spine", leaves = 32, spines = 16, hosts_per_leaf = 32 }
job.all = { pattern = "permutation", size = "300KB", iterations = 2 }
variant = [{ name = "ecmp" }, { name = "spray", switch.balance = "spray", nic.transport = "rc-ooo" }]
"""
FLOWS = """job.bg = { pattern = "poisson", load = 0.4, duration = "2ms", sizes = [["1KB", 0], ["50KB", 1]] }
job.queries = { pattern = "poisson-incast", duration = "2ms" }
"""
RANGES = "return [...document.querySelectorAll('section .chart')].map((chart) => chart.graph.xAxisRange())"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    # It resolves no name, so that not even the browser's own services reach a network.
    for flag in ("--headless", "--no-sandbox", "--window-size=1200,900", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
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

    def run_and_open(scenario, *arguments):
        runs = sluice.runs(scenario, "--out", "out", *arguments) if scenario else None
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get((sluice.folder / "out" / "report.html").as_uri())
        if folder := os.environ.get("SLUICE_SCREENSHOTS"):
            browser.set_window_size(1200, browser.execute_script("return document.body.scrollHeight") + 200)
            browser.save_screenshot(f"{folder}/{request.node.name}.png")
        return runs

    yield run_and_open
    # Debian 13's dygraphs remarks on the points that a zoom leaves out.
    assert [entry for entry in browser.get_log("browser") if "points out of X bounds" not in entry["message"]] == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in urls if not url.startswith(("data:", "blob:")) and not url.endswith("report.html")] == []


def all_of(browser, selector):
    return browser.find_elements("css selector", selector)


def table_of(sluice, name):
    with open(sluice.folder / "out" / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def try_every_choice(browser):
    for variant in all_of(browser, "nav button"):
        variant.click()
        browser.execute_script(
            "for (const choice of document.querySelectorAll('select')) for (const option of choice.options)"
            "{ option.selected = true; choice.dispatchEvent(new Event('change')); }"
        )


def test_incast_plots_zoom_together_and_keep_their_peaks(sluice, browser, show):
    runs = show(sluice.root / "examples" / "incast.toml")
    whole = browser.execute_script(RANGES)
    assert len(whole) == 4 and all(each == [0, pytest.approx(runs[0]["duration_us"], abs=0.001)] for each in whole)
    chart = all_of(browser, "section .chart")[0]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", chart)
    webdriver.ActionChains(browser).click_and_hold(chart).move_by_offset(200, 0).release().perform()
    zoomed = browser.execute_script(RANGES)
    assert all(each == zoomed[0] for each in zoomed) and 0 < zoomed[0][0] < zoomed[0][1] < whole[0][1]
    webdriver.ActionChains(browser).double_click(chart).perform()
    assert browser.execute_script(RANGES) == whole
    try_every_choice(browser)

    for link in all_of(browser, "figcaption a"):
        assert table_of(sluice, link.text)
    queues = table_of(sluice, "plot-queues.csv")
    for run in runs:
        peaks = [int(row["peak_bytes"]) for row in queues if row["variant"] == run["variant"]]
        assert max(peaks) == run["totals"]["queue_peak_bytes"]
    spans = [row for row in table_of(sluice, "plot-spans.csv") if row["port_or_rank"] == "host1>switch0"]
    (port,) = [row for row in table_of(sluice, "ports.csv") if (row["variant"], row["node"]) == ("pfc", "host1")]
    paused = sum((float(row["to_us"]) - float(row["from_us"])) * float(row["share"]) for row in spans)
    assert paused == pytest.approx(float(port["paused_us"]), rel=0.01)


def test_two_hosts_with_awkward_names_stay_text_and_every_plot_saves(sluice, browser, show):
    jobs = "".join(
        f'[[job]]\nname = "{name}"\npattern = "training"\nsize = "8MB"\nbucket = "2MB"\niterations = 2\n'
        for name in ("</script><b>", "=1+1")
    )
    show(sluice.scenario(f'topology.hosts = 2\n{jobs}[[variant]]\nname = "<!--<img src=x>"', "<i>.toml"))
    text = browser.find_element("tag name", "body").text
    assert all(name in text for name in ('job "</script><b>"', "=1+1", "<!--<img src=x>", "<i>.toml"))
    assert all_of(browser, "img, h1 i, table b") == []
    assert "</script><b> 1" in [row.text for row in all_of(browser, ".row")]
    assert {row["job"] for row in table_of(sluice, "plot-flows.csv")} == {"</script><b>", "'=1+1"}
    assert "'=1+1 0" in {row["port_or_rank"] for row in table_of(sluice, "plot-spans.csv")}

    buttons = all_of(browser, "button.save")
    for button in buttons:
        browser.execute_script("arguments[0].click()", button)
    deadline = time.monotonic() + 30
    while len(list(browser.downloads.glob("*.svg"))) < len(buttons) and time.monotonic() < deadline:
        time.sleep(0.1)
    files = browser.downloads.glob("*.svg")
    pictures = {file.stem: "|".join(ElementTree.parse(file).getroot().itertext()) for file in files}
    assert len(pictures) == len(buttons)
    assert all(label in pictures["Flow-rates"] for label in ("sent (Gb/s)", "fabric time (µs)", "</script><b> 0>1"))
    if folder := os.environ.get("SLUICE_SCREENSHOTS"):
        shutil.copytree(browser.downloads, Path(folder), dirs_exist_ok=True)


def choose(browser, title, **choices):
    """Sets a figure's menus by their labels, and returns the figure."""
    (figure,) = [each for each in all_of(browser, "figure") if all_of(each, "figcaption b")[0].text == title]
    for about, option in choices.items():
        Select(all_of(figure, f"select[aria-label={about}]")[0]).select_by_visible_text(option)
    return figure


def drawn_in(browser, figure):
    """A row for each x, with the y of each variant."""
    return browser.execute_script("return arguments[0].querySelector('.chart').graph.rawData_", figure)


def saved_from(browser, figure):
    for file in browser.downloads.iterdir():
        file.unlink()
    browser.execute_script("arguments[0].click()", all_of(figure, "button.save")[0])
    deadline = time.monotonic() + 30
    while not (files := list(browser.downloads.glob("*.svg"))) and time.monotonic() < deadline:
        time.sleep(0.1)
    picture = files[0].read_text()
    files[0].unlink()
    assert "NaN" not in picture and "Infinity" not in picture
    return ElementTree.fromstring(picture)


def test_all_variants_share_the_plots_by_size_and_of_queue_lengths(sluice, browser, show):
    names = ["<b>a controller whose name is far too long for a column of a legend</b>", "hpcc"]
    runs = show(sluice.scenario(f'{FLOWS}variant = [{{ name = "{names[0]}" }}, {{ name = "hpcc", nic.cc = "hpcc" }}]'))
    buckets = [run["jobs"][0]["by_size"]["buckets"] for run in runs]
    for menus, field, statistic in (
        ({}, "slowdown", "p99"),
        ({"Figure": "completion time", "Statistic": "mean", "Scale": "linear"}, "fct_us", "mean"),
    ):
        figure = choose(browser, "By flow size", **menus)
        assert drawn_in(browser, figure) == [[x, *(each[x][field][statistic] for each in buckets)] for x in range(20)]
        picture = saved_from(browser, figure)
        assert set(names) <= set(picture.itertext()) and len(picture.findall(".//{*}circle")) == 2 * 20
    figure = choose(browser, "By flow size", Statistic="p99.9", Scale="logarithmic")
    assert "too few" in figure.text and saved_from(browser, figure).findall(".//{*}circle") == []

    figure = choose(browser, "Queue lengths", Ports="all switch ports", Scale="linear")
    drawn = {row[0]: row[2] for row in drawn_in(browser, figure)}
    for row in table_of(sluice, "queue-lengths.csv"):
        if (row["variant"], row["port"]) == ("hpcc", "all"):
            assert drawn[int(row["up_to_bytes"]) / 1e3] == pytest.approx(100 * float(row["cumulative_share"]))
    assert set(names) <= set(saved_from(browser, choose(browser, "Queue lengths", Curve="tail")).itertext())
    assert set(names) <= set(saved_from(browser, choose(browser, "Completion times of incasts")).itertext())
    assert all_of(browser, ".key b") == []
    try_every_choice(browser)


def test_variants_with_other_flows_line_up_by_size_and_unfinished_ones_say_so(sluice, browser, show):
    text = 'variant = [{ name = "light", job.bg.load = 0.1 }, { name = "cut", run.limit = "1990us" }]'
    light, cut = sluice.runs(sluice.scenario(FLOWS + text), "--out=out", status=1)
    show(None)
    figure = choose(browser, "By flow size")
    edges = {bucket["up_to_bytes"] for run in (light, cut) for bucket in run["jobs"][0]["by_size"]["buckets"]}
    assert [row[0] for row in drawn_in(browser, figure)] == sorted(edges)
    low, high = browser.execute_script("return arguments[0].querySelector('.chart').graph.xAxisRange()", figure)
    assert 0 < low < min(edges) < max(edges) < high
    flows = cut["jobs"][0]["by_size"]["all"]
    assert f"cut ({flows['unfinished']} of {flows['count']} flows unfinished)" in saved_from(browser, figure).itertext()
    try_every_choice(browser)


def test_the_testers_report_has_its_verdicts_curves_and_settings(sluice, browser, show):
    text = 'topology.hosts = 3\nswitch.buffer = "8MB"\n[[event]]\nlink = ["host1", "switch0"]\nrate = "60Gbps"'
    assert sluice.call("test", "all", sluice.scenario(text, "<b>.toml"), "--out=out").returncode == 1
    show(None)
    assert all_of(browser, "h1")[0].text == "<b>.toml: all"
    assert [cell.text for cell in all_of(browser, "td.fail")] == ["fail"]  # it has no watchdog
    titles = [title.text for title in all_of(browser, "figcaption b")]
    assert {"Throughput", "Frame loss", "Latency by load", "Marking curve"} <= set(titles)
    assert {row["curve"] for row in table_of(sluice, "curves.csv")} == set(titles)
    assert all_of(browser, "pre")[0].text == (sluice.folder / "out" / "model.toml").read_text().strip()


def test_streams_have_a_plot_of_their_latency(sluice, browser, show):
    show(sluice.scenario('job.s = { pattern = "stream", rate = "20%" }'))
    assert "Latency of streams" in [title.text for title in all_of(browser, "figcaption b")]


def test_a_thousand_hosts_fit_in_ten_megabytes(sluice, browser, show):
    show(sluice.scenario(LARGE))
    assert len(all_of(browser, "section figure svg path")) == 1024 + 32 * 16
    assert (sluice.folder / "out" / "report.html").stat().st_size < 10e6
    try_every_choice(browser)


def test_keeping_a_report_changes_no_result_and_rates_stay_within_the_link(sluice):
    sizes = ("200MB", "200MB", "150MB", "5MB", "5MB")
    flows = json.dumps([[1 + index, 0, size] for index, size in enumerate(sizes)])
    scenario = sluice.scenario(f'job.f = {{ pattern = "flow-list", flows = {flows} }}')
    plain, kept = (sluice.runs(scenario, *more)[0] | {"cost": None} for more in ([], ["--out", "out"]))
    assert plain == kept
    sums = {}
    for row in table_of(sluice, "plot-flows.csv"):
        if row["variable"] == "goodput_gbps":
            sums[row["time_us"]] = sums.get(row["time_us"], 0) + float(row["value"])
    # A rate counts what was acknowledged, and one ACK stands for up to 16 packets.
    assert 90 < max(sums.values()) < 100 + 5 * 16 * 4096 * 8 / 256e3 and len(sums) < 1024
