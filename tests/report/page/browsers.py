"""Real browsers that are kept off the network, and a report open in one."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

OFFLINE_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
TIMEOUT_SECONDS = 60
TOOLTIP = ".hoverlayer .hovertext"


def find_program(*names):
    """Selenium is given explicit paths, so that it never tries to download a program."""
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, f"{names[0]} is not on the PATH"
    return path


def start_chromium():
    options = webdriver.ChromeOptions()
    options.enable_bidi = True
    options.binary_location = find_program("chromium", "chromium-browser")
    for flag in [*OFFLINE_FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(find_program("chromedriver")))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.enable_bidi = True
    options.binary_location = find_program("firefox-esr", "firefox")
    options.add_argument("-headless")
    options.set_preference("dom.w3c_touch_events.enabled", 1)
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.captive-portal-service.enabled", False)
    options.set_preference("network.connectivity-service.enabled", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(find_program("geckodriver")))


def set_viewport(driver, width, height):
    viewport = {"width": width, "height": height}
    driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=viewport)


class Page:
    def __init__(self, driver, path, fragment=""):
        self.driver = driver
        driver.get("about:blank")
        driver.get(path.as_uri() + fragment)
        self.wait_until(lambda: self.find("main:not([hidden])"))

    def wait_until(self, condition):
        """Wait for `condition`, and for every chart of the view to be drawn."""
        wait = WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05)
        wait.until(lambda _: condition() and not self.find_all("[aria-busy]"))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def run_script(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run_script(script, selector)

    def get_text(self, selector):
        return "\n".join(self.get_texts(selector))

    def get_column(self, table_selector, title):
        return self.get_texts(f'{table_selector} td[data-label="{title}"]')

    def get_boxes(self, selector):
        """Return each element's bounding box in the viewport."""
        script = (
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((e) => e.getBoundingClientRect().toJSON())"
        )
        return self.run_script(script, selector)

    def get_range(self, chart_id, axis="xaxis"):
        script = "return document.getElementById(arguments[0]).layout[arguments[1]].range"
        return self.run_script(script, chart_id, axis)

    def get_traces(self, chart_id):
        return self.run_script("return document.getElementById(arguments[0]).data", chart_id)

    def press_keys(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def hover_over(self, selector, index=-1):
        """Return the text of the tooltip."""
        ActionChains(self.driver).move_to_element(self.find_all(selector)[index]).perform()
        self.wait_until(lambda: self.get_text(TOOLTIP))
        return self.get_text(TOOLTIP)

    def click_at_pointer(self):
        ActionChains(self.driver).click().perform()

    def drag_across(self, selector, start, end, dy=0):
        """Drag from the fraction `start` of a chart's width to `end`, and down by `dy` pixels."""
        area = self.find_all(f"{selector} .nsewdrag")[-1]
        width = area.rect["width"]
        mouse = ActionChains(self.driver, duration=50)
        mouse.move_to_element_with_offset(area, int((start - 0.5) * width), 0).click_and_hold()
        mouse.move_by_offset(20, 0).move_by_offset(int((end - start) * width) - 20, dy)
        mouse.release().perform()

    def touch_element(self, element, dx=0, dy=0):
        """Swipe from the center of `element` by `dx` and `dy` pixels, or tap it if both are 0."""
        self.run_script("arguments[0].scrollIntoView({block: 'center'})", element)
        actions = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=30)
        finger = actions.pointer_action.move_to(element).pointer_down()
        if dx or dy:
            for _ in range(4):
                finger.move_by(dx // 4, dy // 4)
            finger.pause(0.2)  # so that the page does not scroll on by inertia
        finger.pointer_up()
        actions.perform()
