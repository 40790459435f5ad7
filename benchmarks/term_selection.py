"""Measure how often term selection is right, and its time and memory.

python benchmarks/term_selection.py rates
python benchmarks/term_selection.py scenarios
python benchmarks/term_selection.py cost
"""

import argparse
import time
import tracemalloc
import warnings
from math import comb

import numpy as np
from term_scenarios import SCENARIOS

from rase_plugins import RandomProjectionTermSelector


def simulate(n_rows, n_columns, n_terms, seed):
    """Draw uniform columns, and y from random pairs with coefficient 2 and noise of sd 0.5."""
    rng = np.random.default_rng([seed, n_terms])
    X = rng.uniform(-1, 1, (n_rows, n_columns))
    pairs = np.transpose(np.triu_indices(n_columns, 1))
    terms = pairs[rng.choice(len(pairs), n_terms, replace=False)]
    y = 2 * X[:, terms].prod(axis=2).sum(axis=1) + rng.normal(0, 0.5, n_rows)
    return X, y, set(map(tuple, terms.tolist()))


def measure_rates(seeds):
    makers = {
        "default": RandomProjectionTermSelector,
        "published": RandomProjectionTermSelector.as_published,
    }
    warnings.filterwarnings("ignore", "The published procedure misses")
    print("| procedure | candidates | finds all three | exactly those | none when there are none |")
    print("|---|---|---|---|---|")
    for name, make in makers.items():
        for n_columns in (10, 20, 40):
            hits = []
            for seed in seeds:
                selector = make(tracking=False, verbose=False, random_state=seed)
                X, y, truth = simulate(200, n_columns, 3, seed)
                found = set(selector.fit(X, y).selected_terms_)
                X, y, _ = simulate(200, n_columns, 0, seed)
                hits.append(
                    (found >= truth, found == truth, not selector.fit(X, y).selected_terms_)
                )
            rates = " | ".join(f"{rate:.1%}" for rate in np.mean(hits, axis=0))
            print(f"| {name} | {comb(n_columns, 2)} | {rates} |", flush=True)


def measure_scenarios(seeds):
    """Compare the defaults with plain t-tests. Power takes the first quarter of the seeds."""
    plain = {"replicates": "independent", "curvature": False, "errors": "classical"}
    warnings.filterwarnings("ignore", "These rows cannot tell|No term was tested")

    def select(seed, X, y, groups=None, **params):
        selector = RandomProjectionTermSelector(
            tracking=False, verbose=False, random_state=seed, **params
        )
        return selector.fit(X, y, groups).selected_terms_

    print("| scenario | false | false, plain | power | power, plain |")
    print("|---|---|---|---|---|")
    for name, (draw, effect) in SCENARIOS.items():
        false, found = [], []
        for at, seed in enumerate(seeds):
            X, y, *groups = draw(np.random.default_rng(seed))
            false.append([bool(select(seed, X, y, *groups)), bool(select(seed, X, y, **plain))])
            if at < len(seeds) / 4:
                y = y + effect * X[:, 0] * X[:, 1]
                both = select(seed, X, y, *groups), select(seed, X, y, **plain)
                found.append([(0, 1) in terms for terms in both])
        rates = [f"{rate:.1%}" for rate in np.mean(false, axis=0)]
        rates += [f"{rate:.0%}" for rate in np.mean(found, axis=0)]
        print(f"| {name} | {' | '.join(rates)} |", flush=True)


def measure_cost(seed):
    # The first fit of a process pays for imports.
    RandomProjectionTermSelector(tracking=False).fit(*simulate(200, 10, 3, seed)[:2])
    print("| rows | columns | candidates | CPU seconds | peak MB | finds all three |")
    print("|---|---|---|---|---|---|")
    for n_rows, n_columns in [(200, 10), (200, 40), (100_000, 20), (1000, 200), (2000, 500)]:
        X, y, truth = simulate(n_rows, n_columns, 3, seed)
        selector = RandomProjectionTermSelector(tracking=False, verbose=False, random_state=seed)
        tracemalloc.start()
        selector.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        start = time.process_time()
        found = set(selector.fit(X, y).selected_terms_) >= truth
        seconds = time.process_time() - start
        size = f"{n_rows:,} | {n_columns} | {selector.n_candidates_:,}"
        print(f"| {size} | {seconds:.2g} | {peak:.0f} | {'yes' if found else 'no'} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["rates", "scenarios", "cost"])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=100_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    if options.measure == "rates":
        measure_rates(seeds)
    elif options.measure == "scenarios":
        measure_scenarios(seeds)
    else:
        measure_cost(options.first_seed)
