"""SeaweedFS as an S3 server on loopback, and steps that tests of contexts and skillhubs share."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from benchmarks.harness.programs import free_port, program, running
from tests.support.mounts import register
from tests.support.server import eventually, ok

KEYS = {"accessKeyId": "made-up-key", "secretAccessKey": "made-up-secret"}
BUCKET = "shelf"
SKILL = "---\nname: pdf-forms\ndescription: Fill in PDF forms.\n---\n\n# Forms\n"


class S3:
    def __init__(self, url):
        self.url = url

    def send(self, method, key="", body=b"", headers=None):
        """Acts as another program that uses the bucket."""
        request = AWSRequest(method, f"{self.url}/{BUCKET}/{key}".removesuffix("/"), headers, body)
        S3SigV4Auth(Credentials(*KEYS.values()), "s3", "us-east-1").add_auth(request)
        return httpx.request(
            method, request.url, headers=dict(request.headers), content=body, trust_env=False, timeout=60
        )


@contextmanager
def seaweedfs(folder):
    identity = {"accessKey": KEYS["accessKeyId"], "secretKey": KEYS["secretAccessKey"]}
    identities = [{"name": "test", "credentials": [identity], "actions": ["Admin"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "master.electionTimeout": "500ms",
        "master.heartbeatInterval": "100ms",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    weed = program("weed", str(Path(sys.prefix, "servers", "bin")))
    with running(
        [weed, "server", *(f"-{name}={value}" for name, value in options.items())], ports["s3.port"], cwd=folder
    ):
        server = S3(f"http://127.0.0.1:{ports['s3.port']}")
        eventually(lambda: server.send("PUT").status_code in (200, 409), seconds=60)
        yield server


def in_bucket(admin, url, prefix="", keys=KEYS, secret="s3-key"):
    """Stores the keys, and gives the part of a mount's `config` that names the bucket."""
    ok(admin.call("/system/secret/set", name=secret, value=json.dumps(keys)))
    return {
        "provider": "s3",
        "authRef": secret,
        "providerConfig": {"endpoint": url, "bucket": BUCKET, "prefix": prefix},
    }


class Shelf:
    """A mounted context."""

    def __init__(self, client, path):
        self.client, self.path = client, path

    @classmethod
    def mounted(cls, client, path, kind="context", **config):
        ok(register(client, path, kind, **{"provider": "storage"} | config))
        return cls(client, path)

    def call(self, command, /, **arguments):
        return self.client.call(f"/{self.path}/{command}", arguments)

    def write(self, path, content="text", **entry):
        typed = {"contentType": "text/plain"} if isinstance(content, str) and not content.startswith("ref:") else {}
        return self.call("write", path=path, entry={"content": content} | typed | entry)

    def get(self, path):
        return ok(self.call("get", path=path))

    def paths(self, command="list", /, **arguments):
        items = ok(self.call(command, **arguments))["items"]
        return [each["uri"].removeprefix(f"node://{self.path}/") for each in items]

    def publish(self, text=SKILL, more=None, **arguments):
        files = [{"path": path, "content": content} for path, content in ({"SKILL.md": text} | (more or {})).items()]
        return self.call("publish", files=files, **arguments)


def follow(content, **headers):
    """Downloads a `$ref`, with no key."""
    return httpx.get(content["$ref"], headers=headers, trust_env=False)
