"""The final test: the one fit that both decides on the terms and is reported."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rase_core.arrays import Array
from rase_plugins._terms.curves import Curves
from rase_plugins._terms.inference import Estimates, estimate
from rase_plugins._terms.least_squares import Fit, empty_fit, fit_of
from rase_plugins._terms.listing import Terms
from rase_plugins._terms.products import Term, evaluate, pack_list, unpack
from rase_plugins._terms.whitening import Runs


class Verdict(NamedTuple):
    """A model's estimates: of the intercept, the base terms and the selected terms."""

    selected: list[int]
    estimates: Estimates
    curved_columns: list[int]

    @property
    def pvalues(self) -> Array:
        """The p-values of the selected terms."""
        return self.estimates.pvalues[len(self.estimates.coef) - len(self.selected) :]


class FinalTest:
    """Tests candidates, known by their positions, allowing for runs, curves and uneven noise."""

    def __init__(
        self, factors: Array, runs: Runs, terms: Terms, level: float, curvature: bool, errors: str
    ) -> None:
        self.factors, self.candidates, self.level = factors, terms.candidates, level
        self._runs, self._errors = runs, errors
        values = evaluate(factors, pack_list([(), *terms.base]))
        self.whitening = runs.whitening(values)
        self.base_fit, added = empty_fit(self.whitening(runs.y)).extend(self.whitening(values))
        self.base = [terms.base[at - 1] for at in added[1:]]
        columns = terms.columns if curvature else []
        self.curves = Curves(factors, columns, self.whitening, self.base_fit)
        self._verdicts: dict[tuple[int, ...], Verdict] = {}

    def values(self, positions: Array | list[int]) -> Array:
        """Return the whitened values of candidates."""
        return self.whitening(evaluate(self.factors, self.candidates[positions]))

    def judge(self, selected: Sequence[int]) -> Verdict:
        """Fit the base terms and these candidates together."""
        if (key := tuple(selected)) not in self._verdicts:
            self._verdicts[key] = self._judge(list(selected))
        return self._verdicts[key]

    def confirm(self, selected: Sequence[int]) -> Verdict:
        """Remove the weakest candidate while it fails."""
        verdict = self.judge(selected)
        while verdict.selected and verdict.pvalues.max() >= self.level:
            verdict = self.judge(np.delete(verdict.selected, verdict.pvalues.argmax()).tolist())
        return verdict

    def beside_curves(self, selected: list[int]) -> Fit:
        """Return the fit of the base terms and of the curves that y needs beside candidates."""
        needed = self.curves.needed(self.base_fit.extend(self.values(selected))[0])
        values = self._curve_values(needed, self.base + unpack(self.candidates[selected]))
        return self.base_fit.extend(self.whitening(values))[0]

    def _judge(self, selected: list[int]) -> Verdict:
        chosen = unpack(self.candidates[selected])
        terms = [(), *self.base, *chosen]
        curves = self._curves_beside(chosen, self.values(selected))
        model = np.vstack(
            [evaluate(self.factors, pack_list(terms)), self._curve_values(curves, terms)]
        )
        found = estimate(
            model,
            self._runs.y,
            self._runs.whitening(model),
            self._errors,
            slice(len(terms) - len(chosen), len(terms)),
            self.factors[sorted({j for term in chosen for j in term})],
        )
        curved = sorted({j for curve in curves for j in self.curves.columns(curve)})
        return Verdict(selected, found.first(len(terms)), curved)

    def _curves_beside(self, chosen: list[Term], values: Array) -> list[int]:
        curves = self.curves.needed(self.base_fit.extend(values)[0])
        for at, term in enumerate(chosen):
            rest = [np.delete(values, at, axis=0), self.whitening(self.curves.values[curves])]
            curves += self.curves.rivals(term, values[at], self.base_fit.extend(np.vstack(rest))[0])
        return curves

    def _curve_values(self, curves: list[int], terms: list[Term]) -> Array:
        """Return curves less the model's powers of their columns, which so keep their meaning."""
        values = self.curves.values[curves]
        for row, curve in zip(values, curves, strict=True):
            columns = self.curves.columns(curve)
            powers = [term for term in terms if len(set(term)) == 1 and term[0] in columns]
            row[:] = fit_of(row, evaluate(self.factors, pack_list([(), *powers]))).residual
        return values
