"""What a user does on any page."""

from playwright.sync_api import expect


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name).click()


def choose(page, item):
    press(page, "Your menu")
    page.locator(".menu").get_by_text(item).click()


def agree(page, verb):
    press(page.get_by_role("dialog"), verb)


def copied(page):
    page.get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def heading(page):
    return page.get_by_role("heading", level=1)


def send(page, outcome):
    press(page, "Send")
    expect(page.get_by_label("Result")).to_contain_text(outcome)
