"""What the deployment files name exists. No container is built or run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from app.settings import PREFIX, Settings
from benchmarks.harness.programs import program
from benchmarks.harness.real_servers import INSTALLED
from tests.support.hosted import Hosted

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_every_variable_is_a_setting():
    text = DOCKERFILE + "".join(file.read_text() for file in (ROOT / "deploy").rglob("[!.]*") if file.is_file())
    named = {name.lower() for name in re.findall(rf"{PREFIX}(\w+)", text)}
    assert named and named <= set(Settings.__struct_fields__)


def test_compose_accepts_its_file():
    secrets = dict.fromkeys(("POSTGRES_PASSWORD", "SPECBRIDGE_ADMIN_KEY", "SPECBRIDGE_SECRET_KEY"), "x")
    command = [program("docker-compose", INSTALLED), "-f", "deploy/compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | secrets))["services"]
    routed = re.findall(r"http://(.*):8787", (ROOT / "deploy/traefik.yaml").read_text())
    assert routed == [name for name, service in services.items() if "build" in service] and len(routed) == 2


def test_the_probes_tell_a_running_service(home):
    [container] = yaml.safe_load((ROOT / "deploy/kubernetes/deployment.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    assert container["args"] == json.loads(re.search("^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    _, *check = json.loads(re.search(r"HEALTHCHECK .*\n\s*CMD (.*)", DOCKERFILE)[1])
    with Hosted(home) as server:
        check = [sys.executable, *(word.replace("8787", server.url.rpartition(":")[2]) for word in check)]
        assert subprocess.run(check).returncode == 0
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert (
                server.admin.get(container[probe]["httpGet"]["path"], headers={"authorization": ""}).status_code == 200
            )
    assert subprocess.run(check, capture_output=True).returncode == 1
