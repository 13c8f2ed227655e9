"""Draw winners.png: the map in the report on the shipped DDS measurements. Needs selenium and Chromium."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from selenium import webdriver

import adamant_ml as am

runs = am.Measurements.read_csv(str(files("adamant_ml") / "data" / "dds_cyclone.csv"))
options = webdriver.ChromeOptions()
for flag in ("headless", "no-sandbox", "window-size=860,3000", "host-resolver-rules=MAP * ~NOTFOUND"):
    options.add_argument(f"--{flag}")
options.add_argument("--force-device-scale-factor=1.5")
service = webdriver.ChromeService(shutil.which("chromedriver"))
with tempfile.TemporaryDirectory() as folder, webdriver.Chrome(options, service) as browser:
    am.Selector.fit(runs).report.save(page := Path(folder, "page.html"))
    browser.get(page.as_uri())
    browser.find_element("css selector", ".map").screenshot(str(Path(__file__).with_suffix(".png")))
