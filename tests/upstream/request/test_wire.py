"""Each case's call, by `invoke` and by its tool path, must reach the upstream exactly as its document describes."""

import email
import email.policy
import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from tests.support.server import ok, refused

FILES = ("wire-cases.json", "report-cases.json")
CASES = [case for name in FILES for case in json.loads(Path(__file__).with_name(name).read_bytes())]


def fields(text):
    """Order matters only among the values of one name."""
    return sorted(map(list, parse_qsl(text, keep_blank_values=True)), key=lambda pair: pair[0])


def check(request, aspect, wanted):
    path, _, query = request.target.partition("?")
    match aspect:
        case "path":
            assert path == wanted
        case "query" | "form":
            assert fields(query if aspect == "query" else request.body.decode()) == sorted(wanted, key=lambda p: p[0])
        case "raw_query_contains":
            assert wanted in query
        case "headers":
            assert {name: request.headers[name] for name in wanted} == wanted
        case "cookies":
            assert dict(pair.split("=", 1) for pair in request.headers["Cookie"].split("; ")) == wanted
        case "content_type":
            assert request.headers.get_content_type() == wanted
        case "json":
            assert json.dumps(json.loads(request.body), sort_keys=True) == json.dumps(wanted, sort_keys=True)
        case "text":
            assert request.body.decode() == wanted
        case "multipart":
            head = f"Content-Type: {request.headers['Content-Type']}\n\n".encode()
            parts = email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts()
            named = {part["content-disposition"].params["name"]: part.get_payload(decode=True) for part in parts}
            assert named == {name: text.encode() for name, text in wanted.items()}
        case _:
            pytest.fail(f"unknown aspect {aspect}")


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_wire_case(admin, api, domain, case):
    report = ok(admin.upload(case["document"], domain=domain, baseUrl=api.url))
    listed = admin.catalog("endpoint_by_spec", specId=report["specId"])["endpoints"]
    [endpoint] = [e for e in listed if (e["method"], e["path"]) == (case["method"], case["path"])]
    parameters = case.get("parameters", {})
    invoked = {"endpointId": endpoint["id"], "parameters": parameters}
    direct = {("query.body" if name == "body" else name): value for name, value in parameters.items()}
    if "requestBody" in case:
        invoked["requestBody"] = direct["body"] = case["requestBody"]

    responses = [admin.call("/catalog/invoke", invoked), admin.call(endpoint["toolPath"], direct)]

    if "error" in case["expect"]:
        for response in responses:
            refused(response, 400, case["expect"]["error"])
        assert api.received == []
    else:
        assert [response.status_code for response in responses] == [200, 200]
        assert [request.method for request in api.received] == [case["method"]] * 2
        for request in api.received:
            for aspect, wanted in case["expect"].items():
                check(request, aspect, wanted)
