"""The tuned constants of the detector. `python -m benchmarks.events` measures their effect.

They were chosen on two thirds of the labelled series. The sizes of the kernels' buffers are fixed
at compile time, and stand beside their loops.
"""

# Quantisation
RARE_FRACTION = 0.02  # of the readings: fewer departures from a constant are spikes, and no step
IDLE_NOISE = 0.02  # the noise of a series that mostly repeats its value, as a share of its spread
SMOOTH_RATIO = 0.25  # in a smooth curve most second differences are below this share of the first

# Seasons and regimes
SEASON_MIN_CYCLES = 4  # the median of the other cycles needs three
SEASON_CYCLES = 24  # consecutive cycles that share a seasonal median
SEASON_MAX_RESIDUAL = 0.8  # a season must reduce the deviations from the trend to this share
REGIME_MAX_BETWEEN = 0.04  # the share of the readings that may lie between two regimes
REGIME_MIN_SWITCHES = 0.1  # per reading; fewer switches are changes of level

# Single readings
OUTLIER_FALSE_ALARM_RATE = 0.025  # the share of Gaussian series with any outlier
HAMPEL_LIMIT = 3.5  # in shortest halves of the window, each about a standard deviation
MIN_SPIKE_CHANGES = 6.0  # the least deviation that the filter removes, in median changes
STEP_LIMIT = 3.0  # the same, for the differences that measure the noise
MIN_AR_GAIN = 0.1  # the log variance ratio from which an autoregression replaces the mean
MAX_G = 1.5  # Tukey's g of the heaviest tail of independent readings; 1 is lognormal
MAX_RESIDUAL_G = 0.4  # the same for autoregressive residuals, whose tail is partly faults
LOCAL_SCALE_TOLERANCE = 2.0  # a local scale up to this multiple of the series' is sampling error
SLOPE_MARGIN = 0.3  # the least margin, as a share of the local change per reading
BREAK_INTERVALS = 8.0  # readings further apart than this do not predict each other
SCHEDULE_SIGNIFICANCE = 0.01  # the chance that random outliers pass for a schedule

# Discords
WINDOW_WIDTHS = (8, 16, 32, 64, 128, 256)
MIN_WINDOWS = 6  # a width must fit this many times into a series
WIDTH_EXPONENT = 0.25  # a width's weight is its power; the sign reverses with many features
WINDOW_PADDING = 8  # rows on each side over which one feature's window score is averaged
POINT_WEIGHT = 1.2  # of one feature's outlier score, as the score of a width of 1
FAR_NEIGHBOR_WEIGHT = 0.2  # of the fifth nearest segment; the nearest has the rest
DISTANCE_LEVELS = (0.75, 0.965)  # the quantiles of a view's distances that score 0 and 1
MAX_DISTANCE_RATIO = 6.0  # limits those quantiles by the median, in case a long fault holds them
SPREAD_FLOOR = 0.3  # of the noise; added to a spread before it is a divisor or a logarithm
MIN_DISTANCE_UNIT = 0.06  # of the noise, for the views that have the series' unit
MIN_SHAPE_UNIT = 0.01  # for the others
SATURATION = 30.0  # scores grow logarithmically beyond this

# Changes of level and of variance, in that order where there are two
CHANGE_WIDTHS = ((8, 32, 64), (32, 64, 128))
CHANGE_FACTORS = (3.9, 2.25)  # an event's change over the usual greatest change of a block
CHANGE_POWERS = (6.0, 1.0)  # of the mean over the features
CHANGE_EXPONENT = 0.22  # the factors shrink by this power of the feature count, as the mean does
MAX_SHIFT_FEATURES = 8  # beyond this many they grow, since one feature or another often shifts
EXCESS_FEATURE_EXPONENT = 1.5  # of that growth
VARIANCE_LAG = 4  # the noise is measured by differences across this many intervals
MIN_SHIFT_LENGTH = 32  # rows; a shorter shift counts in proportion to its length
MIN_SHIFT_FRACTION = 1 / 12  # of a short series' rows, where that is fewer
END_CHANGE_RATIO = 2.0  # a shift scores at most this multiple of the weaker of its two edges
MIN_BASELINE_LENGTH = 50  # rows from which a series' first level is its normal one
MIN_CORRELATION = 0.8  # from which the difference between two features is judged too
RELATION_FACTORS = (1.2, 1.7)  # on the thresholds of outliers and of shifts in that difference

# Stuck values and gaps
MIN_FLAT_LENGTH = 12  # readings, and the multiple of the adjacent runs
MIN_GAP_INTERVALS = 10.5
RECURRENT_COUNT = 5  # a length that this many runs reach is normal
RUN_LENGTH_FACTOR = 3.0  # an event's length over that length

# Alarms
BLOCK_COUNT, BLOCK_LEVEL = 48, 0.78  # the usual maximum is this quantile of the block maxima
MAX_BLOCK_RATIO = 3.0  # limits it by their median, in case a long fault holds it
MIN_USUAL_MAXIMUM = 0.9  # about that of Gaussian noise
DISCORD_FACTOR = 2.1  # an event's peak over the usual maximum, in one feature
FEATURE_EXPONENT = 0.35  # the power of the feature count by which joint evidence counts more
SPIKE_FACTOR = 2.2  # the outlier score that a spike needs to be an event
EXTENT_SHARE = 0.75  # of its peak, down to which an event extends
JOIN_ROWS = 20  # excursions this close are one
MIN_SCORE = 0.5  # of the candidates that are stored, so sensitivities up to 2 add events
