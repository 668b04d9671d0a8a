"""What the tests of the live page share."""

from urllib.parse import urlencode

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;"
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 900}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=60_000)


def visit(page, server, **address):
    return page.goto(f"{server.url}/?{urlencode(address)}")


def row_of(page, title, within="#unsure"):
    return page.locator(f"{within} li").filter(has=page.get_by_text(title, exact=True))


def places(page):
    """Of all that can be clicked."""
    script = "all => all.map(e => JSON.stringify(e.getBoundingClientRect()))"
    return page.locator("#overview :is(button, input, select), nav a").evaluate_all(script)
