"""Fixtures that open a report in headless Chromium."""

import json
import os
import shutil

import pytest
from conftest import need

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,1000""".split()


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, folder):
        self.driver.get((folder / "index.html").as_uri())

    def actions(self):
        return pytest.importorskip("selenium.webdriver").ActionChains(self.driver, duration=0)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def visit(self, folder, address):
        self.driver.get("about:blank")
        self.driver.get(f"{(folder / 'index.html').as_uri()}#{address}")

    def ask(self, script, *arguments):
        return self.driver.execute_script(f"return {script}", *arguments)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def in_view(self, selector):
        """The texts of the elements that lie wholly inside the window."""
        script = """[...document.querySelectorAll(arguments[0])].filter((each) => {
            const { left, right, top, bottom } = each.getBoundingClientRect();
            const inside = left >= 0 && right <= innerWidth && top >= 0 && bottom <= innerHeight;
            return inside && each.checkVisibility();
        }).map((each) => each.textContent)"""
        return self.ask(script, selector)

    def search(self, text):
        self.find("#search").clear()
        self.find("#search").send_keys(text)
        return self.texts("#hits a")

    def click_in_fabric(self, part):
        """`part` is a script's expression for a switch or a cable."""
        x, y = self.driver.execute_script(
            f"""const picture = document.getElementById("fabric-picture");
            picture.scrollIntoView();
            const {{ left, top, width }} = picture.getBoundingClientRect();
            const [x, y, wide, high] = {part}.box.map((n) => (n * width) / data.fabric.width);
            return [left + x + wide / 2, top + y + high / 2];"""
        )
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        actions.click().perform()

    def press(self, text):
        self.driver.find_element("xpath", f"//button[text()='{text}']").click()

    def point(self, rail, row, column, tiles):
        canvas = self.driver.find_elements("css selector", ".map.shown .plot canvas")[rail]
        box = self.driver.execute_script(
            "arguments[0].scrollIntoView({block: 'center'}); "
            "return arguments[0].getBoundingClientRect()",
            canvas,
        )
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(
            round(box["left"] + (column + 0.5) / tiles * box["width"]),
            round(box["top"] + (row + 0.5) / tiles * box["height"]),
        )
        return actions

    def tip(self, *place):
        self.point(*place).perform()
        return self.find("#tip").text


@pytest.fixture
def page(browser):
    """Every test also shows that the page logs no error and asks for nothing but itself."""
    browser.get("about:blank")
    browser.get_log("performance")
    yield Page(browser)
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = {each["request"]["url"] for each in sent if each["documentURL"].startswith("file:")}
    urls = {url for url in urls if not url.startswith("data:")}
    assert browser.current_url.split("#")[0] in urls
    assert all(url.startswith("file:") and url.endswith("/index.html") for url in urls)
