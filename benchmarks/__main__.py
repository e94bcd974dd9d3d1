import argparse
import importlib
import tempfile
from pathlib import Path

SUITES = ("speed", "pages", "quality", "work", "trajectories", "jobs", "hosts", "redaction")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="The folder of evaluation data.")
parser.add_argument(
    "suites",
    nargs="*",
    metavar="SUITE",
    help=f"Any of {', '.join(SUITES)}. Default: these. Also fit, fit_work, replay, wakes, timeline,"
    " peers, fleet, scale and lite.",
)
parser.add_argument("--keep", type=Path, help="Work in this folder and keep it, so that the next run embeds nothing.")
parser.add_argument("--only", nargs="*", default=[], help="Only these data sets, or these numbers of steps.")
parser.add_argument(
    "--questions",
    type=Path,
    help="A folder of further questions, for work, fit_work or trajectories; for redaction, a JSONL file.",
)
parser.add_argument("--seed", type=int, default=0, help="Draws the conversation starts for wakes.")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    options.work = options.keep or Path(scratch)
    options.work.mkdir(exist_ok=True)
    for suite in options.suites or SUITES:
        importlib.import_module(f"benchmarks.{suite}").run(options)
