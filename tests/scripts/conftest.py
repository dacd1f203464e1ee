from threading import Event

import pytest

from tests.support.api import Answer
from tests.support.server import scope


@pytest.fixture
def agent(admin, domain, pets):
    return admin.holder(scope(f"apis/{domain}/**"))


@pytest.fixture
def run(agent, pets):
    """Runs code in which LIST, CREATE, GET and DELETE stand for the paths of the tools."""
    names = {"LIST": "GET /pets", "CREATE": "POST /pets", "GET": "GET /pets/{petId}", "DELETE": "DELETE /pets/{petId}"}

    def written(code):
        for name, tool in names.items():
            code = code.replace(name, repr(pets.tools[tool]))
        return code

    def run(code, client=agent):
        return client.call("/catalog/run", code=written(code))

    run.written = written
    return run


@pytest.fixture
def release(api):
    """The upstream holds requests that mention `slow` until it is set, and has no pet `absent`."""
    event = Event()

    def answer(received):
        if "slow" in received.target or b"slow" in received.body:
            event.wait(60)
        return Answer({}, 404 if received.target.endswith("absent") else 200)

    api.answer = answer
    yield event
    event.set()
