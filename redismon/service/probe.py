"""The container's health check: `python -m redismon.service.probe`.

Flags and the configuration both decide where the daemon listens, so it leaves its address in a
file that the image names. Only the standard library is imported, which keeps the check cheap.
"""

import http.client
import logging
import os
import ssl
import sys
from pathlib import Path

URL_FILE = "REDISMON_URL_FILE"
TIMEOUT = 4.0

log = logging.getLogger(__name__)


def publish(url: str) -> None:
    if path := os.environ.get(URL_FILE):
        local = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        try:
            Path(path).write_text(local)
        except OSError as error:
            log.warning("the health check will fail: cannot write %s: %s", path, error.strerror)


def fault() -> str | None:
    try:
        scheme, _, address = Path(os.environ.get(URL_FILE, "")).read_text().partition("://")
    except OSError:
        return "`redismon run` is not listening yet"
    try:
        connection = http.client.HTTPConnection(address, timeout=TIMEOUT)
        if scheme == "https":
            # The certificate bears the name that others use, and no secret is sent.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection = http.client.HTTPSConnection(address, timeout=TIMEOUT, context=context)
        connection.request("GET", "/healthz")
        with connection.getresponse() as response:
            if response.status != 200:
                return f"{response.status} {response.read(200).decode(errors='replace').strip()}"
    except (OSError, http.client.HTTPException) as error:
        return f"{address} does not answer: {error}"
    return None


if __name__ == "__main__":
    sys.exit(fault())
