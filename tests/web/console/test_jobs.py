import os
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.harness.samples import PIXEL
from tests.support.api import Answer, document
from tests.support.files import BYTES, CONTENT, fields, giving, taking
from tests.support.server import eventually, ok
from tests.web.console.actions import agree, copied, follow, press, send


def downloaded(page, within):
    with page.expect_download() as download:
        follow(within, "Download")
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


@pytest.mark.also_in_firefox
def test_a_stream_is_shown_as_it_comes_until_it_is_stopped(page, open_tool, api):
    second = threading.Event()

    def events():
        yield b"event: put\ndata: <b>one</b>\n\n"
        second.wait(60)
        yield b'data: {"n": 12345678901234567890}\n\n'
        while True:
            yield b":\n\n"
            threading.Event().wait(0.05)

    api.answer = Answer(events(), headers={"Content-Type": "text/event-stream"})
    open_tool({"GET /events": giving("events", "text/event-stream")})
    send(page, "#1 · put<b>one</b>")
    second.set()
    expect(page.get_by_label("Result")).to_contain_text('{"n":12345678901234567890}')
    press(page, "Stop")
    expect(page.get_by_label("Result")).to_contain_text("Stopped after 2 events")
    eventually(lambda: api.received[0].is_over)


def test_pages_are_read_ten_at_a_time(page, open_tool, api):
    def numbered(request):
        number = int(request.query.get("p", 1))
        return Answer([f"item {number}"], headers={"Link": f"<?p={number + 1}>; rel=next"} if number < 12 else {})

    api.answer = numbered
    open_tool({"GET /items": {}})
    page.get_by_label("Read as").select_option("pages")
    send(page, "item 10")
    press(page, "Go on from here")
    expect(page.get_by_label("Result")).to_contain_text("item 12")
    assert len(api.received) == 12


@pytest.mark.parametrize("manner", ["once", "save"])
def test_an_image_is_previewed(page, open_tool, api, manner):
    api.answer = Answer(PIXEL, headers={"Content-Type": "image/png"})
    open_tool({"GET /picture": giving("picture", "image/png")})
    page.get_by_label("Read as").select_option(manner)
    press(page, "Send")
    expect(page.get_by_role("img", name="picture.png")).to_have_js_property("naturalWidth", 1)


def test_a_saved_reply_and_a_stored_file_are_downloaded_and_deleted(page, visit, open_tool, api, domain):
    named = {"Content-Type": "application/zip", "Content-Disposition": 'attachment; filename="all.zip"'}
    api.answer = Answer(CONTENT, headers=named)
    open_tool({"GET /export": giving("export", "application/zip")})
    page.get_by_label("Read as").select_option("save")
    send(page, "1.0 MB")
    assert downloaded(page, page) == ("all.zip", CONTENT)

    visit("/files")
    press(page, "Store a file")
    page.get_by_label("File", exact=True).set_input_files({"name": f"{domain}.txt", "mimeType": "", "buffer": b"hi"})
    agree(page, "Store")
    row = page.get_by_role("row", name=f"{domain}.txt")
    assert downloaded(page, row) == (f"{domain}.txt", b"hi")
    press(row, "Copy ref")
    assert copied(page).startswith("ref:file_")
    press(row, "Delete")
    agree(page, "Delete")
    expect(row).to_be_hidden()


def test_a_new_stream_stops_the_one_that_was_left_and_its_curl_is_live_too(page, visit, admin, api, domain):
    def endless():
        yield b"data: first\n\n"
        while True:
            yield b":\n\n"
            threading.Event().wait(0.05)

    api.answer = lambda _: Answer(endless(), headers={"Content-Type": "text/event-stream"})
    streams = document({f"GET /{name}": giving(name, "text/event-stream") for name in ("news", "prices")})
    paths = list(admin.tools(ok(admin.upload(streams, domain=domain, baseUrl=api.url))).values())
    for path in paths:
        visit(path)
        send(page, "Listening: 1 event")
    visit(paths[0])
    expect(page.get_by_label("Result")).to_contain_text("Stopped after 1 event")
    eventually(lambda: api.received[0].is_over)
    assert not api.received[1].is_over
    press(page, "Copy as curl")
    assert "--no-buffer -H 'Accept: text/event-stream'" in copied(page)


def test_a_write_is_not_offered_pages_and_its_form_names_a_stored_file(page, open_tool):
    open_tool({"POST /parts": taking("attach", "multipart/form-data", fields(file=BYTES))})
    expect(page.get_by_role("option", name="Up to 10 pages")).to_be_disabled()
    press(page, "JSON")
    page.get_by_role("textbox", name="Arguments").fill('{"body": {"file": "ref:file_1"}}')
    press(page, "Form")
    expect(page.get_by_label("Try it")).to_contain_text("The stored file_1")


def test_a_job_is_started_once_and_waited_for(page, open_tool, api):
    accepted = Answer({"status": "running"}, 202, {"Location": "/exports/1", "Retry-After": "0"})
    api.answer = lambda request: accepted if request.method == "POST" else Answer({"status": "done"})
    open_tool({"POST /exports": {}})
    page.get_by_label("Read as").select_option("wait")
    send(page, "done")
    assert api.targets == ["/exports", "/exports/1"]


def test_a_file_to_store_that_was_edited_after_it_was_chosen_is_named(page, visit, tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("first")
    os.utime(file, (1e9, 1e9))
    visit("/files")
    press(page, "Store a file")
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_label("File", exact=True).evaluate("(chooser) => chooser.files[0].size")
    file.write_text("second")
    agree(page, "Store")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt was changed or moved after you chose it")
