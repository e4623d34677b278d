"""Text in capitals of 5x7 dots, which needs no font library."""

import unicodedata

import numpy as np

from tensorbg_core.regions import Mask

HEIGHT, ADVANCE = 7, 6  # dots

# Each character, and then a byte for each of its columns, whose lowest bit is the top dot.
_TABLE = """
03e5149453e 100427f4000 24261514946 32141454b31 41814127f10 52745454539 63c4a494930 70171090503 83649494936 9064949291e
A7e0909097e B7f49494936 C3e41414122 D7f4141221c E7f49494941 F7f09090901 G3e4149497a H7f0808087f I00417f4100 J2040413f01
K7f08142241 L7f40404040 M7f020c027f N7f0408107f O3e4141413e P7f09090906 Q3e4151215e R7f09192946 S4649494931 T01017f0101
U3f4040403f V1f2040201f W3f4038403f X6314081463 Y0708700807 Z6151494543 .0060600000 ,0050300000 :0036360000 -0808080808
_4040404040 %2313086462 ?0201510906
"""
_COLUMNS = {entry[0]: bytes.fromhex(entry[1:]) + b"\0" for entry in _TABLE.split()} | {" ": bytes(ADVANCE)}


def lettered(text: str, scale: int = 1) -> Mask:
    """With a border of one dot. Accents are dropped, and other scripts become question marks."""
    plain = (c for c in unicodedata.normalize("NFKD", text).upper() if not unicodedata.combining(c))
    columns = np.frombuffer(b"\0" + b"".join(_COLUMNS.get(c, _COLUMNS["?"]) for c in plain), np.uint8)
    dots = np.pad(np.unpackbits(columns[None], axis=0, bitorder="little"), ((1, 0), (0, 0)))
    return dots.repeat(scale, 0).repeat(scale, 1).astype(np.bool_)
