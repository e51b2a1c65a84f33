"""The entry point of the `headstart` command."""

import atexit
import gc
import sys


def _skip_final_collection() -> None:
    # torch.optim imports Triton, whose bindings print a leak report for the objects that are not collected.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Imports create many objects and no garbage. Collection took 25% of the startup and exit time.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collection)
    from headstart.cli.main import main as run_cli

    run_cli()


if __name__ == "__main__":
    main()
