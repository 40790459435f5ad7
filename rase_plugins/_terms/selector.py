"""The estimator that chooses interaction terms by random projections."""

import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rase_core.arrays import Array
from rase_plugins._estimators.observed import ObservedEstimator, digest_of
from rase_plugins._inputs.features import check_features, feature_names
from rase_plugins._inputs.labels import check_groups, check_same_order, check_target
from rase_plugins._inputs.mixins import CheckedScoreMixin, input_names
from rase_plugins._recipes.description import describe
from rase_plugins._recipes.spec import spec_of
from rase_plugins._terms.aliases import find_aliases
from rase_plugins._terms.confirmation import FinalTest
from rase_plugins._terms.least_squares import MIN_DF
from rase_plugins._terms.listing import check_rows, check_spread, list_terms
from rase_plugins._terms.products import Term, as_factors, evaluate, name_term, pack_list, unpack
from rase_plugins._terms.projections import ProjectionTest
from rase_plugins._terms.replicates import find_runs
from rase_plugins._terms.scaling import Scaled, in_units, standardize
from rase_plugins._terms.search import Search
from rase_plugins._terms.settings import PUBLISHED, check_settings, resolve_settings
from rase_plugins._terms.tables import describe_pass, join_traces

if TYPE_CHECKING:
    import pandas as pd


class RandomProjectionTermSelector(
    TransformerMixin, CheckedScoreMixin, RegressorMixin, ObservedEstimator
):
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
    center_ : ndarray of shape (n_features_in_,)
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
            check_settings(self.get_params(deep=False))
            check_same_order(X, y=y, groups=groups)
            rows = self._read_rows(X, reset=True)
            response = check_target(y, len(rows)).astype(np.float64)
            groups = check_groups(groups, len(rows))
            columns, target = standardize(rows, self.center), standardize(response[:, None])
            final = self._prepare(columns, target.values[:, 0], groups)

            seed = self._draw_seed()
            settings = resolve_settings(
                self.get_params(deep=False), self.n_runs_, self.n_candidates_
            )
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
                self.selected_terms_ = unpack(final.candidates[outcome.verdict.selected])
                estimates = in_units(
                    outcome.verdict.estimates, self._model_terms(), columns, target
                )
                self.history_.append(
                    describe_pass(
                        len(self.history_), outcome, estimates, final, self._input_names()
                    )
                )
                reporter.round_end(self.history_[-1])
            self.intercept_, self.coef_ = float(estimates.coef[0]), estimates.coef[1:]
            self.standard_errors_ = estimates.standard_errors[1:]
            self.pvalues_, self.errors_ = estimates.pvalues[1:], estimates.errors
            self.curved_columns_ = outcome.verdict.curved_columns
            self.trace_ = join_traces(self.history_)
            self.aliases_ = find_aliases(final, outcome.verdict.selected)
            self._warn_of_blind_spots(final.base_fit.df)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return the base terms and then the selected terms, as products of ``X - center_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, len(coef_))
        """
        return self._evaluate(X)

    def predict(self, X: ArrayLike) -> Array:
        """Return ``transform(X) @ coef_ + intercept_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._evaluate(X) @ self.coef_ + self.intercept_

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> Array:
        """Return the names of the columns of `transform`, such as ``a``, ``a b`` and ``a^2``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns of X, by default those seen in ``fit`` or x0, x1, ...

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        names = self._input_names()
        if (labels := input_names(self, input_features)) is not None:
            given = labels.tolist()
            if hasattr(self, "feature_names_in_") and given != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != len(names):
                raise ValueError(
                    f"input_features should have length equal to the number of features "
                    f"({len(names)}), got {len(given)}."
                )
            names = given
        return np.array([name_term(term, names) for term in self._model_terms()], dtype=object)

    def summary(self) -> "pd.DataFrame":
        """Return each term's role, coefficient, standard error, df and p-value, by name."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self.history_[-1].tables["terms"]).set_index("term")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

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

    def _model_terms(self) -> list[Term]:
        return self.base_terms_ + self.selected_terms_

    def _input_names(self) -> list[str]:
        return feature_names(self).tolist()

    def _read_rows(self, X: ArrayLike, *, reset: bool) -> Array:
        rows = check_features(self, X, reset=reset, refusers=[type(self).__name__])
        return rows.astype(np.float64, copy=False)

    def _evaluate(self, X: ArrayLike) -> Array:
        # Apart from transform, which set_output wraps.
        check_is_fitted(self)
        rows = self._read_rows(X, reset=False)
        return evaluate(as_factors(rows - self.center_), pack_list(self._model_terms())).T
