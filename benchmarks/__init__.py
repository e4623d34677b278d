"""Speed, memory and accuracy, measured beside peers in the same run."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # their servers and generated stores serve here too
