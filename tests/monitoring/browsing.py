"""What the tests of the live page share."""

import re
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support import wait_for

MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;"
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 900}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


def visit(page, server, **address):
    return page.goto(f"{server.url}/?{urlencode(address)}")


def sign_in(page, name):
    page.fill("#token", f"{name}-key")
    page.keyboard.press("Enter")


def row_of(page, title, within="#unsure"):
    return page.locator(f"{within} li").filter(has=page.get_by_text(title, exact=True))


@contextmanager
def held_back(page, pattern):
    """The next such request, which the block must make, is sent only when the block has ended."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    yield
    wait_for(lambda: page.wait_for_timeout(20) or held, "the request")
    held[0].continue_()


def switch_while_disconnected(page, model):
    """No figure of the model before may show under the new name. The connection then returns."""
    page.route("**/v1/**", lambda route: route.abort())
    page.select_option("#model", model)
    expect(page.locator("#status")).to_have_text("Disconnected")
    assert not re.search(r"\d lessons|last \d+ labels|\d%", page.inner_text("body"))
    page.unroute("**/v1/**")


def fail_suspects_once(page):
    """Of a classic model. The list must load again by itself."""
    page.route("**/v1/live/lessons?*", lambda route: route.abort())
    page.get_by_role("link", name="Suspects").click()
    expect(page.locator("#suspect-lessons")).to_contain_text("That failed")
    page.unroute("**/v1/live/lessons?*")
    expect(page.locator("#suspect-lessons")).to_contain_text("classic model does not judge")


def places(page):
    """Of all that can be clicked."""
    script = "all => all.map(e => JSON.stringify(e.getBoundingClientRect()))"
    return page.locator("#overview :is(button, input, select), nav a").evaluate_all(script)
