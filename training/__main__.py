"""python -m training {train,cross-validate} DATA"""

import argparse
from pathlib import Path

from tensorbg_core.methods.lookahead.settings import WEIGHTS_FILE
from training import stages, validation


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the default method's scorer.")
    parser.add_argument("command", choices=["train", "cross-validate"])
    parser.add_argument("data", type=Path, help="a folder with labelled/ and empty/; see docs/lookahead.md")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("tensorbg-training"),
        help="where examples and networks are kept, and used again; delete it after changing the code",
    )
    parser.add_argument("--effort", type=float, default=1, help="multiplies the numbers of clips and of steps")
    parser.add_argument("--output", type=Path, default=WEIGHTS_FILE, help="the file that `train` writes")
    parser.add_argument("--enlarged", action="store_true", help="cross-validate on 1080p H.264 copies as well")
    arguments = parser.parse_args()
    if not any(arguments.data.glob("labelled/*/")):
        parser.error(f"{arguments.data} has no sequences in a folder called labelled")
    if arguments.effort <= 0:
        parser.error(f"--effort is {arguments.effort}; it must be more than 0")
    training = stages.Training(arguments.data, arguments.work, arguments.effort)
    try:
        training.check_work_folder()
    except ValueError as error:
        parser.error(str(error))
    if arguments.command == "train":
        arguments.output.write_bytes(training.weights([None])[0].read_bytes())
        print(f"Wrote {arguments.output}")
    else:
        validation.report(training, arguments.enlarged)


if __name__ == "__main__":
    main()
