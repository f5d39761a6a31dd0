"""Drive the teaching page in Chromium, as a person would."""

import contextlib
import http.client
import os
import shutil
import time

import pytest

_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
_PATIENCE = 120  # seconds; long enough to compile kernels on a busy machine


def fetch(port, path, body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
        link.request("GET" if body is None else "POST", path, body, headers)
        response = link.getresponse()
        return response.status, response.read().decode(), response.headers


class Browser:
    def __init__(self, downloads):
        programs = shutil.which("chromium"), shutil.which("chromedriver")
        if not all(programs):
            pytest.skip("needs Chromium: apt install chromium chromium-driver")
        webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = programs[0]
        for flag in _QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(programs[1]))
        self.resize(1366, 680)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def resize(self, width, height, touch=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": touch}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": touch})

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, self["body"].text
            time.sleep(0.05)
        return value

    def wait_for_text(self, selector, text):
        self.wait(lambda: text in self[selector].text)

    def click(self, selector):
        self.wait(self[selector].is_enabled)
        self[selector].click()

    def add_class(self, name):
        self["#class-name"].send_keys(name + "\n")

    def freeze(self):
        self.wait_for_text("#badge", "Live")
        self.click("#freeze")
        self.wait_for_text("#badge", "Frozen")

    def paint(self, points, touch=False):
        """Drag through points that are in the pixels of the picture."""
        box, width = self["#picture"].rect, self["#photo"].get_property("width")
        scale = box["width"] / width
        places = [
            {"x": box["x"] + (x + 0.5) * scale, "y": box["y"] + (y + 0.5) * scale}
            for x, y in points
        ]
        for step, place in [(0, places[0]), *((1, each) for each in places[1:]), (2, places[-1])]:
            if touch:
                kind = ("touchStart", "touchMove", "touchEnd")[step]
                event = {"type": kind, "touchPoints": [place] if step < 2 else []}
            else:
                kind = ("mousePressed", "mouseMoved", "mouseReleased")[step]
                event = {"type": kind, "button": "left", "clickCount": 1, **place}
            self.driver.execute_cdp_cmd(
                f"Input.dispatch{'Touch' if touch else 'Mouse'}Event", event
            )

    def pixel(self, layer, x, y):
        """Return a canvas's red, green, blue and opacity."""
        script = (
            "const [id, x, y] = arguments;"
            "return [...document.getElementById(id).getContext('2d').getImageData(x, y, 1, 1).data]"
        )
        return self.run(script, layer, int(x), int(y))

    def wait_for_pixel(self, layer, place, value):
        self.wait(lambda: self.pixel(layer, *place) == value)

    def script_errors(self):
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]
