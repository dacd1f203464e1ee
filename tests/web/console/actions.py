"""What a user does on any page."""


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name).click()


def agree(page, verb):
    press(page.get_by_role("dialog"), verb)


def copied(page):
    page.get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")
