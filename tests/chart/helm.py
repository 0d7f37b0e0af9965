"""The chart, through Helm's command line, and the manual's examples for it."""

import json
import re
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "config/helm"
MANUAL = (ROOT / "docs/kubernetes.md").read_text()
EXAMPLES = [yaml.safe_load(text) for text in re.findall(r"```yml\n(.*?)```", MANUAL, flags=re.S)]
LEAST = {"image": "redismon:test", "config": {"deployments": [{"targets": ["127.0.0.1:6379"]}]}}


def helm(*words, values=None):
    given = [] if values is None else ["--values", "-"]
    text = json.dumps(LEAST | (values or {}))
    return subprocess.run(
        ["helm", *words, *given], input=text, capture_output=True, text=True, timeout=120
    )


def render(values, release="redismon", chart=CHART):
    """The objects, by kind."""
    done = helm("template", release, chart, "--namespace=monitoring", values=values)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}


def pod_of(objects):
    return objects["Deployment"]["spec"]["template"]
