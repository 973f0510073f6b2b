"""Removes passwords and tokens from addresses before they are shown or stored."""

import re

from msgspec.structs import replace

from hpcstack.spec.source import Address

# In an ssh URL, a user name without a password is kept. In any other URL it may be a token.
_USER = (
    r"(?<=://)(?<!ssh://)[^/\s]*@|(?<=ssh://)[^/\s:]*:[^/\s]*@"
    # A password with an unescaped slash: the text after the colon is not a port number.
    r"|(?<=://)[^/\s:\[]+:(?!\d*/)[^\s@]*@"
)
_SECRET_PARAMETER = (
    r"(?i)([?&][\w.-]*(?:token|key|secret|passw(?:or)?d|signature|credential|auth|sig)=)[^&#\s'\"]*"
)


def redact_urls(url: str) -> str:
    """Removes logins and the values of secret parameters from every URL in the text."""
    return re.sub(_SECRET_PARAMETER, r"\1", re.sub(_USER, "", url))


def redact_address(address: Address) -> Address:
    location, index = redact_urls(address.location), redact_urls(address.index)
    return replace(address, location=location, index=index)
