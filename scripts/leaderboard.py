"""Write docs/results/leaderboard.md from the entries: `python scripts/leaderboard.py [FOLDER ...]`.

The records in each FOLDER, such as outputs/leaderboard, are first added to the entries.
"""

import argparse
import re
from pathlib import Path

from graphward.cli.app import tidy_exit
from graphward.report.leaderboard.entry import read_entries, with_runs, write_entries
from graphward.report.leaderboard.page import page_text, write_plots
from graphward.report.runs import find_runs

ROOT = Path(__file__).parents[1]
ENTRIES, PAGE = ROOT / "src/graphward/report/leaderboard/entries", ROOT / "docs/results/leaderboard.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    with tidy_exit():
        entries, strays = with_runs(read_entries(ENTRIES), find_runs(parser.parse_args().folders).runs)
        write_entries(entries, ENTRIES)
        write_plots(entries, PAGE.with_suffix(""))
        before, _, after = re.split(r"(?s)(?<=<!-- leaderboard -->\n)(.*)(?=<!-- end -->)", PAGE.read_text("utf-8"))
        PAGE.write_text(before + page_text(entries, PAGE.stem) + after, "utf-8")
        print(f"{PAGE}: {len(entries)} entries. {strays} run(s) were not under the protocol.")


if __name__ == "__main__":
    main()
