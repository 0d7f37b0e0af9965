"""The keys that give a username and a password."""

import os
import re

from msgspec import Struct

from redismon.config import fields
from redismon.config.schema import Credentials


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


def _variable(name: str) -> str | None:
    value = os.environ.get(name, "").rstrip("\r\n")
    if re.search("[\ud800-\udfff]", value):
        raise ValueError(f"{name} is not valid UTF-8")
    return value or None
