"""Where each number about a series stands, in the arrays that the kernels share."""

from driftline.kernels import DoubleMatrices, DoubleMatrix, Doubles, Indices, Matrices

SEASONS = 3
RATES = (0.5, 0.15, 0.03)
"""Of the exponential averages of a series' values."""
PLAIN = ("present", "zero", "median", "fast", "medium", "slow", "trend", "fast trend", "holt")
SEASONAL = ("naive", "last change", "change", "profile", "shifted", "scaled")
NAIVE = (*PLAIN, *(f"season {n + 1} {name}" for n in range(SEASONS) for name in SEASONAL))
"""The naive forecasts, which naive.py describes."""
OPINIONS = (*NAIVE, "one back", "two back", "surprise")
"""What the last stack weighs. Each is relative to the blend, and in the series' own unit."""
LAGS = (*OPINIONS, "unrest", "age")
UNTOLD = ("fast", "trend", "holt", "last change", "profile", "shifted", "two back")
TOLD = [at for at, name in enumerate(LAGS) if not name.endswith(UNTOLD)]
"""The lags that the learner gets. Each costs time, and the rest add little to these."""
NAIVES, PLAINS, SEASONALS = len(NAIVE), len(PLAIN), len(SEASONAL)

RECENT_VALUES, RECENT_GAPS = 9, 7
ROWS, VALUES, LOWEST, TIME, SOURCE, STEP, GAP_COUNT, DOUBTS, STRAYS = range(9)
"""A series' record starts with its counts of steps and of values, its least value, its last time
and which column gave it, its usual step in seconds, how many gaps it has had, and for how many
rows on end the gaps have been unlike that step, or the rows have been late."""
GRID, HEAD, SPAN, JUDGED, SCALE, UNREST, SURPRISE = range(9, 16)
"""The time of its history's newest place, that place, and how many places it has gone through.
Then how many of its blends were judged, their usual loss, their recent one, and the last error."""
RECENT = 16
"""Its latest values, the newest first."""
GAPS = RECENT + RECENT_VALUES
LOSSES = GAPS + RECENT_GAPS
BLEND_LOSSES = LOSSES + NAIVES
"""Each naive forecast's fading sum of losses, and the blend's over the same rows."""
AVERAGES = BLEND_LOSSES + NAIVES
MEAN, MOVES, TREND, FAST_TREND, LEVELS = range(5)
PROFILES = LEVELS + len(RATES)
AVERAGE_COUNT = PROFILES + 3 * SEASONS
"""Its averages: of all values, of the changes' sizes, of the changes, and of the values at each of
RATES. Then for each season: of the values, of its profile, and how many went into these."""
BEFORE = AVERAGES + AVERAGE_COUNT
"""The averages without the newest value, so that it can be corrected."""
RECORD = BEFORE + AVERAGE_COUNT

CLOCK, REGULAR, IRREGULAR, USUAL_STEP, SERIES, PERIODS = range(6)
"""The fleet's record: which column tells the time, its recent rows that moved a series on and that
did not, the usual step in seconds, and the count of series. Then each
season's length in usual steps, or 0."""
SHARES = PERIODS + SEASONS
TRIALS = SHARES + NAIVES
"""Each naive forecast's usual loss over the blend's, and how often it was judged."""
FLEET = TRIALS + NAIVES

ROW, SLOT, ANCHOR, UNIT, TARGET = range(5)
LANE = 5
"""A series has a lane for each step of the horizon, with a forecast that waits for its label: the
row's number plus 1, its slot among the waiting rows or -1, its blend, its unit, and the SPAN that
its series is expected to have then."""
MOST_JUDGED = 8
"""With more lanes, only some keep their naive forecasts. Neighbours' errors are much alike."""

ENTRY, IS_NEW, LEVEL, PRESENT, SEASONAL_NAIVE, FLOOR, ORIGIN, AHEAD, STRIDE, OWN = range(10)
TAUGHT = OWN + LANE
FOUND = TAUGHT + LANE
"""What is found for each row: its series' entry, three baselines, the least possible value, and
the series' time with how many steps ahead the target is and how long each is. Then its own lane,
and the lane whose label it brings."""

Arrays = tuple[DoubleMatrix, DoubleMatrix, DoubleMatrices, Matrices, Doubles, Indices]
"""The series' records, histories, lanes and judged forecasts, the fleet's record, and the owners
of the waiting rows' slots."""
