"""What can be put in place of the network, and of the thread that decodes large replies."""

import json
import pickle

import pytest
from multidict import CIMultiDict

from app.upstream.net.outgoing import Answer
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


@pytest.mark.parametrize(("items", "offloaded"), [(1, 0), (200_000, 1)])
async def test_only_a_large_reply_is_offloaded_and_the_job_can_be_pickled(lab, items, offloaded):
    jobs = []

    async def offload(*job):
        function, *arguments = pickle.loads(pickle.dumps(job))
        jobs.append(function)
        return pickle.loads(pickle.dumps(function(*arguments)))

    lab.configure(parts={"transport": Canned(json.dumps(["hunter22"] * items).encode()), "offload": offload})
    reply = await lab.send(route_to("https://api.example", cookies={"sid": "hunter22"}))
    assert (body_of(reply), len(jobs)) == (["***"] * items, offloaded)
