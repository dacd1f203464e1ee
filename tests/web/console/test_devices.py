from playwright.sync_api import expect

from tests.support.devices import Device
from tests.support.server import ok
from tests.web.console.actions import agree, follow, heading, press, send


def test_a_device_is_called_queued_for_followed_and_unmounted(page, visit, admin, domain):
    with Device(admin, domain) as device:
        device.ready(description="<b>Lab</b>")
        visit("/devices")
        expect(page.get_by_role("row", name=domain)).to_contain_text("<b>Lab</b>Online")
        follow(page, domain)
        follow(page, "tools")
        follow(page, "Print a label")
        press(page, "Send")
        device.send("result", id=device.receive()["id"], ok=True, value={"printed": "live"})
        expect(page.get_by_label("Result")).to_contain_text("live")

        page.get_by_label("Read as").select_option("mailbox")
        send(page, "HTTP 202")
        follow(page, "Follow the queued call")
        expect(page.locator(".page-head")).to_contain_text("Queued")
        ok(device.complete(device.claim(), "result_unknown", error={"code": "internal", "message": "<i>Reset</i>"}))
        press(page, "Reload")
        expect(page.get_by_text("It may have taken effect")).to_be_visible()
        expect(page.get_by_text("<i>Reset</i>", exact=True)).to_be_visible()

        visit(f"/mounts{device.path}/tools/later")
        send(page, "HTTP 202")
        visit("/devices")
        follow(page.get_by_role("row", name=domain), "1 waiting")
        follow(page, "later")
        press(page, "Cancel the call")
        agree(page, "Cancel the call")
        expect(page.locator(".page-head")).to_contain_text("Cancelled")

        follow(page.get_by_label("Breadcrumbs"), "Devices")
        expect(heading(page)).to_have_text("Devices")
        press(page.get_by_role("row", name=domain), "Unmount")
        agree(page, "Unmount")
        assert device.receive()["error"]["reason"] == "unmounted"
        expect(page.get_by_text("specbridge connect DOCUMENT")).to_be_visible()
