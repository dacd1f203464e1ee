"""Applying a configuration through the admin API."""

import json
from base64 import b64encode

import yaml

from tests.support.api import PETS, document


def apply(client, config, *, pets=PETS, files=None, env=None, **query):
    """`config` is a text or a value. The document `pets.json` has the operations in `pets`, or is that text."""
    content = pets if isinstance(pets, str) else json.dumps(document(pets))
    body = {
        "config": config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False),
        "fileName": "ops/catalog.yaml",
        "documents": {"pets.json": {"content": b64encode(content.encode()).decode()}},
        "files": files or {},
        "env": env or {},
    }
    return client.post("/admin/apply", json=body, params=query)


def changes(response):
    assert response.status_code == 200, response.text
    return [f"{each['action']} {each['kind']} {each['name']}" for each in response.json()["changes"]]


def mistakes(response):
    assert response.json().get("reason") == "bad_config_file", response.text
    return [(each["file"], each["line"], each["message"]) for each in response.json()["details"]["mistakes"]]


def http_mount(url, **config):
    tool = {"name": "ping", "description": "Ping it", "method": "GET", "pathTemplate": "/ping"}
    return {
        "kind": "http",
        "description": "Pings",
        "config": {"kind": "http", "endpoint": url, "tools": [tool]} | config,
    }
