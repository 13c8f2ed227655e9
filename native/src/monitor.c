/* The drift monitor's rules.
 *
 * Outcomes and costs both feed Shiryaev-Roberts statistics. For each size of change,
 *
 *     odds = (odds + share) * ratio
 *
 * where `ratio` is how much likelier the sample is after such a change than before it. That sums the likelihood
 * ratios of every sample at which the change could have begun. In calm a ratio averages at most 1, so the total
 * grows by at most 1 a sample, and takes N samples or more on average to reach N.
 */
#include "adamant.h"
#include "bits.h"
#include "exact.h"

#include <math.h>
#include <string.h>

#define SIZES ADAMANT_MONITOR_SIZES
#define WARM_UP ADAMANT_MONITOR_WARM_UP

/* How the false alarms are shared among the sizes of change, from the smallest to the largest. */
static const double SHARE[SIZES] = {0.04, 0.2, 0.7, 0.06};

/* The odds at which a warning begins and ends, as parts of those of a drift. The gap stops flapping. */
#define WARNING_BEGINS 0.05
#define WARNING_ENDS 0.02

static inline double smaller(double a, double b) { return a < b ? a : b; }
static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double clip(double value, double limit) { return smaller(larger(value, -limit), limit); }

/* Two sizes at a time, which is a register on every processor with vectors. Compilers do not find this alone. */
typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
typedef int64_t pair_bits __attribute__((vector_size(16)));
enum { PAIRS = SIZES / 2 };

INLINE pair pair_of(const double values[SIZES], int at) { return ((const pair *)values)[at]; }
INLINE pair zero_unless(pair_bits condition, pair value) { return (pair)(condition & (pair_bits)value); }

/* Take one sample's ratios, and return the odds of a change of any size. */
INLINE double weigh(adamant_evidence *evidence, const pair ratio[PAIRS]) {
    pair *odds = (pair *)evidence->odds;
    UNROLLED for (int at = 0; at < PAIRS; at++) odds[at] = (odds[at] + pair_of(SHARE, at)) * ratio[at];
    pair total = odds[0] + odds[1];
    return total[0] + total[1];
}

/* Follow the likeliest start of a change of each size: its likelihood ratio, and the samples since. */
INLINE void date(adamant_evidence *evidence, const pair ratio[PAIRS]) {
    pair *best = (pair *)evidence->best, *age = (pair *)evidence->age;
    UNROLLED for (int at = 0; at < PAIRS; at++) {
        pair_bits goes_on = (pair_bits)(best[at] > 1.0);
        age[at] = zero_unless(goes_on, age[at]) + 1.0;
        best[at] = (zero_unless(goes_on, best[at]) + zero_unless(~goes_on, (pair){1.0, 1.0})) * ratio[at];
    }
}

static int likeliest_size(const adamant_evidence *evidence) {
    int likeliest = 0;
    for (int size = 1; size < SIZES; size++)
        if (evidence->best[size] > evidence->best[likeliest]) likeliest = size;
    return likeliest;
}

/* Samples since the likeliest start of all, the latest included. */
static double age(const adamant_evidence *evidence) { return evidence->age[likeliest_size(evidence)]; }

static inline uint64_t warns(uint64_t warned, double odds, double threshold) {
    return odds > threshold * (warned ? WARNING_ENDS : WARNING_BEGINS);
}

static inline void count_sample(adamant_monitor *monitor) { monitor->samples += monitor->samples < INT64_MAX; }

static inline void settle(adamant_monitor *monitor) {
    monitor->level = monitor->errors.warned | monitor->costs.warned;
}

static void report_drift(adamant_monitor *monitor, double samples_ago) {
    uint64_t back = (uint64_t)smaller(samples_ago, 0x1p62);
    monitor->drift_start = back < monitor->samples ? (int64_t)(monitor->samples - back) : 0;
    adamant_monitor_reset(monitor);
    monitor->level = ADAMANT_LEVEL_DRIFT;
}

/* ---- Outcomes, by the sequential rule ---- */

/* A change turns the angle asin(sqrt(rate)) by 0.04, 0.11, 0.24 or 0.55. On that scale a step is equally hard to
 * see at every rate, and the likelihood ratio of an outcome that had chance p is
 *
 *     (cos(step) +- sin(step) * sqrt((1 - p) / p))^2,    with + where the change favours the outcome. */
static const double STEP_COS[SIZES] = {0.9992001066609779, 0.9939560979566968, 0.9713379748520297,
                                       0.8525245220595057};
static const double STEP_SIN[SIZES] = {0.03998933418663416, 0.10977830083717481, 0.23770262642713458,
                                       0.5226872289306592};

/* Imagined counts of right answers and mistakes, after a right answer and after a mistake. Until the stream shows
 * otherwise, mistakes are taken to come in bursts. */
static const double PRIOR[2][2] = {{1.0, 0.1}, {2.0, 2.0}};

#define RING 256            /* bits in the ring of recent outcomes */
#define MOST_HELD (RING - 2) /* the outcomes kept out of the baseline */
#define COUNTED_PER_HELD 8.0
#define MOST_COUNTED 0x1p32 /* counts are halved here, long before adding 1 would be lost to rounding */
#define MARGIN 1.15 /* on the threshold, because the baseline is only an estimate */
#define FALL_MARGIN 10.0 /* a false fall forgets the baseline, and could hide a rise that follows */
#define SETTLING_MARGIN 10.0
#define GRADUAL 50 /* a drift that took more samples than this to show may be gradual */
#define SETTLING_STEP 256
#define SETTLING (4 * SETTLING_STEP)
#define MODERATE 1 /* one of the sizes */
#define REFUTED 0.05 /* the odds that a reported rise was real, at which its review ends */
#define CONFIRMED 1e4

static void halve_counts(adamant_monitor *monitor) {
    for (int before = 0; before < 2; before++)
        for (int error = 0; error < 2; error++) monitor->errors.counts[before][error] *= 0.5;
}

/* A gradual drift goes on after it is reported. For a while the baseline has a short memory, the threshold is
 * higher and the evidence for small rises is dropped, so that only a fresh jump is reported again. */
static void follow_drift(adamant_monitor *monitor) {
    if (--monitor->errors.settling % SETTLING_STEP) return;
    halve_counts(monitor);
    for (int size = 0; size < SIZES / 2; size++)
        monitor->errors.rise.odds[size] = monitor->errors.rise.best[size] = 0.0;
}

static inline unsigned recalled(const adamant_monitor *monitor, uint64_t samples_ago) {
    uint64_t place = (monitor->errors.latest - samples_ago) % RING;
    return monitor->errors.recent[place / 64] >> place % 64 & 1;
}

/* The baseline learns each outcome late, or the first samples of a change would pass for normal. */
static inline void learn_outcome(adamant_monitor *monitor, unsigned error) {
    double(*counts)[2] = monitor->errors.counts;
    double counted = (counts[0][0] + counts[0][1]) + (counts[1][0] + counts[1][1]);
    uint64_t place = monitor->errors.latest = (monitor->errors.latest + 1) % RING, held = monitor->errors.held;
    uint64_t *word = &monitor->errors.recent[place / 64];
    *word = (*word & ~(UINT64_C(1) << place % 64)) | (uint64_t)error << place % 64;
    if (held < MOST_HELD && COUNTED_PER_HELD * (double)(held + 1) < counted) {
        monitor->errors.held++;
        return;
    }
    counts[recalled(monitor, held + 1)][recalled(monitor, held)] += 1.0;
    if (counted > MOST_COUNTED) halve_counts(monitor);
}

/* +- sqrt((1 - p) / p). An outcome's chance p is taken given the one before, so that bursts count as normal. */
INLINE double turn_of(const double counts[2], unsigned before, unsigned error) {
    const double *prior = PRIOR[before];
    return (2.0 * error - 1.0) * sqrt((counts[!error] + prior[!error]) / (counts[error] + prior[error]));
}

/* A false alarm would leave the baseline too young to see a true rise soon after. So the former one is kept
 * after a large rise, and comes back if the outcomes prove likelier under it than under even a moderate rise. */
static void review_drift(adamant_monitor *monitor, unsigned before, unsigned error) {
    double(*former)[2] = monitor->of_rule.former.counts;
    double root = larger(STEP_COS[MODERATE] + STEP_SIN[MODERATE] * turn_of(former[before], before, error), 0.0);
    double odds = monitor->of_rule.former.odds *= root * root;
    if (odds > REFUTED && odds < CONFIRMED) return;
    monitor->of_rule.former.odds = 0.0;
    if (odds >= CONFIRMED) return;
    monitor->errors.settling = 0;
    for (int cell = 0; cell < 4; cell++) monitor->errors.counts[cell / 2][cell % 2] += former[cell / 2][cell % 2];
}

static void report_rise(adamant_monitor *monitor) {
    double samples_ago = age(&monitor->errors.rise), counts[2][2];
    int is_large = likeliest_size(&monitor->errors.rise) > MODERATE;
    memcpy(counts, monitor->errors.counts, sizeof counts);
    report_drift(monitor, samples_ago);
    monitor->errors.settling = samples_ago > GRADUAL ? SETTLING : 0;
    memcpy(monitor->of_rule.former.counts, counts, sizeof counts);
    monitor->of_rule.former.odds = is_large;
}

static inline void take_sequential(adamant_monitor *monitor, unsigned error) {
    unsigned before = recalled(monitor, 0);
    double turn = turn_of(monitor->errors.counts[before], before, error);
    pair up[PAIRS], down[PAIRS];
    UNROLLED for (int at = 0; at < PAIRS; at++) {
        /* A step past a rate of 0 or 1 rules the outcome out. */
        pair sine = pair_of(STEP_SIN, at) * turn;
        pair rise = pair_of(STEP_COS, at) + sine, fall = pair_of(STEP_COS, at) - sine;
        up[at] = zero_unless((pair_bits)(rise > 0.0), rise * rise);
        down[at] = zero_unless((pair_bits)(fall > 0.0), fall * fall);
    }
    double rise = weigh(&monitor->errors.rise, up), fall = weigh(&monitor->errors.fall, down);
    double threshold = (monitor->errors.settling ? SETTLING_MARGIN * MARGIN : MARGIN) * monitor->false_alarm_every;
    date(&monitor->errors.rise, up);

    /* A lone error is never a drift: the one before it must also lie within the change. */
    uint64_t since_error = monitor->errors.since_error;
    if (rise > threshold && error && since_error && (double)since_error < age(&monitor->errors.rise)) {
        report_rise(monitor);
        return;
    }
    monitor->errors.since_error = either_wide(error, 1, since_error + (since_error != 0));
    monitor->errors.warned = warns(monitor->errors.warned, rise, threshold);
    learn_outcome(monitor, error);
    if (monitor->of_rule.former.odds > 0.0) review_drift(monitor, before, error);
    if (monitor->errors.settling) follow_drift(monitor);
    /* Fewer mistakes are no drift, but a baseline that stayed high would hide the next rise. */
    if (fall > FALL_MARGIN * threshold) memset(&monitor->errors, 0, sizeof monitor->errors);
    settle(monitor);
}

/* ---- Outcomes, by DDM ---- */

#define DDM_WARM_UP 30
#define DDM_WARNING 2.0
#define DDM_DRIFT 3.0

/* With the error rate p and s = sqrt(p (1 - p) / n), compare p + s with the p and s at which it was least. The
 * comparisons are strict and the mean is incremental, as in river, so that ties fall the same way. */
static inline void take_ddm(adamant_monitor *monitor, unsigned error) {
    __typeof__(monitor->of_rule.ddm) *ddm = &monitor->of_rule.ddm;
    double count = ddm->count += 1.0;
    double rate = ddm->rate += (1.0 / count) * (error - ddm->rate);
    double deviation = sqrt(rate * (1.0 - rate) / count), bound = rate + deviation;
    if (count > DDM_WARM_UP) {
        if (count == DDM_WARM_UP + 1 || bound <= ddm->least_rate + ddm->least_deviation) {
            ddm->least_rate = rate;
            ddm->least_deviation = deviation;
        }
        if (bound > ddm->least_rate + DDM_DRIFT * ddm->least_deviation) {
            report_drift(monitor, ddm->warned_for + 1.0);
            return;
        }
        monitor->errors.warned = bound > ddm->least_rate + DDM_WARNING * ddm->least_deviation;
        ddm->warned_for = monitor->errors.warned ? ddm->warned_for + 1.0 : 0.0;
    }
    settle(monitor);
}

static inline void take_outcome(adamant_monitor *monitor, unsigned error) {
    count_sample(monitor);
    if (monitor->rule == ADAMANT_RULE_DDM) take_ddm(monitor, error);
    else take_sequential(monitor, error);
}

/* ---- Costs ---- */

/* A cost's ratio is 1 +- stake * score, where the score is its gap's distance from the usual one, in spreads,
 * clipped. That averages 1 whatever the shape of the noise, and no one cost can even double the odds. */
static const double STAKE[SIZES] = {0.03, 0.08, 0.18, 0.31};
/* Such cautious stakes also grow by luck, which would date a drift too early. */
static const double DATING_DISCOUNT[SIZES] = {1.0, 0.99, 0.93, 0.8};
#define MOST_SCORE 3.0
#define SLACK 0.05         /* taken off each score, to cover the error in the usual gap */
#define LEAST_SPREAD 0.02  /* so that a trifling gap is not a drift merely because costs are exact */
#define LEAST_TOLERANCE 0.02
#define MOST_CORRELATION 0.95
#define CENTRE_MEMORY 65536 /* samples */
#define SPREAD_MEMORY 1024
#define MOST_EXCESS 10.0    /* a cost counts toward the mean as at most this many times the expected one */
#define TRACE 1e-12 /* keeps running means from fading into denormals, which are slow */
#define MEAN_TO_SPREAD 1.25 /* a normal's standard deviation over its mean absolute deviation */
#define WARM_UP_OUTLIERS 2  /* the widest gaps of the warm-up are left out of the first spread... */
#define TRIMMED_TO_SPREAD 1.6 /* ...which this makes up for */

/* Near log(observed / expected) for a small gap, but within +-2, and defined for costs of any sign. */
static double relative_gap(double observed, double expected) {
    if (isinf(observed)) return copysign(2.0, observed);
    double size = 0.5 * fabs(observed) + 0.5 * fabs(expected);
    return size > 0 ? clip(observed / size - expected / size, 2.0) : 0.0;
}

static void sort(double values[WARM_UP]) {
    for (int sorted = 1; sorted < WARM_UP; sorted++) {
        double value = values[sorted];
        int place = sorted;
        for (; place > 0 && values[place - 1] > value; place--) values[place] = values[place - 1];
        values[place] = value;
    }
}

static void end_warm_up(adamant_monitor *monitor) {
    double *first = monitor->costs.first, sum = 0.0;
    sort(first);
    monitor->costs.centre = first[WARM_UP / 2];
    for (int sample = 0; sample < WARM_UP; sample++) first[sample] = fabs(first[sample] - monitor->costs.centre);
    sort(first);
    for (int sample = 0; sample < WARM_UP - WARM_UP_OUTLIERS; sample++) sum += first[sample];
    monitor->costs.spread = larger(TRIMMED_TO_SPREAD * sum / (WARM_UP - WARM_UP_OUTLIERS), LEAST_SPREAD);
    /* Until the stream shows otherwise, each cost is taken to resemble the last. */
    monitor->costs.covariance = monitor->costs.variance = 1.0;
}

/* The plain mean of observed / expected - 1, and of its square. */
static void learn_mean(adamant_monitor *monitor, double gap) {
    double excess = smaller(2.0 * gap / larger(2.0 - gap, 1.0 / MOST_EXCESS), MOST_EXCESS);
    double rate = 1.0 / smaller((double)monitor->costs.count, CENTRE_MEMORY);
    monitor->costs.mean += rate * (excess - monitor->costs.mean);
    monitor->costs.mean_square += rate * (excess * excess - monitor->costs.mean_square);
}

/* The gap that counts as none. After a drift it is whatever the stream has settled on, and until then it must be
 * near 0. But where most runs are quick and a few are slow, the typical cost lies below a correct mean, so a
 * typical cost below the expected one is a gap only once the mean is surely below it too. */
static double usual_gap(const adamant_monitor *monitor) {
    double centre = monitor->costs.centre, tolerance = LEAST_TOLERANCE + 0.25 * monitor->costs.spread;
    if (monitor->costs.displaced) return centre;
    if (centre >= -tolerance) return smaller(centre, tolerance);
    double mean = monitor->costs.mean, count = smaller((double)monitor->costs.count, CENTRE_MEMORY);
    double doubt = 4.0 * sqrt(larger(monitor->costs.mean_square - mean * mean, 0.0) / count);
    return mean + doubt < -tolerance ? -tolerance : centre;
}

/* Running estimates, each moved by a clipped step so that an outlier counts for little. */
static void learn_gap(adamant_monitor *monitor, double gap) {
    double count = (double)monitor->costs.count, spread = monitor->costs.spread;
    double rate = 1.0 / smaller(count, SPREAD_MEMORY);
    double deviation = clip(gap - monitor->costs.centre, MOST_SCORE * spread), score = deviation / spread;
    monitor->costs.centre += deviation / smaller(0.5 * count, CENTRE_MEMORY);
    spread += 2.0 * rate * (MEAN_TO_SPREAD * fabs(deviation) - spread);
    monitor->costs.spread = larger(spread, LEAST_SPREAD);
    monitor->costs.covariance += rate * (score * monitor->costs.previous + TRACE - monitor->costs.covariance);
    monitor->costs.variance += rate * (score * score + SLACK - monitor->costs.variance);
    monitor->costs.previous = score;
}

static void take_gap(adamant_monitor *monitor, double gap) {
    /* What the last cost foretold of this one is no news: queues make costs run high or low for a while. */
    double correlation = monitor->costs.covariance / larger(monitor->costs.variance, SLACK);
    double foretold = smaller(larger(correlation, 0.0), MOST_CORRELATION) * monitor->costs.previous;
    double usual = usual_gap(monitor);
    double score = clip((gap - usual) / monitor->costs.spread - foretold, MOST_SCORE);
    pair up[PAIRS], down[PAIRS];
    UNROLLED for (int at = 0; at < PAIRS; at++) {
        up[at] = 1.0 + pair_of(STAKE, at) * (score - SLACK);
        down[at] = 1.0 - pair_of(STAKE, at) * (score + SLACK);
    }
    double rise = weigh(&monitor->costs.rise, up), fall = weigh(&monitor->costs.fall, down);
    UNROLLED for (int at = 0; at < PAIRS; at++) {
        up[at] *= pair_of(DATING_DISCOUNT, at);
        down[at] *= pair_of(DATING_DISCOUNT, at);
    }
    date(&monitor->costs.rise, up);
    date(&monitor->costs.fall, down);
    /* A known gap that narrows may be closing, which is no drift. If some of it stays, it is found afresh. */
    int narrows = monitor->costs.displaced && (rise > fall) == (usual < 0);
    if (rise + fall <= monitor->false_alarm_every) {
        monitor->costs.warned = !narrows && warns(monitor->costs.warned, rise + fall, monitor->false_alarm_every);
        learn_gap(monitor, gap);
    } else if (narrows) {
        memset(&monitor->costs, 0, sizeof monitor->costs);
    } else {
        /* A gap that was there all through the warm-up began with it. */
        double samples_ago = age(rise > fall ? &monitor->costs.rise : &monitor->costs.fall);
        int from_the_first = usual != monitor->costs.centre && samples_ago + 2 * WARM_UP > (double)monitor->costs.count;
        report_drift(monitor, from_the_first ? (double)monitor->costs.count : samples_ago);
        monitor->costs.displaced = 1;
        return;
    }
    settle(monitor);
}

/* ---- The interface ---- */

adamant_status adamant_monitor_init(adamant_monitor *monitor, adamant_rule rule, double false_alarm_every) {
    if (!monitor || (rule != ADAMANT_RULE_SEQUENTIAL && rule != ADAMANT_RULE_DDM) ||
        !(false_alarm_every >= ADAMANT_FALSE_ALARM_EVERY_MIN && false_alarm_every <= ADAMANT_FALSE_ALARM_EVERY_MAX))
        return ADAMANT_ERROR_ARGUMENT;
    *monitor = (adamant_monitor){.drift_start = -1, .rule = rule, .false_alarm_every = false_alarm_every};
    return ADAMANT_OK;
}

adamant_status adamant_monitor_update(adamant_monitor *monitor, int error) {
    if (!monitor || (unsigned)error > 1) return ADAMANT_ERROR_ARGUMENT;
    take_outcome(monitor, (unsigned)error);
    return ADAMANT_OK;
}

adamant_status adamant_monitor_update_many(adamant_monitor *monitor, const uint8_t *errors, size_t count,
                                           uint8_t *levels) {
    if (!monitor || (count && (!errors || !levels))) return ADAMANT_ERROR_ARGUMENT;
    uint8_t bits = 0;
    for (size_t sample = 0; sample < count; sample++) bits |= errors[sample];
    if (bits > 1) return ADAMANT_ERROR_ARGUMENT;
    for (size_t sample = 0; sample < count; sample++) {
        take_outcome(monitor, errors[sample] & 1);
        levels[sample] = (uint8_t)monitor->level;
    }
    return ADAMANT_OK;
}

adamant_status adamant_monitor_update_cost(adamant_monitor *monitor, double observed, double expected) {
    if (!monitor) return ADAMANT_ERROR_ARGUMENT;
    if (isnan(observed) || !isfinite(expected)) return ADAMANT_ERROR_READING;
    double gap = relative_gap(observed, expected) + TRACE;
    count_sample(monitor);
    monitor->costs.count += monitor->costs.count < INT64_MAX;
    learn_mean(monitor, gap);
    if (monitor->costs.count > WARM_UP) {
        take_gap(monitor, gap);
        return ADAMANT_OK;
    }
    monitor->costs.first[monitor->costs.count - 1] = gap;
    if (monitor->costs.count == WARM_UP) end_warm_up(monitor);
    settle(monitor);
    return ADAMANT_OK;
}

adamant_level adamant_monitor_level(const adamant_monitor *monitor) {
    return monitor ? (adamant_level)monitor->level : ADAMANT_LEVEL_NORMAL;
}

void adamant_monitor_reset(adamant_monitor *monitor) {
    if (!monitor) return;
    monitor->level = ADAMANT_LEVEL_NORMAL;
    memset(&monitor->errors, 0, sizeof monitor->errors);
    memset(&monitor->of_rule, 0, sizeof monitor->of_rule);
    memset(&monitor->costs, 0, sizeof monitor->costs);
}
