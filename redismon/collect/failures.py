"""Names what went wrong with a connection."""

import asyncio
import errno
import logging
import os
import ssl

from redismon.collect.connection import Wire, pack_commands
from redismon.collect.resolver import LookupFailed
from redismon.collect.resp import BadReply, TlsReply
from redismon.config.schema import Credentials
from redismon.facts.observations import Failure, FailureKind
from redismon.facts.text import printable

log = logging.getLogger(__name__)

PROBE_SECONDS = 2.0
_OUR_LIMITS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_SPEAKS_PLAIN = Failure(FailureKind.TLS, "it does not use TLS; use redis:// and leave out `tls`")
_SPEAKS_TLS = Failure(FailureKind.TLS, "it uses TLS; use rediss:// or set `tls`")
_NO_PASSWORD_SET = ("without any password configured", "no password is set")


def failure_of(error: Exception) -> Failure:
    if isinstance(error, TlsReply):
        return _SPEAKS_TLS
    if isinstance(error, BadReply):
        return Failure(FailureKind.PROTOCOL, str(error))
    if isinstance(error, LookupFailed):
        return Failure(FailureKind.DNS, f"its name does not resolve: {error}")
    if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
        return Failure(FailureKind.TLS, _tls_detail(error))
    if isinstance(error, ConnectionRefusedError):
        return Failure(FailureKind.REFUSED, "connection refused")
    if isinstance(error, FileNotFoundError):
        return Failure(FailureKind.REFUSED, "its Unix socket does not exist")
    if isinstance(error, PermissionError):
        return Failure(FailureKind.AUTH, "permission to open its socket is denied")
    if isinstance(error, OSError) and not isinstance(error, ConnectionError | ssl.SSLError):
        reason = os.strerror(error.errno).lower() if error.errno else printable(str(error), 120)
        if error.errno in _OUR_LIMITS:
            return Failure(FailureKind.LOCAL, f"redismon cannot open a socket: {reason}")
        return Failure(FailureKind.UNREACHABLE, reason)
    began = isinstance(error, EOFError) and error.args != (0,)
    return Failure(FailureKind.CLOSED, f"it closed the connection{' mid-reply' if began else ''}")


def own_failure(address: str, error: Exception) -> Failure:
    """A bug in redismon must cost no more than this poll."""
    log.error("reading %s failed: %r", address, error)
    log.debug("where it failed", exc_info=error)
    return Failure(FailureKind.LOCAL, f"redismon failed with {type(error).__name__}")


def _tls_detail(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = printable(error.verify_message or "", 160).rstrip(".")
        if "mismatch" in reason:
            return f"its TLS certificate is for another name ({reason}); set tls.server_name"
        if "expired" in reason or "not yet valid" in reason:
            return f"its TLS {reason}"
        return f"its TLS certificate is not from a trusted CA ({reason}); set tls.ca_file"
    name = getattr(error, "reason", None) or ""
    if "CERTIFICATE_REQUIRED" in name:
        return "it requires a TLS client certificate; set tls.cert_file and tls.key_file"
    if "ALERT" in name and ("CERTIFICATE" in name or "UNKNOWN_CA" in name):
        return "it rejects our TLS client certificate; check tls.cert_file"
    if "WRONG_VERSION" in name or "RECORD_LAYER" in name:
        return _SPEAKS_PLAIN.detail
    return f"the TLS handshake failed ({name.lower().replace('_', ' ') or 'no reason given'})"


def as_wrong_port(failure: Failure) -> Failure:
    """For a discovered address. Servers that have both kinds of port announce only one."""
    if failure == _SPEAKS_PLAIN:
        detail = "it announces a port without TLS; name its TLS port as a target"
    elif failure == _SPEAKS_TLS:
        detail = "it announces its TLS port; set `tls`, or name its other port as a target"
    else:
        return failure
    return Failure(FailureKind.UNREACHABLE, detail)


def auth_failure(error: str, credentials: Credentials) -> Failure | None:
    """None where the server needs no password. Its words are not quoted: they can echo ours."""
    if any(phrase in error for phrase in _NO_PASSWORD_SET):
        return None
    if "wrong number of arguments" in error:
        return Failure(
            FailureKind.AUTH, "it has no ACL users (they need Redis 6); remove `username`"
        )
    if not error.startswith(("WRONGPASS", "ERR invalid password")):
        return Failure(FailureKind.AUTH, "it refuses the AUTH command")
    if credentials.username:
        user = printable(credentials.username, 64)
        return Failure(FailureKind.AUTH, f"it refuses the ACL user {user}, or its password")
    return Failure(FailureKind.AUTH, "it refuses the password")


async def probe_tls_mismatch(host: str, port: int, used_tls: bool) -> Failure | None:
    """Plain text on a TLS port, and TLS on a plain one, look like an outage. Try the other."""
    context = None
    if not used_tls:
        # Nothing secret is sent: this only asks whether the port speaks TLS at all.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    wire = Wire.tcp(host, port, (context, host) if context else None)
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            await wire.open()
            if used_tls:
                await wire.exchange(pack_commands(("PING",)), 1).result()
    except (OSError, EOFError, BadReply) as error:
        if used_tls or "ALERT" not in (getattr(error, "reason", None) or ""):
            return None
    finally:
        wire.close()
    return _SPEAKS_PLAIN if used_tls else _SPEAKS_TLS
