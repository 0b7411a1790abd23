"""The end of `experiment=leaderboard`: a page that puts the sweep's contenders among the published ones."""

from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from graphward.support.files import atomic_write


class WritePage(Callback):
    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        # Every job builds this callback, and only the last step needs Matplotlib.
        from graphward.report.leaderboard.entry import read_entries, with_runs, write_entries
        from graphward.report.leaderboard.page import page_text, write_plots
        from graphward.report.leaderboard.protocol import VERSION
        from graphward.report.runs import find_runs

        folder = Path(config.hydra.sweep.dir)
        entries, strays = with_runs(read_entries(), find_runs([folder]).runs)
        write_entries(entries, folder / "entries")
        write_plots(entries, folder / "plots")
        with atomic_write(page := folder / "leaderboard.md") as file:
            file.write(f"# Leaderboard, protocol {VERSION}\n\n{page_text(entries, 'plots')}".encode())
        if strays:
            print(f"{strays:,} run(s) change a setting of the protocol, and are left off the leaderboard.")
        print(f"Leaderboard: {page}")
