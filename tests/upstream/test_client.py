"""What can be put in place of the network, and of the places that decode large replies."""

import json
import pickle
from functools import partial

import pytest
from multidict import CIMultiDict

from app.upstream.net.outgoing import Answer
from app.upstream.reading import Reading
from tests.upstream.lab import body_of, route_to

pytestmark = pytest.mark.anyio


class Canned:
    def __init__(self, content):
        self.content, self.seen = content, []

    async def exchange(self, request, budget):
        self.seen.append((request.method, str(request.url), dict(request.headers), request.body))
        return Answer(201, CIMultiDict({"Content-Type": "application/json"}), self.content)

    async def close(self):
        pass


async def test_a_transport_sees_the_finished_request_and_its_answer_is_masked(lab):
    transport = Canned(b'["hunter22"]')
    lab.configure(parts={"transport": transport})
    lab.secrets["s"] = "hunter22"
    route = route_to("https://api.example", auth={"default": {"secret": "s"}})
    reply = await lab.send(route, "/a%2Fb", "POST", body=b"data")
    assert transport.seen == [("POST", "https://api.example/a%2Fb", {"Authorization": "Bearer hunter22"}, b"data")]
    assert (reply.status, body_of(reply)) == (201, ["***"])


@pytest.mark.parametrize(
    ("item", "count", "places"),
    [
        ("harmless", 5_000, []),
        ("harmless", 50_000, ["thread"]),
        ("harmless", 100_000, ["process"]),
        ("hunter22", 500, []),
        ("hunter22", 5_000, ["thread"]),
        ("hunter22", 50_000, ["process"]),
    ],
)
async def test_the_costlier_a_reply_the_further_from_the_loop_it_is_decoded(lab, item, count, places):
    used = []

    async def offload(place, *job):
        function, *arguments = pickle.loads(pickle.dumps(job))
        used.append(place)
        return pickle.loads(pickle.dumps(function(*arguments)))

    lab.configure(parts={"transport": Canned(json.dumps([item] * count).encode())})
    reading = Reading(None, partial(offload, "thread"), partial(offload, "process"))
    reply = await lab.send(route_to("https://api.example", cookies={"sid": "hunter22"}), reading=reading)
    assert (body_of(reply), used) == ([item.replace("hunter22", "***")] * count, places)
