import pytest

from tests.ingest.builders import openapi, operation, rows


def suggested(path, **fields):
    problems = rows(openapi({path: {"post": operation(**fields)}})).problems
    found = [problem for problem in problems if problem.reason == "effect_suggested"]
    assert all(problem.severity == "info" for problem in found)
    return found[0].details["overrides"][f"POST {path}"]["effect"] if found else None


@pytest.mark.parametrize(
    ("path", "fields", "effect"),
    [
        ("/trees/search", {}, "read"),
        ("/trees:batchGet", {"operationId": "Forest_BatchGetTrees"}, "read"),
        ("/v3/kv/range", {"operationId": "KV_Range", "summary": "Range gets the keys in the range."}, "read"),
        ("/trees.delete", {"operationId": "trees_delete"}, "destructive"),
        ("/trees/clearing", {"summary": "Removes every tree"}, "destructive"),
        ("/lists", {}, None),
        ("/list", {"summary": "A fresh list"}, None),
        ("/trees/find", {"operationId": "findOrCreateTree"}, None),
        ("/oauth/token", {"operationId": "getToken"}, None),
        ("/searches", {"operationId": "search", "responses": {"201": {"description": "made"}}}, None),
        ("/queue", {"summary": "Get, then delete, the next job"}, None),
        ("/trees/delete/undo", {"operationId": "deleteUndo"}, None),
    ],
)
def test_only_a_plain_name_suggests_an_effect(path, fields, effect):
    assert suggested(path, **fields) == effect
