"""How benchmarks compare and print."""

import math
import statistics

ROUNDS = 11
CONFIDENCE = 0.95


def show(source, what, figure, target, met):
    """`met` is None where the figure's interval holds the target."""
    outcome = {True: "met", False: "MISSED", None: "UNDECIDED"}[met]
    print(f"[{source}] {what}: {figure}; target {target}: {outcome}", flush=True)


class Spread(float):
    """A median that prints with its confidence interval. That goes by ranks, for any distribution."""

    def __new__(cls, values):
        ordered = sorted(values)
        count = len(ordered)

        def chance_outside(dropped):
            return 2 * sum(math.comb(count, k) for k in range(dropped + 1)) / 2**count

        # Under six values even their whole range is less sure than that.
        sure = [n for n in range(count // 2) if chance_outside(n) <= 1 - CONFIDENCE]
        dropped = max(sure, default=0)
        self = super().__new__(cls, statistics.median(ordered))
        self.low, self.high, self.count = ordered[dropped], ordered[-1 - dropped], count
        return self

    def __format__(self, spec):
        return f"{float(self):{spec}} [{self.low:{spec}} to {self.high:{spec}}, n={self.count}]"

    def at_least(self, target):
        return True if self.low >= target else False if self.high < target else None

    def at_most(self, target):
        return True if self.high <= target else False if self.low > target else None


def interleave(ours, theirs, rounds=ROUNDS):
    """Returns the spreads of ours, of theirs and of their ratio. They take turns at going first."""
    pairs = [(ours(), theirs()) if n % 2 else (theirs(), ours())[::-1] for n in range(rounds)]
    return [Spread(column) for column in (*zip(*pairs), [mine / other for mine, other in pairs])]
