/* Choosing an option from the corrected costs: caution, trials within a budget, and holding against flapping. */
#include "correction_state.h"

#define SHARED_AT_ONCE 16 /* options, which bounds the time of a decision */
#define NEWS_SHARE 16     /* a site listens again after news from one in this many sites */
#define CAUTION 0.5  /* standard deviations by which hearsay must beat the model's pick */
#define OPTIMISM 2.0 /* and those that a trial may hope for */
#define FIRST_OPTIMISM 1.5
#define PATIENCE 20.0
#define MOST_DEVIATIONS 8.0
#define TRIAL_LIMIT 2.99
#define RECHECK_GROWTH 0.5
#define LONGEST_RECHECK 65536
#define RISK_PATIENCE 16.0
#define CAUTION_PATIENCE 1.0
#define FEW_RUNS 8
#define LEAST_HOPE 0.005
#define TRIAL_PATIENCE 1024 /* decisions, after which a trial's cost is no longer awaited */

struct beliefs {
    struct site *site;
    struct cell *cells;
    uint32_t former; /* the best allowed option when the epoch began */
    double scores[ADAMANT_MAX_OPTIONS];
};

static void believe(adamant_correction *correction, const struct query *query, const uint64_t *allowed,
                    struct beliefs *beliefs) {
    struct state *state = correction->state;
    int is_exact;
    struct site *site = beliefs->site = adamant_find_site(correction, query, &is_exact);
    struct cell *cells = beliefs->cells = cells_of(correction, site);
    if (state->is_stirred && (!site->news || state->news - site->news > state->site_count / NEWS_SHARE))
        adamant_share(correction, site, SHARED_AT_ONCE);
    uint32_t pick = query->decision.option;
    double *scores = beliefs->scores;
    for (uint32_t option = 0; option < correction->model.option_count; option++)
        scores[option] = is_exact || !site->has_priors ? cells[option].prior : adamant_prior(correction, query, option);
    /* A fallback's pick need not have the lowest expected cost, and it stands until something else is observed. */
    double floor = scores[pick], lowest = floor + ((double)cells[pick].before - cells[pick].prior);
    beliefs->former = pick;
    for (uint32_t option = 0; option < correction->model.option_count; option++) {
        const struct cell *cell = cells + option;
        if (cell->count == 0) scores[option] = most(scores[option], floor);
        scores[option] += (double)cell->before - cell->prior;
        if (scores[option] < lowest && permits(allowed, option)) lowest = scores[beliefs->former = option];
        scores[option] += cell->rest ? cell->held : cell->gap;
    }
}

/* Hearsay errs with heavy tails, and the busier a site has been, the more it matters to be right there. */
static double deviations(double first, double visits, double patience) {
    return least(first * sqrt(1.0 + visits / patience), MOST_DEVIATIONS);
}

/* The benefit of the doubt goes to the model's pick, and to an option that was the best here until the last drift and
 * has hardly been seen to be worse. */
static uint32_t believed_best(const adamant_correction *correction, const struct beliefs *beliefs,
                              const uint64_t *allowed, uint32_t pick) {
    const struct cell *cells = beliefs->cells;
    uint32_t best = pick, former = beliefs->former;
    double lowest = beliefs->scores[pick] - (cells[pick].rest ? 0.0 : CAUTION * sqrtf(cells[pick].variance));
    if (!cells[former].streak && !cells[former].has_collapsed && cells[former].risk != RUINED_NEARBY) {
        double caution = deviations(CAUTION, beliefs->site->visits, CAUTION_PATIENCE);
        if (cells[former].count > 0) caution = cells[former].count < FEW_RUNS ? least(caution, OPTIMISM) : 0.0;
        double score = beliefs->scores[former] - caution * sqrtf(cells[former].variance);
        if (score < lowest) lowest = score, best = former;
    }
    for (uint32_t option = 0; option < correction->model.option_count; option++)
        if (beliefs->scores[option] < lowest && permits(allowed, option)) lowest = beliefs->scores[best = option];
    return best;
}

static int is_awaited(const struct state *state, const struct cell *cell) {
    return cell->tried_at && (uint32_t)state->decisions - cell->tried_at < TRIAL_PATIENCE;
}

/* The option with the most to hope for, if that is at least `gain` on the best. */
static uint32_t most_promising(const adamant_correction *correction, const struct beliefs *beliefs,
                               const uint64_t *allowed, uint32_t best, double gain) {
    uint32_t trial = best;
    double tried = 0.0;
    for (uint32_t option = 0; option < correction->model.option_count; option++) tried += beliefs->cells[option].count > 0;
    int is_desperate = beliefs->cells[best].gap >= COLLAPSE;
    double visits = beliefs->site->visits / most(tried, 1.0);
    double optimism = deviations(FIRST_OPTIMISM, visits, PATIENCE);
    double lowest = beliefs->scores[best] - most(OPTIMISM * sqrtf(beliefs->cells[best].variance), gain);
    for (uint32_t option = 0; option < correction->model.option_count; option++) {
        const struct cell *cell = beliefs->cells + option;
        double hope = beliefs->scores[option] - (cell->count > 0 ? OPTIMISM : optimism) * sqrtf(cell->variance);
        if (hope >= lowest || !permits(allowed, option) || cell->has_collapsed) continue;
        if (cell->count == 0 && cell->risk == COLLAPSED_NEARBY && visits < RISK_PATIENCE) continue;
        if (cell->count == 0 && cell->risk == RUINED_NEARBY && !(is_desperate && visits >= RISK_PATIENCE)) continue;
        if (beliefs->scores[option] > beliefs->scores[best] + TRIAL_LIMIT) continue;
        if (is_awaited(correction->state, cell)) continue;
        lowest = hope;
        trial = option;
    }
    return trial;
}

/* An option that is no longer used cannot show that it has recovered. So one that lost its place is tried again at
 * intervals that grow, and at once where its last cost was surprisingly good. */
static uint32_t worth_rechecking(adamant_correction *correction, const struct beliefs *beliefs, const uint64_t *allowed,
                                 uint32_t best) {
    struct state *state = correction->state;
    uint32_t former = best;
    for (uint32_t option = 0; option < correction->model.option_count; option++) {
        const struct cell *cell = beliefs->cells + option, *rival = beliefs->cells + former;
        if (!permits(allowed, option) || is_awaited(state, cell)) continue;
        if (cell->streak && cell->held < cell->gap && beliefs->scores[option] - cell->gap + cell->held < beliefs->scores[best])
            return option;
        if (cell->before - cell->shifted < rival->before - rival->shifted) former = option;
    }
    const struct cell *cell = beliefs->cells + former;
    if (former == best || !state->epoch || state->observations < state->recheck_at || cell->shifted + cell->gap <= 0)
        return best;
    double age = (double)(state->observations - state->epoch_at);
    state->recheck_at = state->observations + (uint64_t)least(RECHECK_GROWTH * age, LONGEST_RECHECK);
    beliefs->cells[former].is_rechecked = 1;
    return former;
}

static int has_collapsed(const struct beliefs *beliefs, int32_t option, uint32_t best) {
    double excess = beliefs->scores[option] - beliefs->scores[best];
    return excess >= COLLAPSE || (excess > 0 && beliefs->cells[option].has_collapsed);
}

static int can_stay(const struct beliefs *beliefs, const uint64_t *allowed, int32_t option, uint32_t best) {
    return option != NONE && permits(allowed, (uint32_t)option) && !has_collapsed(beliefs, option, best);
}

/* Whether `best` is cheaper than `option` by the share min_gain, or under `maximize` that much higher. */
static int gains_enough(const adamant_correction *correction, const struct beliefs *beliefs, int32_t option,
                        uint32_t best) {
    if (!beliefs->site->has_level) return 1;
    double kept = adamant_cost(correction, beliefs->scores[option]);
    double gain = kept - adamant_cost(correction, beliefs->scores[best]);
    return (correction->settings.maximize ? -gain : gain) >= correction->settings.min_gain * fabs(kept);
}

static void choose(adamant_correction *correction, const struct query *query, const uint64_t *allowed, double now,
                   adamant_choice *choice) {
    struct state *state = correction->state;
    const adamant_correction_settings *settings = &correction->settings;
    struct beliefs beliefs;
    believe(correction, query, allowed, &beliefs);
    uint32_t pick = query->decision.option, best = believed_best(correction, &beliefs, allowed, pick), option = best;
    choice->reason = best == pick ? ADAMANT_BY_MODEL : ADAMANT_BY_COSTS;
    int32_t label = state->has_labels ? adamant_label_near(correction, beliefs.site) : NONE;
    int is_told = label != NONE && permits(allowed, (uint32_t)label) && !beliefs.cells[label].has_collapsed;
    if (is_told) {
        option = (uint32_t)label;
        if (option != pick) choice->reason = ADAMANT_BY_LABEL;
    } else if (settings->min_gain > 0 && can_stay(&beliefs, allowed, state->settled, best) &&
               !gains_enough(correction, &beliefs, state->settled, best)) {
        option = (uint32_t)state->settled;
    }

    if (now - state->switched_at < settings->dwell_s && can_stay(&beliefs, allowed, state->current, best)) {
        option = (uint32_t)state->current;
    } else {
        state->settled = (int32_t)option;
        if (settings->explore && state->has_changed && state->credit >= 1.0 && !is_told) {
            uint32_t trial = most_promising(correction, &beliefs, allowed, best, most(settings->min_gain, LEAST_HOPE));
            if (trial == best) trial = worth_rechecking(correction, &beliefs, allowed, best);
            if (trial != best && trial != option) {
                option = trial;
                beliefs.cells[trial].tried_at = (uint32_t)state->decisions;
                state->credit -= 1.0;
                choice->reason = ADAMANT_BY_TRIAL;
            }
        }
    }
    if (state->current != NONE && choice->reason != ADAMANT_BY_TRIAL && beliefs.cells[state->current].has_collapsed)
        choice->reason = ADAMANT_BY_COLLAPSE;

    const struct cell *cell = beliefs.cells + option;
    choice->decision.option = option;
    choice->decision.expected_cost = query->costs[option];
    if (beliefs.site->has_level && (cell->gap != 0 || cell->before != cell->prior || cell->rest))
        choice->decision.expected_cost = adamant_cost(correction, beliefs.scores[option]);
    for (uint32_t other = 0; other < correction->model.option_count; other++)
        beliefs.cells[other].rest -= beliefs.cells[other].rest > 0;
}

adamant_status adamant_correction_decide(adamant_correction *correction, const double *environment,
                                         const uint64_t *allowed, double now, adamant_choice *choice) {
    struct state *state = correction->state;
    const adamant_correction_settings *settings = &correction->settings;
    uint64_t mask[ADAMANT_MASK_WORDS];
    for (int word = 0; word < ADAMANT_MASK_WORDS; word++)
        mask[word] = settings->allowed[word] & (allowed ? allowed[word] : UINT64_MAX);
    int is_plain = !state->is_stirred && !state->has_labels && settings->min_gain == 0 && settings->dwell_s == 0;
    struct query query;
    query.environment = environment;
    adamant_status status =
        adamant_expected_costs(&correction->model, environment, mask, &query.decision, is_plain ? NULL : query.costs);
    if (status != ADAMANT_OK) return status;
    state->decisions++;
    *choice = (adamant_choice){query.decision, NONE, ADAMANT_BY_MODEL};
    if (!is_plain) choose(correction, &query, mask, now, choice);
    if ((int32_t)choice->decision.option == state->current) return ADAMANT_OK;
    if (state->current != NONE && !permits(mask, (uint32_t)state->current)) choice->reason = ADAMANT_BY_MASK;
    choice->switched_from = state->current;
    state->current = (int32_t)choice->decision.option;
    state->switched_at = now;
    return ADAMANT_OK;
}
