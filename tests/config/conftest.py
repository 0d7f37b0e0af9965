import pytest

from redismon.config.loading import load_config
from redismon.errors import UserError


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in (
        "REDISMON_USERNAME",
        "REDISMON_PASSWORD",
        "REDISCLI_AUTH",
        "CREDENTIALS_DIRECTORY",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def write(tmp_path):
    def write(content, name="redismon.yml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def deployment(write):
    """Loads one deployment. Its own keys start on line 3."""

    def deployment(*lines):
        text = "deployments:\n  - targets: a\n" + "".join(f"    {line}\n" for line in lines)
        return load_config(write(text)).deployments[0]

    return deployment


@pytest.fixture
def refusal(tmp_path):
    """The message with which a call is refused."""

    def refusal(function, *arguments, **keywords):
        with pytest.raises(UserError) as caught:
            function(*arguments, **keywords)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal
