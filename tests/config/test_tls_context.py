import ssl

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from redismon.config.schema import Tls
from redismon.config.tls import ssl_context


@pytest.fixture
def files(write):
    authority = trustme.CA()
    client = authority.issue_cert("client")
    key = client.private_key_pem.bytes()
    locked = serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"phrase"),
    )
    contents = {
        "ca": authority.cert_pem.bytes(),
        "cert": client.cert_chain_pems[0].bytes(),
        "key": key,
        "both": client.private_key_and_cert_chain_pem.bytes(),
        "other": authority.issue_cert("other").private_key_pem.bytes(),
        "locked": locked,
        "junk": b"junk",
    }
    return {name: write(content, name) for name, content in contents.items()}


def test_trusts_only_the_given_ca(files):
    context = ssl_context(Tls(files["ca"], files["both"]))
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert len(context.get_ca_certs()) == 1
    assert ssl_context(Tls(verify=False)).verify_mode == ssl.CERT_NONE


def test_shared_until_a_file_changes(files):
    tls = Tls(files["ca"], files["cert"], files["key"])
    first = ssl_context(tls)
    assert ssl_context(tls) is first
    files["ca"].write_bytes(files["ca"].read_bytes() + trustme.CA().cert_pem.bytes())
    assert len(ssl_context(tls).get_ca_certs()) == 2


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("junk cert key", "tls.ca_file: junk contains no certificate"),
        ("ca key key", "tls.cert_file: key contains no certificate"),
        ("ca cert junk", "tls.key_file: junk contains no private key"),
        ("ca cert other", "tls.key_file: other is not the key of the certificate cert"),
        ("ca cert locked", "tls.key_file: locked needs a passphrase"),
        ("ca cert", "tls.cert_file: cert contains no private key in PEM form; set key_file"),
    ],
)
def test_names_the_file_at_fault(files, refusal, names, message):
    assert refusal(ssl_context, Tls(*(files[name] for name in names.split()))).startswith(message)
