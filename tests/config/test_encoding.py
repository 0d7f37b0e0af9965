import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from redismon.config.files import decode_text, read_password

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff"), max_size=12)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(TEXT)
# Statistical detectors take these for Chinese, or for a binary file.
@example("~$A:3c")
@example("$\\")
@example("%PDF-1")
def test_utf_8_and_text_with_a_byte_order_mark_are_never_misread(text):
    assert decode_text(text.encode()) == text
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        assert decode_text(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["p", "pw", "a9~~E", "ä€密码"])
def test_utf_16_needs_no_mark(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "content", ["zrFgQööil".encode("cp1252"), "ждли1".encode("utf-16-le"), "ПК".encode("cp1251")]
)
def test_a_password_in_a_doubtful_encoding_is_refused(write, content):
    with pytest.raises(ValueError, match="save it as UTF-8"):
        read_password(write(content, "pw"))


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_the_line_of_a_bad_byte_is_named(mark):
    with pytest.raises(ValueError, match="not valid UTF-8 at line 3"):
        decode_text(mark + b"a\n\n\xe9")
