"""The simulation models of the RaSE papers, each returned with its true signals.

M1 to M4 are the classification models of Tian and Feng (JMLR, 2021), and Ex1 to Ex6 the screening
examples of Tian and Feng (JASA, 2021). Formulas count features from 1, as the papers do;
``signals`` counts from 0. AR(r) is the covariance ``r ** abs(i - j)``. Classes are equally likely.

Rows are independent, and some models draw their own parameters, so draw training and test rows in
one call and split them. Time and memory are linear in the number of features.
"""

from rase_plugins.datasets._classification_models import (
    make_decaying_lda,
    make_diffuse_clusters,
    make_gamma_classes,
    make_gaussian_clusters,
    make_sparse_lda,
    make_sparse_qda,
)
from rase_plugins.datasets._screening_examples import (
    make_gaussian_xor,
    make_hidden_linear_signal,
    make_hidden_multinomial,
    make_interactions,
    make_nonlinear_interactions,
    make_shifted_heavy_tails,
)
from rase_plugins.datasets._simulation import Simulation
from rase_plugins.datasets._survival_models import make_hidden_hazard

__all__ = [
    "Simulation",
    "make_decaying_lda",
    "make_diffuse_clusters",
    "make_gamma_classes",
    "make_gaussian_clusters",
    "make_gaussian_xor",
    "make_hidden_hazard",
    "make_hidden_linear_signal",
    "make_hidden_multinomial",
    "make_interactions",
    "make_nonlinear_interactions",
    "make_shifted_heavy_tails",
    "make_sparse_lda",
    "make_sparse_qda",
]
