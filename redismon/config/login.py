"""The keys that give a username and a password."""

import os
import re
from typing import Annotated

from msgspec import Meta, Struct

from redismon.config import fields
from redismon.config.decoding import items_of, text_of
from redismon.config.document import YamlNode
from redismon.config.schema import Credentials, PasswordCommand


class Login(Struct, frozen=True, kw_only=True):
    username: fields.Username | None = None
    password: fields.Password | None = None
    password_file: fields.PasswordFile | None = None
    password_credential: fields.PasswordCredential | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.password, self.password_file, self.password_credential))) > 1:
            raise ValueError("give only one of password, password_file and password_credential")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    def credentials(self, *, from_environment: bool) -> Credentials | None:
        username = self.username
        password = self.password or self.password_file or self.password_credential
        if from_environment and not password:
            username = username or _variable("REDISMON_USERNAME")
            password = _variable("REDISMON_PASSWORD") or _variable("REDISCLI_AUTH")
        if self.username and not password:
            raise ValueError("username needs a password, password_file or password_credential")
        if username and not password:
            raise ValueError("REDISMON_USERNAME is set, but REDISMON_PASSWORD is not")
        return Credentials(username, password) if password else None


def _command(node: YamlNode) -> PasswordCommand:
    words = [text_of(item, secret=True) for item in items_of(node)]
    directory = node.file.absolute().parent
    program = os.path.expanduser(words[0]) if words else ""
    is_a_command_line = " " in program and not os.path.isfile(directory / program)
    if not program or is_a_command_line:
        raise ValueError(
            "expected a program and its arguments as a list, such as [redis-token, --user, "
            "redismon]; no shell runs it"
        )
    return PasswordCommand((program, *words[1:]), directory)


class ServerLogin(Login, frozen=True, kw_only=True):
    """For Redis servers and Sentinels, whose refusal says when to run the command again."""

    password_command: Annotated[PasswordCommand, Meta(extra={"decode": _command})] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        has_a_password = self.password or self.password_file or self.password_credential
        if self.password_command and has_a_password:
            raise ValueError("give either password_command or another of the password keys")

    def credentials(self, *, from_environment: bool) -> Credentials | None:
        if self.password_command:
            return Credentials(self.username, "", self.password_command)
        return super().credentials(from_environment=from_environment)


def _variable(name: str) -> str | None:
    value = os.environ.get(name, "").rstrip("\r\n")
    if re.search("[\ud800-\udfff]", value):
        raise ValueError(f"{name} is not valid UTF-8")
    return value or None
