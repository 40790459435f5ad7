from sklearn.utils.estimator_checks import parametrize_with_checks

import rase_plugins as rase

SMALL = {"n_estimators": 5, "n_candidates": 12, "random_state": 0}


@parametrize_with_checks(
    [
        rase.RaSEClassifier(**SMALL),
        rase.RaSEClassifier.as_published("lda", **SMALL),
        rase.RaSERegressor(**SMALL),
        rase.RaSEScreener(**SMALL),
        rase.RaSESelector(n_sweeps=100, n_iter=0, **SMALL),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
