"""The rules for a criterion."""

import numpy as np

from rase_core.arrays import Array
from rase_core.errors import IncompatibleError
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates, Criterion, Folds
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner
from rase_plugins.testing._samples import NOISE, SIGNALS, alone, mixed_batch
from rase_plugins.testing._trial import PICKLING, Trial, require, require_close, sent_to_worker


class CriterionRules:
    """Tries one criterion with one learner on one table."""

    def __init__(self, criterion: Criterion, learner: Learner, data: Data, trial: Trial) -> None:
        self.criterion, self.learner, self.data, self.rule = criterion, learner, data, trial.rule
        self.batch = mixed_batch(data, learner)

    def _scores(self, criterion: Criterion, batch: Batch) -> Array:
        return Candidates(self.learner, self.data, batch, Folds(self.data, 0)).score(criterion)

    def check(self, has_known_signals: bool) -> IncompatibleError | None:
        """Raise at the first rule that is broken. Return the criterion's refusal, if it refuses."""
        with self.rule(
            "Return one finite number for each candidate, and write to none of the arrays given. "
            "Raise IncompatibleError for data that the criterion does not suit."
        ):
            try:
                expected = self._scores(self.criterion, self.batch)
            except IncompatibleError as refusal:
                return refusal
            require(np.isfinite(expected).any(), "Every score is NaN or infinite.")
        with self.rule("Keep no state and fix every seed; c.out_of_fold draws its own folds."):
            again = self._scores(self.criterion, self.batch)
            require_close(again, expected, "The scores changed on a second call")
        with self.rule(
            "Scores are compared across batches, so a candidate's must not depend on its batch "
            "mates. Neither rank nor normalise, and reduce over rows, not over candidates."
        ):
            each = [alone(self.batch, position) for position in range(len(self.batch))]
            singly = np.concatenate([self._scores(self.criterion, batch) for batch in each])
            require_close(singly, expected, "A subspace scored differently alone")
        if has_known_signals:
            with self.rule("The lowest score wins. Return a loss, or negate the score."):
                most = self.learner.max_columns
                pair = Batch.of([SIGNALS[:most], NOISE[:most]], self.data.n_features)
                signal, noise = self._scores(self.criterion, pair)
                require(signal <= noise, f"Two signals got {signal:.4g}, and noise {noise:.4g}.")
        with self.rule(PICKLING):
            copied = self._scores(sent_to_worker(self.criterion), self.batch)
            require_close(copied, expected, "The scores changed when it was pickled")
        return None
