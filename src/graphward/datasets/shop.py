"""A generated online shop, as tables that a business might export. The manual's walk-through uses it."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphward.support.errors import GraphwardError, check_count
from graphward.support.folders import PathLike

_BIOS = ("", "vintage clothes", "books and records", "handmade gifts", "best prices, act now")


def write_shop(folder: PathLike, accounts: int = 2000, seed: int = 0) -> None:
    """Write the tables of a made-up online shop, `accounts.csv` and `transactions.csv`, to practise on.

    One account in twenty is a fraud. Those are younger, refund more, and trade with each other more than by chance.

    Args:
        folder: Where to write. It must not exist yet.
        accounts: The number of accounts. A larger shop begins with the accounts of a smaller one.
        seed: The seed of the random draws.

    Example:
        >>> from graphward.datasets.shop import write_shop
        >>> write_shop("shop", accounts=50)
        >>> columns = {"source_column": "buyer", "target_column": "seller", "id_column": "account"}
        >>> graphward.load("shop", label_column="is_fraud", **columns).num_nodes
        50
    """
    check_count("accounts", accounts, 2)
    if (folder := Path(folder).expanduser()).exists():
        raise GraphwardError(f"{folder} exists already. Name a new folder, or delete that one.")
    rows, payments, frauds = [], list[tuple[object, ...]](), list[int]()
    for node in range(accounts):
        rng = np.random.default_rng([seed, node])
        is_fraud = rng.random() < 0.05
        joined = pd.Timestamp("2026-01-01") - pd.Timedelta(days=int(rng.exponential(150 if is_fraud else 500)))
        rows.append(
            {
                "account": f"acct_{node:05}",
                "revenue": round(rng.lognormal(6, 1.5), 2),
                "refund_rate": round(rng.beta(4 if is_fraud else 1.5, 20), 3) if rng.random() < 0.9 else None,
                "verified": rng.random() < (0.3 if is_fraud else 0.7),
                "country": rng.choice(["BR", "DE", "IN", "US"]),
                "bio": _BIOS[-1] if is_fraud and rng.random() < 0.2 else rng.choice(_BIOS),
                "joined": joined.date(),
                "is_fraud": str(int(is_fraud)) if rng.random() < 0.7 else None,
            }
        )
        for _ in range(3 if node else 0):
            partner = rng.choice(frauds) if is_fraud and frauds and rng.random() < 0.4 else rng.integers(node)
            for _ in range(rng.geometric(0.7)):
                buyer, seller = (f"acct_{end:05}" for end in rng.permutation([node, int(partner)]))
                time = pd.Timestamp("2026-01-01") + pd.Timedelta(minutes=len(payments))
                payments.append((buyer, seller, round(rng.lognormal(3.5, 1), 2), time))
        frauds += [node] * is_fraud
    folder.mkdir(parents=True)
    pd.DataFrame(rows).to_csv(folder / "accounts.csv", index=False)
    pd.DataFrame(payments, columns=["buyer", "seller", "amount", "time"]).to_csv(
        folder / "transactions.csv", index=False
    )
