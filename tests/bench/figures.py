"""How benchmarks compare and print."""

import statistics

ROUNDS = 5


def show(source, what, figure, target, met):
    print(f"[{source}] {what}: {figure}; target {target}: {'met' if met else 'MISSED'}", flush=True)


def interleave(ours, theirs):
    """Returns the medians of ours, of theirs and of their ratio, over rounds taken in turn."""
    pairs = [(ours(), theirs()) for _ in range(ROUNDS)]
    columns = (*zip(*pairs), [mine / other for mine, other in pairs])
    return [statistics.median(column) for column in columns]
