"""What an authenticator app shows, from an implementation other than the server's."""

import base64
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP


def code_for(key, later=0):
    """The server also takes the code of 30 seconds `later`, which saves waiting for one not yet used."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(int(time.time() + later)).decode()
