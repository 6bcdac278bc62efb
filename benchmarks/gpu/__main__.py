"""`save FOLDER` needs the compiler and no GPU. `time FOLDER` needs a GPU and no compiler."""

import argparse
from pathlib import Path

parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
parser.add_argument("half", choices=["save", "time"])
parser.add_argument("folder", type=Path)
parser.add_argument("--target", default="cuda:sm_90")
options = parser.parse_args()

if options.half == "save":
    from benchmarks.gpu.saving import ROWS, save

    save(ROWS, options.folder, options.target)
else:
    from benchmarks.gpu.timing import time_all

    time_all(options.folder)
