"""The estimator that chooses interaction terms by random projections."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from rase_core.arrays import Array, frozen
from rase_core.protocols.events import RoundResult
from rase_plugins._estimators.observed import ObservedEstimator, digest_of
from rase_plugins._terms import products
from rase_plugins._terms.least_squares import Estimates, empty_fit
from rase_plugins._terms.products import Term, as_factors, evaluate, name_term, pack_list, unpack
from rase_plugins._terms.projections import ProjectionTest
from rase_plugins._terms.scaling import distinct_columns, standardize
from rase_plugins._terms.search import MIN_DF, Pass, Search
from rase_plugins._terms.tables import TRACE_COLUMNS, terms_table, trace_table

if TYPE_CHECKING:
    import pandas as pd

# A block of b terms hides a term whose t squared is under about 0.65 b, whatever n is.
_MAX_AUTO_BLOCK = 20


class RandomProjectionTermSelector(TransformerMixin, RegressorMixin, ObservedEstimator):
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
        The candidates in a block, up to 200. "auto" is n / 10, at least 2 and at most 20.
    n_projections : int, default=200
        The draws of s in each test (rep).
    alpha : float, default=0.1
        The level of the t-test of each projection.
    min_rejection_rate : float, default=0.2
        The share of the projections that must be significant for a group to stay (theta).
    final_alpha : float, default=0.05
        The level of the final test of each term. "blocks" divides it by K, so that it bounds
        the chance of selecting anything when nothing is needed.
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
        One for each of ``base_terms_ + selected_terms_``, in the units of X and y. They come from
        ordinary least squares and do not allow for the selection.
    intercept_ : float
        The prediction at ``center_``.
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
        self.max_candidates = max_candidates
        self.tracking = tracking
        self.plugins = plugins
        self.verbose = verbose
        self.random_state = random_state

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """Return a selector with the paper's procedure and settings, and any overrides."""
        published: dict[str, Any] = {
            "procedure": "published",
            "center": False,
            "n_projections": 200,
            "alpha": 0.1,
            "min_rejection_rate": 0.2,
            "final_alpha": 0.05,
        }
        return cls(**(published | overrides))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the terms and fit their coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, with no missing values.
        y : array-like of shape (n_samples,)
            The response.

        Returns
        -------
        self
        """
        with self._reporting() as reporter:
            self._check_parameters()
            rows, response = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
            response = response.astype(np.float64)
            scaled, self.center_, scale = standardize(rows, self.center)
            target, (y_center,), (y_scale,) = standardize(response[:, None])
            base, candidates = self._list_terms(scaled)
            factors = as_factors(scaled)
            base_fit, added = empty_fit(target[:, 0]).extend(_with_intercept(factors, base))
            self.base_terms_ = [base[at - 1] for at in added[1:]]
            self.n_candidates_ = len(candidates)
            n_tests = max(len(candidates), 1) if self.procedure == "blocks" else 1
            self.final_level_ = self.final_alpha / n_tests

            seed = self._draw_seed()
            block_size = self._resolve_block_size(len(rows))
            params = self._resolved_parameters(block_size)
            reporter.start(params, seed, {}, rows.shape, digest_of(rows, response))
            rng = np.random.default_rng(seed)
            test = ProjectionTest(
                base_fit, self.n_projections, self.alpha, self.min_rejection_rate, rng
            )
            search = Search(factors, candidates, test, self.final_level_, reporter.progress)
            self.history_ = []
            for outcome in self._passes(search, block_size):
                self.selected_terms_ = unpack(candidates[outcome.selected])
                values = _with_intercept(factors, self._model_terms())
                estimates = empty_fit(target[:, 0]).estimate(values)
                estimates = self._store_in_units(estimates, scale, y_center, y_scale)
                self.history_.append(self._describe(outcome, candidates, estimates))
                reporter.round_end(self.history_[-1])
            self.trace_ = {
                column: [value for past in self.history_ for value in past.tables["trace"][column]]
                for column in TRACE_COLUMNS
            }
            self.aliases_ = {
                unpack(candidates[[term]])[0]: unpack(candidates[others])
                for term, others in search.aliases(outcome.selected).items()
            }
            self._warn_of_blind_spots(len(rows))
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
        if input_features is not None:
            given = list(input_features)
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
        """Return each term's role, coefficient, standard error and p-value, by name."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self.history_[-1].tables["terms"]).set_index("term")

    def _check_parameters(self) -> None:
        check_scalar(self.degree, "degree", Integral, min_val=1, max_val=20)
        for name in ("n_projections", "max_candidates"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("interaction_only", "center"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        for name in ("alpha", "min_rejection_rate", "final_alpha"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) < 1):
                raise ValueError(f"{name} must be a number between 0 and 1, got {value!r}.")
        if self.procedure not in ("blocks", "published"):
            raise ValueError(f'procedure must be "blocks" or "published", got {self.procedure!r}.')
        if self.block_size != "auto":
            check_scalar(self.block_size, "block_size", Integral, min_val=1, max_val=200)

    def _list_terms(self, scaled: Array) -> tuple[list[Term], Array]:
        """Return the base terms and the packed candidates, or refuse what cannot be fitted."""
        n_rows, n_columns = scaled.shape
        names = getattr(self, "feature_names_in_", None)
        columns = distinct_columns(scaled)
        base: list[Term] = [(j,) for j in columns]
        if not (isinstance(self.base_terms, str) and self.base_terms == "linear"):
            base = products.check_terms(self.base_terms, "base_terms", n_columns, names)
        listed: Iterable[Term]
        if self.terms is None:
            degree = min(self.degree, len(columns)) if self.interaction_only else self.degree
            usable = set(columns)
            count = products.count_products(len(columns), degree, self.interaction_only) - sum(
                len(term) <= degree
                and usable.issuperset(term)
                and (len(set(term)) == len(term) or not self.interaction_only)
                for term in base
            )
            listed = products.list_products(columns, degree, self.interaction_only)
        else:
            listed = products.check_terms(self.terms, "terms", n_columns, names)
            degree, count = max(map(len, listed), default=1), len(set(listed).difference(base))
        if count > self.max_candidates:
            raise ValueError(
                f"There are {count:,} candidate terms, more than max_candidates="
                f"{self.max_candidates:,}. Screen the columns first (RaSEScreener), lower degree, "
                "list the candidates in terms, or raise max_candidates."
            )
        if n_rows < (needed := 1 + len(base) + MIN_DF):
            raise ValueError(
                f"Testing terms beside an intercept and {len(base)} base terms takes at least "
                f"{needed} rows, got n_samples={n_rows}. Screen the columns first (RaSEScreener), "
                "or pass base_terms=[] to make the linear terms candidates too."
            )
        in_base = set(base)
        candidates = products.pack((t for t in listed if t not in in_base), max(degree, 1))
        if not self.center:
            self._check_spread(scaled, candidates, pack_list(base))
        return base, candidates

    def _check_spread(self, scaled: Array, *term_lists: Array) -> None:
        """Refuse uncentred terms that would be taken for copies of shorter ones."""
        spread = np.append(np.where(np.ptp(scaled, axis=0) > 0, scaled.std(axis=0), 1), 1)
        for packed in term_lists:
            lost = packed[spread[packed].prod(axis=1) < 1e-4]
            if len(lost):
                name = name_term(unpack(lost[:1])[0], self._input_names())
                raise ValueError(
                    f"The term {name!r} is made of columns that vary too little for their distance "
                    "from zero. Use center=True, or shift the columns."
                )

    def _resolve_block_size(self, n_rows: int) -> int:
        if self.procedure == "published":
            return self.n_candidates_
        auto = min(max(n_rows // 10, 2), _MAX_AUTO_BLOCK)
        return min(auto if self.block_size == "auto" else int(self.block_size), self.n_candidates_)

    def _resolved_parameters(self, block_size: int) -> dict[str, Any]:
        params = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
            if name not in ("tracking", "plugins", "verbose", "random_state")
        }
        for name in ("terms", "base_terms"):
            params[name] = None if params[name] is None else str(params[name])
        return params | {"block_size": block_size, "n_candidates": self.n_candidates_}

    def _passes(self, search: Search, block_size: int) -> Iterator[Pass]:
        if not self.n_candidates_:
            return iter([Pass([], 0, [])])
        return search.in_blocks(block_size) if self.procedure == "blocks" else search.as_published()

    def _store_in_units(
        self, estimates: Estimates, scale: Array, y_center: float, y_scale: float
    ) -> Estimates:
        packed = pack_list([(), *self._model_terms()])
        with np.errstate(all="ignore"):
            units = y_scale / np.append(scale, 1)[packed].prod(axis=1)
        if not (np.isfinite(units) & (units > 0)).all():
            raise ValueError("The coefficients do not fit in float64 in these units. Rescale X.")
        coef, errors = estimates.coef * units, estimates.standard_errors * units
        coef[0] += y_center
        estimates = Estimates(coef, errors, float(estimates.residual_sd * y_scale), estimates.df)
        self.intercept_, self.coef_ = float(coef[0]), coef[1:]
        self.standard_errors_, self.pvalues_ = errors[1:], estimates.pvalues[1:]
        return estimates

    def _describe(self, outcome: Pass, candidates: Array, estimates: Estimates) -> RoundResult:
        iteration, names = len(self.history_), self._input_names()
        eta = np.zeros(self.n_features_in_)
        eta[[j for term in self.selected_terms_ for j in term]] = 1
        metrics = {
            "n_selected": float(len(outcome.selected)),
            "n_nominees": float(outcome.n_nominees),
            "residual_sd": estimates.residual_sd,
        }
        tables = {
            "terms": terms_table(self.base_terms_, self.selected_terms_, estimates, names),
            "trace": trace_table(iteration, outcome.trace, candidates, names),
        }
        return RoundResult(iteration, metrics, frozen(eta), tables=tables)

    def _warn_of_blind_spots(self, n_rows: int) -> None:
        if self.aliases_:
            term, others = next(iter(self.aliases_.items()))
            first, second = (name_term(t, self._input_names()) for t in (term, others[0]))
            warnings.warn(
                f"These rows cannot tell the selected term {first!r} from {second!r}. "
                "aliases_ lists all such terms.",
                stacklevel=3,
            )
        if self.procedure == "published" and self.n_candidates_ > n_rows:
            warnings.warn(
                f"The published procedure misses terms with more candidates ({self.n_candidates_}) "
                f'than rows ({n_rows}). Use procedure="blocks".',
                stacklevel=3,
            )

    def _model_terms(self) -> list[Term]:
        return self.base_terms_ + self.selected_terms_

    def _input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"x{j}" for j in range(self.n_features_in_)]

    def _evaluate(self, X: ArrayLike) -> Array:
        # Apart from transform, which set_output wraps.
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return evaluate(as_factors(rows - self.center_), pack_list(self._model_terms())).T


def _with_intercept(factors: Array, terms: list[Term]) -> Array:
    return evaluate(factors, pack_list([(), *terms]))
