"""The estimator that chooses interaction terms by random projections."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from rase_builtins.targets import Numbers
from rase_core.arrays import Array
from rase_plugins._estimators.observed import ObservedEstimator, digest_of
from rase_plugins._inputs.labels import check_groups, check_same_order, check_target
from rase_plugins._recipes.description import describe
from rase_plugins._recipes.spec import spec_of
from rase_plugins._terms.aliases import find_aliases
from rase_plugins._terms.confirmation import FinalTest
from rase_plugins._terms.least_squares import MIN_DF
from rase_plugins._terms.listing import check_rows, check_spread, list_terms
from rase_plugins._terms.products import as_factors, name_term, unpack
from rase_plugins._terms.projections import ProjectionTest
from rase_plugins._terms.regression import ProductRegressionMixin
from rase_plugins._terms.replicates import find_runs
from rase_plugins._terms.scaling import Scaled, in_units, standardize
from rase_plugins._terms.search import Pass, Search
from rase_plugins._terms.settings import PUBLISHED, check_settings, resolve_settings
from rase_plugins._terms.tables import describe_pass, join_traces


class RandomProjectionTermSelector(ProductRegressionMixin, ObservedEstimator):
    """Choose the products of columns that a linear regression needs.

    ``y = a'v(x) + beta s'w(x)``, where v holds the terms already in the model, w the K
    candidates, and s is a random normal vector. If beta is significant for enough draws of s,
    w is halved and the halves are tested, until single terms remain.

    Parameters
    ----------
    degree : int, default=2
        The candidates are the products of up to this many columns, less the base terms.
    interaction_only : bool, default=True
        Whether to leave out powers, such as ``x0^2``.
    terms : list of tuple, default=None
        Your own candidates (w), each a tuple of column indices or names, in place of those from
        ``degree``. ``(0, 0, 1)`` is ``x0^2 x1``.
    base_terms : "linear" or list of tuple, default="linear"
        The terms that are always in the model (v), beside the intercept.
    center : bool, default=True
        Whether to subtract each column's mean before multiplying, so that the result does not
        depend on where a column has its zero.
    procedure : {"blocks", "published"}, default="blocks"
        "blocks" bisects a few candidates at a time, moves the best into the model and repeats.
        "published" bisects all candidates once, and finds nothing when K is well above n.
    block_size : int or "auto", default="auto"
        The candidates in a block, up to 200. "auto" is ``n_runs_ / 10``, from 2 to 20.
    n_projections : int, default=200
        The draws of s in each test (rep).
    alpha : float, default=0.1
        The level of the t-test of each projection.
    min_rejection_rate : float, default=0.2
        The share of the projections that must be significant for a list to stay (theta).
    final_alpha : float, default=0.05
        The level of the final test of each term. "blocks" divides it by K, so that it bounds
        the chance of selecting anything when nothing is needed.
    replicates : {"auto", "shared", "independent"}, default="auto"
        Whether equal rows of X share an error. If so they are averaged, and count as one run.
        "auto" takes them as independent only in a small design that shows no lack of fit.
    curvature : bool, default=True
        Whether the final test allows for smooth functions of single columns, so that a product
        of correlated columns cannot stand in for one. They are not part of the fitted model.
    errors : {"auto", "classical", "robust"}, default="auto"
        The standard errors of the final test. "classical" assumes normal noise of constant
        variance. "robust" bounds each run's influence and uses a sandwich estimate. "auto" is
        "robust" unless the residuals pass for classical.
    max_candidates : int, default=1_000_000
        ``fit`` refuses more candidates than this.
    tracking : bool or MLflowTracker, default=True
        Whether and where to log the fit.
    plugins : list, default=None
        Plugins for this estimator alone.
    verbose : bool or "auto", default="auto"
        Whether to show progress.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the projections and the blocks.

    Attributes
    ----------
    selected_terms_ : list of tuple of int
        The chosen candidates, as column indices.
    base_terms_ : list of tuple of int
        The base terms, less those that are constant or follow from earlier ones.
    aliases_ : dict of tuple to list of tuple
        For a selected term, the candidates that the training rows cannot tell from it.
    center_ : ndarray of shape (n_features,)
        What is subtracted from each column before multiplying.
    coef_, standard_errors_, pvalues_ : ndarray
        One for each of ``base_terms_ + selected_terms_``, in the units of X and y. They are those
        of the final test, and do not allow for the selection.
    intercept_ : float
        The prediction at ``center_``.
    errors_ : {"classical", "robust"}
        The kind of the standard errors.
    curved_columns_ : list of int
        The columns whose curvature the final test allowed for.
    n_runs_ : int
        The number of rows, once replicates that share an error are averaged.
    n_candidates_ : int
        K.
    final_level_ : float
        The level of the final test, after any division by K.
    trace_ : dict of str to list
        The tests, as columns: pass, block, left, right, left_rate, right_rate and outcome.
        Of several blocks, those that fail their first test are left out.
    history_ : list of RoundResult
        One for each pass, with the tables "terms" and "trace".
    record_ : RunRecord
        The resolved parameters and the seed.
    run_id_ : str or None
        The MLflow run.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column names, if X had any.

    References
    ----------
    E. Skubalska-Rafajłowicz and E. Rafajłowicz, appendix to "Random projections in model
    selection and related experiment design problems", 2012.

    Examples
    --------
    >>> import numpy as np
    >>> from rase_plugins import RandomProjectionTermSelector
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (200, 10))
    >>> y = 2 * X[:, 1] * X[:, 4] + rng.normal(0, 0.5, 200)
    >>> RandomProjectionTermSelector(tracking=False, random_state=0).fit(X, y).selected_terms_
    [(1, 4)]
    """

    def __init__(
        self,
        degree: int = 2,
        *,
        interaction_only: bool = True,
        terms: Sequence[Sequence[int | str]] | None = None,
        base_terms: str | Sequence[Sequence[int | str]] = "linear",
        center: bool = True,
        procedure: str = "blocks",
        block_size: int | str = "auto",
        n_projections: int = 200,
        alpha: float = 0.1,
        min_rejection_rate: float = 0.2,
        final_alpha: float = 0.05,
        replicates: str = "auto",
        curvature: bool = True,
        errors: str = "auto",
        max_candidates: int = 1_000_000,
        tracking: Any = True,
        plugins: Any = None,
        verbose: bool | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.terms = terms
        self.base_terms = base_terms
        self.center = center
        self.procedure = procedure
        self.block_size = block_size
        self.n_projections = n_projections
        self.alpha = alpha
        self.min_rejection_rate = min_rejection_rate
        self.final_alpha = final_alpha
        self.replicates = replicates
        self.curvature = curvature
        self.errors = errors
        self.max_candidates = max_candidates
        self.tracking = tracking
        self.plugins = plugins
        self.verbose = verbose
        self.random_state = random_state

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """Return a selector with the paper's procedure and settings, and any overrides."""
        return cls(**(PUBLISHED | overrides))

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Choose the terms and fit their coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, with no missing values.
        y : array-like of shape (n_samples,)
            The response.
        groups : array-like of shape (n_samples,), default=None
            A label for each row. Rows with one label share an error, as the measurements of one
            run, block or subject do. Rows with different labels are independent, even if equal.

        Returns
        -------
        self
        """
        with self._reporting() as reporter:
            params = self.get_params(deep=False)
            check_settings(params)
            check_same_order(X, y=y, groups=groups)
            rows = self._read_rows(X, reset=True)
            response = Numbers().encode(check_target(y, len(rows)), "y")
            groups = check_groups(groups, len(rows))
            columns, target = standardize(rows, self.center), standardize(response[:, None])
            final = self._prepare(columns, target.values[:, 0], groups)

            settings = resolve_settings(params, self.n_runs_, self.n_candidates_)
            seed = self._draw_seed()
            logged = {name: describe(value) for name, value in settings.items()}
            logged |= {"n_candidates": self.n_candidates_, "n_runs": self.n_runs_}
            spec = {name: spec_of(value) for name, value in settings.items()}
            spec["random_state"] = seed
            reporter.start(logged, seed, {}, rows.shape, digest_of(rows, response, groups), spec)

            rng = np.random.default_rng(seed)
            test = ProjectionTest(
                final.base_fit, self.n_projections, self.alpha, self.min_rejection_rate, rng
            )
            search = Search(final, test, reporter.progress)
            self.history_ = []
            for outcome in search.passes(settings.get("block_size")):
                self._adopt(outcome, final, columns, target)
                reporter.round_end(self.history_[-1])
            self.trace_ = join_traces(self.history_)
            self.aliases_ = find_aliases(final, outcome.verdict.selected)
            self._warn_of_blind_spots(final.base_fit.df)
        return self

    def summary(self) -> pd.DataFrame:
        """Return each term's role, coefficient, standard error, df and p-value, by name."""
        check_is_fitted(self)
        return pd.DataFrame(self.history_[-1].tables["terms"]).set_index("term")

    def _prepare(self, columns: Scaled, y: Array, groups: Array | None) -> FinalTest:
        """List the terms and find the runs, or refuse what cannot be fitted."""
        scaled = columns.values
        terms = list_terms(
            scaled,
            getattr(self, "feature_names_in_", None),
            base_terms=self.base_terms,
            terms=self.terms,
            degree=self.degree,
            interaction_only=self.interaction_only,
            max_candidates=self.max_candidates,
        )
        check_rows(len(y), terms)
        if not self.center:
            check_spread(scaled, terms, self._input_names())
        self.center_, self.n_candidates_ = columns.offset, len(terms.candidates)
        divided = self.final_alpha / max(self.n_candidates_, 1)
        self.final_level_ = divided if self.procedure == "blocks" else self.final_alpha
        runs = find_runs(scaled, y, groups, terms, self.replicates, divided)
        factors = as_factors(scaled[runs.rows])
        final = FinalTest(factors, runs, terms, self.final_level_, self.curvature, self.errors)
        self.n_runs_, self.base_terms_ = len(runs.y), final.base
        return final

    def _adopt(self, outcome: Pass, final: FinalTest, columns: Scaled, target: Scaled) -> None:
        """Make a pass's model the fitted one, and add the pass to the history."""
        verdict, number = outcome.verdict, len(self.history_)
        self.selected_terms_ = unpack(final.candidates[verdict.selected])
        self.curved_columns_ = verdict.curved_columns
        estimates = in_units(verdict.estimates, self._model_terms(), columns, target)
        self.intercept_, self.coef_ = float(estimates.coef[0]), estimates.coef[1:]
        self.standard_errors_, self.pvalues_ = estimates.standard_errors[1:], estimates.pvalues[1:]
        self.errors_ = estimates.errors
        self.history_.append(describe_pass(number, outcome, estimates, final, self._input_names()))

    def _warn_of_blind_spots(self, df: int) -> None:
        if self.n_candidates_ and df < MIN_DF:
            warnings.warn(
                f"No term was tested: the rows are replicates of {self.n_runs_} runs, which differ "
                "by more than their replicates do and are too few beside the base terms. If every "
                'row has its own error, use replicates="independent".',
                stacklevel=3,
            )
        if self.aliases_:
            term, others = next(iter(self.aliases_.items()))
            first, second = (name_term(t, self._input_names()) for t in (term, others[0]))
            warnings.warn(
                f"These rows cannot tell the selected term {first!r} from {second!r}. "
                "aliases_ lists all such terms.",
                stacklevel=3,
            )
        if self.procedure == "published" and self.n_candidates_ > self.n_runs_:
            warnings.warn(
                f"The published procedure misses terms with more candidates ({self.n_candidates_}) "
                f'than rows ({self.n_runs_}). Use procedure="blocks".',
                stacklevel=3,
            )
