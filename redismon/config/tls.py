"""TLS settings as an SSLContext."""

import os
import ssl
from functools import lru_cache, partial
from pathlib import Path
from typing import NoReturn

from redismon.config.files import version_of
from redismon.config.last_good import or_last_good
from redismon.config.schema import Config, Receiver, ServerTls, Tls
from redismon.errors import UserError

_latest: dict[Tls, ssl.SSLContext] = {}


def ssl_context(tls: Tls) -> ssl.SSLContext:
    """Shared between equal settings until a file changes, so do not modify it."""
    files = (tls.ca_file, tls.cert_file, tls.key_file)
    versions = tuple(version_of(file) for file in files if file)
    context = _latest[tls] = or_last_good(tls, partial(_context, *files, tls.verify, versions))
    return context


def loaded_context(tls: Tls) -> ssl.SSLContext:
    """As `check_certificates` last read it. The event loop uses this, so no disk can delay it."""
    return _latest.get(tls) or ssl_context(tls)


def receiver_context(receiver: Receiver, *, reread: bool = False) -> ssl.SSLContext:
    try:
        return ssl_context(receiver.tls) if reread else loaded_context(receiver.tls)
    except UserError as error:
        raise UserError(f"{receiver.kind}: {str(error).removeprefix('tls.')}") from None


def server_context(tls: ServerTls) -> ssl.SSLContext:
    return or_last_good(tls, partial(_server_context, tls))


def _server_context(tls: ServerTls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        _identify(context, tls.cert_file, tls.key_file)
    except UserError as error:
        raise UserError(f"web.{error}") from None
    return context


def check_certificates(config: Config) -> None:
    """Raises UserError unless every certificate and key can be used."""
    for deployment in (*config.deployments, *(each.template for each in config.inventory)):
        try:
            if deployment.tls:
                ssl_context(deployment.tls)
        except UserError as error:
            raise UserError(f"deployment {deployment.name}: {error}") from None
    for receiver in config.receivers:
        if receiver.tls.ca_file:
            receiver_context(receiver, reread=True)
    if config.web.tls:
        server_context(config.web.tls)


@lru_cache(maxsize=1024)
def _context(
    ca_file: Path | None, cert_file: Path | None, key_file: Path | None, verify: bool, _: object
) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses many a hand-made CA.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if ca_file:
        _trust(context, "ca_file", ca_file)
    elif verify:
        context.load_default_certs()
    if cert_file:
        _identify(context, cert_file, key_file)
    return context


def _refuse_other_than_files(key: str, file: Path) -> None:
    """OpenSSL would wait for ever on a named pipe."""
    if os.path.exists(file) and not os.path.isfile(file):
        raise UserError(f"tls.{key}: {file} is not a file")


def _trust(context: ssl.SSLContext, key: str, file: Path) -> None:
    _refuse_other_than_files(key, file)
    try:
        context.load_verify_locations(file)
    except ssl.SSLError:
        raise UserError(f"tls.{key}: {file} contains no certificate in PEM form") from None
    except OSError as error:
        raise UserError(f"tls.{key}: {file} cannot be read: {error.strerror}") from None


def _identify(context: ssl.SSLContext, cert_file: Path, key_file: Path | None) -> None:
    # OpenSSL reports a bad certificate and a bad key alike, so try the certificate alone first.
    _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "cert_file", cert_file)
    if key_file:
        _refuse_other_than_files("key_file", key_file)
    holder = f"tls.key_file: {key_file}" if key_file else f"tls.cert_file: {cert_file}"

    def refuse_to_prompt() -> NoReturn:
        raise UserError(f"{holder} needs a passphrase; decrypt a copy with `openssl pkey`")

    try:
        context.load_cert_chain(cert_file, key_file, refuse_to_prompt)
    except ssl.SSLError as error:
        reason = error.reason or ""
        if "MISMATCH" in reason or reason == "NO_CERTIFICATE_ASSIGNED":
            raise UserError(f"{holder} is not the key of the certificate {cert_file}") from None
        if "TOO_SMALL" in reason or "TOO_WEAK" in reason:
            raise UserError(f"tls.cert_file: {cert_file} is too weak ({reason})") from None
        remedy = "" if key_file else "; set key_file"
        raise UserError(f"{holder} contains no private key in PEM form{remedy}") from None
    except OSError as error:
        raise UserError(f"{holder} cannot be read: {error.strerror}") from None
