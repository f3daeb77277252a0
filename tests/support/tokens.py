"""Checks a signed JWT with `cryptography` alone, so that the library that signed it is not its own judge."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from cryptography.hazmat.primitives.hashes import SHA384


def verified(token, public_key):
    """The header and the claims of an RS384 or ES384 token. Raises InvalidSignature."""
    header, claims, signature = (base64.urlsafe_b64decode(f"{part}==") for part in token.split("."))
    signed = token.rpartition(".")[0].encode()
    if json.loads(header)["alg"] == "RS384":
        public_key.verify(signature, signed, padding.PKCS1v15(), SHA384())
    else:
        pair = utils.encode_dss_signature(int.from_bytes(signature[:48]), int.from_bytes(signature[48:]))
        public_key.verify(pair, signed, ec.ECDSA(SHA384()))
    return json.loads(header), json.loads(claims)
