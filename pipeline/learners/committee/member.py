"""What the committee needs of its members."""

from abc import ABC, abstractmethod

from driftline.kernels import Matrices
from driftline.learners.committee.inputs import Batch, Scaler
from driftline.learners.committee.pace import Pace
from driftline.learners.estimator import Arrays, Shape


class Members(ABC):
    """One or more members that share their arrays in the state. They hold constants only."""

    names: tuple[str, ...]
    wage: float = 0
    """The share of the committee's error that they must remove. With 0, they never sleep."""
    first_nap: int = 8_000
    """In labels."""
    cautious: bool = False
    """Whether the stream falls back on them when labels are late. They then stay awake."""
    lasting: bool = False
    """Whether they learn the rules that last, more than the latest one."""

    @abstractmethod
    def init(self, shape: Shape) -> Arrays:
        """Their arrays, under the names that snapshots store."""

    def can_vote(self, state: Arrays) -> bool:
        return True

    @abstractmethod
    def vote(self, state: Arrays, scaler: Scaler, batch: Batch, votes: Matrices) -> None:
        """Fill in [members, rows, outputs]. A row's votes must not depend on the other rows."""

    @abstractmethod
    def learn(self, state: Arrays, scaler: Scaler, pace: Pace) -> None:
        """Train on the replay buffer, to which a window has just been added."""
