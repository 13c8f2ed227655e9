/* Taking an observation: into its cell, past the monitors, and toward the next refit. A drift starts a new epoch. */
#include "correction_state.h"

#define FAILURE 2.302585092994046 /* ln 10: a failed run costs that much more than any option that works */
#define REST 4           /* the decisions at a site for which a lone collapse keeps an option out */
#define REST_PAUSE 16384 /* but only once in this many observations, unless it is confirmed */
#define STIRRING 4.0     /* on the variance, for the first sure gap, which many cells have a chance at */
#define LEAST_STIR 0.02
#define FIRST_RECHECK 256
#define USUAL_SLACK 0.75
#define CALM_PAST 256
#define CONTRADICTIONS 8
#define MEASURING_ERROR 0.1
#define MOST_VOTES 3
#define TRIAL_SHARE 0.1  /* the trials that an observation earns */
#define MOST_CREDIT 200.0
#define CARRIED_DOUBT 1.0
#define FIRST_CHECK 32   /* observations after a drift */
#define VISITS_FOR_REFIT 8
#define LONGEST_WAIT 4096
#define LONGEST_CHECK 1048576
#define STALE 0.02       /* the mean error of the model, past the slack, that calls for a refit */
#define STALE_SLACK 0.05

struct sighting {
    struct site *site;
    uint32_t option;
    int32_t label;
    double score; /* as it would be at the site itself, or NaN */
};

/* The highest score of the other options that work, or else this one's own before it failed. */
static double failure_score(const adamant_correction *correction, const struct site *site, uint32_t failed) {
    const struct cell *cells = cells_of(correction, site);
    double worst = cells[failed].has_collapsed ? -INFINITY : cells[failed].before;
    for (uint32_t option = 0; option < correction->model.option_count; option++)
        if (option != failed && !cells[option].has_failed)
            worst = most(worst, cells[option].before + (cells[option].count > 0 ? cells[option].gap : 0.0));
    return isinf(worst) ? cells[failed].before + cells[failed].gap : worst + FAILURE;
}

static double score_at_site(adamant_correction *correction, const struct query *query, struct site *site, int is_exact,
                            uint32_t option, double cost) {
    struct cell *cells = cells_of(correction, site);
    if (isinf(cost)) return failure_score(correction, site, option);
    double score = adamant_score(correction, cost);
    if (site->has_priors) return is_exact ? score : score - adamant_prior(correction, query, option) + cells[option].prior;
    /* With no expected costs, the first one sets the level of all. */
    float level = (float)score - cells[option].before;
    for (uint32_t other = 0; !site->has_level && other < correction->model.option_count; other++)
        cells[other].before += level;
    site->has_level = 1;
    return score;
}

static int is_far_behind(const adamant_correction *correction, const struct cell *cells, double score) {
    for (uint32_t option = 0; option < correction->model.option_count; option++)
        if (score - (cells[option].before + most(cells[option].gap, 0.0)) >= COLLAPSE) return 1;
    return 0;
}

static void forget_label(struct site *site) {
    site->label = NONE;
    site->label_votes = 0;
}

static void take_score(adamant_correction *correction, const struct sighting *seen, int is_change_expected) {
    struct state *state = correction->state;
    struct site *site = seen->site;
    struct cell *cells = cells_of(correction, site), *cell = cells + seen->option;
    double gap = seen->score - cell->before;
    int was_established = cell->count > 1 || (site->is_known && !state->epoch);
    int had_collapsed = cell->has_collapsed && !cell->streak;
    enum taken taken = adamant_take_gap(correction, cell, gap, is_change_expected);
    /* Where one has recovered, others may have too. */
    if (cell->is_rechecked && gap + cell->shifted < 0.5 * (cell->gap + cell->shifted) && taken != TAKEN_AS_USUAL)
        state->recheck_at = 0;
    cell->is_rechecked = 0;
    cell->tried_at = 0;
    cell->has_collapsed = gap + cell->shifted >= COLLAPSE && is_far_behind(correction, cells, seen->score);
    if (taken == HELD_BACK) {
        cell->has_collapsed = gap - cell->gap >= COLLAPSE && (cell->streak > 1 || state->observations >= state->rest_at);
        if (cell->has_collapsed) state->rest_at = state->observations + REST_PAUSE;
        cell->rest = cell->has_collapsed ? REST : 0;
        state->is_stirred |= cell->has_collapsed;
        cell->has_collapsed |= had_collapsed;
    } else {
        cell->rest = 0;
        if (taken == JUMPED) state->rest_at = 0;
    }
    if (taken == JUMPED && was_established) {
        cell->jumped = site->has_jumped = state->has_changed = state->is_stirred = 1;
        forget_label(site);
    }
    if (taken == JUMPED || taken == TAKEN_AS_NEWS) {
        state->news++;
        site->news = 0;
        observed_of(correction, seen->option)[number_of(correction, site)] = 1;
    }
    if (!state->is_stirred && cell->count > 1) {
        double variance, own = adamant_own_gap(correction, cell, &variance);
        state->is_stirred = adamant_sure_square(own, STIRRING * variance) > square(LEAST_STIR);
    }
    if (state->is_stirred) adamant_join_evidence(correction, cell);
}

static void take(adamant_correction *correction, const struct sighting *seen, int is_change_expected) {
    struct state *state = correction->state;
    struct site *site = seen->site;
    state->visited_sites += !site->visits;
    site->visits += site->visits < UINT32_MAX;
    if (!isnan(seen->score)) take_score(correction, seen, is_change_expected);
    if (seen->label == NONE) return;
    state->has_labels = 1;
    if (seen->label == site->label) site->label_votes += site->label_votes < MOST_VOTES;
    else if (--site->label_votes <= 0) {
        site->label = seen->label;
        site->label_votes = 1;
    }
}

/* Whether the first model is surely wrong about this cell, by more than it usually is. */
static int belies_model(const adamant_correction *correction, const struct site *site, const struct cell *cell) {
    double excess = fabs(cell->gap) - (site->is_known ? MEASURING_ERROR : 2.0 * correction->settings.model_error);
    return !((struct state *)correction->state)->epoch && site->has_priors && excess > 0.0 &&
           adamant_sure_square(excess, cell->variance + cell->doubt) > 0.0;
}

/* ---- Epochs ---- */

/* No jump is normal, so that monitor is shown a calm past. Otherwise it would miss what jumps from the start. */
void adamant_reset_monitors(struct state *state) {
    for (int signal = 0; signal < SIGNALS; signal++) adamant_monitor_reset(state->monitors + signal);
    for (int sample = 0; sample < CALM_PAST; sample++) adamant_monitor_update(state->monitors + ADAMANT_OF_JUMPS, 0);
}

/* What is believed becomes the new starting point. A cell that has jumped holds evidence of the change, and keeps it. */
static void carry_over(adamant_correction *correction, struct site *site) {
    struct state *state = correction->state;
    struct cell *cells = cells_of(correction, site);
    for (uint32_t option = 0; option < correction->model.option_count; option++) {
        struct cell *cell = cells + option;
        if (!cell->jumped && cell->count > 0 && belies_model(correction, site, cell)) {
            cell->jumped = site->has_jumped = 1;
            cell->usual = 0.0f;
        }
        float shift = cell->jumped ? cell->usual : cell->gap;
        if (!state->epoch && (cell->jumped ? site->is_known : cell->count == 0)) shift = 0.0f;
        cell->before += shift;
        cell->shifted += cell->moved = shift;
        cell->held -= shift;
        cell->doubt = cell->jumped || !state->epoch ? cell->doubt : (float)CARRIED_DOUBT * cell->variance;
        cell->usual = cell->centre = cell->jumped ? cell->centre - shift : 0.0f;
        cell->heard = 0.0f;
        cell->heard_variance = cell->doubt;
        if (!cell->jumped) {
            cell->count = 0.0f;
            cell->streak = cell->rest = cell->has_collapsed = 0;
        }
        observed_of(correction, option)[number_of(correction, site)] = cell->count > 0;
        adamant_join_evidence(correction, cell);
    }
    site->news = 0;
    state->visited_sites += site->visits = site->has_jumped;
    site->has_jumped = 0;
    forget_label(site);
    adamant_draw_profile(correction, site);
}

static void start_epoch(adamant_correction *correction, adamant_signal signal) {
    struct state *state = correction->state;
    uint64_t start = (uint64_t)state->monitors[signal].drift_start;
    state->visited_sites = 0;
    for (uint32_t number = 0; number < state->site_count; number++)
        carry_over(correction, site_at(correction, number));
    state->epoch++;
    state->is_stirred = state->has_changed = 1;
    for (uint64_t i = state->recent_count > RECENT ? state->recent_count - RECENT : 0; i < state->recent_count; i++) {
        const struct recent *recent = state->recent + i % RECENT;
        struct site *site = site_at(correction, (size_t)recent->site);
        struct sighting seen = {site, (uint32_t)recent->option, recent->label, recent->score};
        if (recent->samples[signal] <= start || site->hash != recent->hash) continue;
        if (cells_of(correction, site)[recent->option].jumped) seen.score = NAN;
        take(correction, &seen, 1);
    }
    for (uint32_t number = 0; number < state->site_count; number++)
        for (uint32_t option = 0; option < correction->model.option_count; option++)
            cells_of(correction, site_at(correction, number))[option].jumped = 0;
    adamant_reset_monitors(state);
    state->recent_count = 0;
    state->recheck_at = state->observations + FIRST_RECHECK;
    state->credit = MOST_CREDIT;
    state->epoch_at = state->refit_at = state->observations;
    if (!state->is_refit_owed) state->check_at = state->observations + FIRST_CHECK;
    state->is_refit_owed = 1;
}

/* ---- Monitors ---- */

/* The correction soon hides a change, so a cost is held against what was usual early in the epoch. That must be near
 * the model's own figure until the first drift. */
static void watch_cost(adamant_correction *correction, const struct sighting *seen) {
    struct state *state = correction->state;
    const struct cell *cell = cells_of(correction, seen->site) + seen->option;
    double gap = seen->score - cell->before, usual = cell->count > 0 ? within(cell->centre, cell->usual, USUAL_SLACK * cell->scatter) : gap;
    if (!state->epoch && seen->site->has_priors) {
        double error = seen->site->is_known ? 0.0 : correction->settings.model_error;
        usual = within(usual, 0.0, error + 2.0 * sqrtf(cell->doubt));
    } else if (cell->count < 2) {
        if (seen->site->visits || cell->tried_at || seen->site->is_known) return;
        usual = within(gap, cell->gap, correction->settings.model_error + 2.0 * sqrtf(cell->variance));
    }
    adamant_monitor_update_cost(state->monitors + ADAMANT_OF_COSTS, expf((float)within(gap - usual, 0.0, 50.0)), 1.0);
}

/* Until the first drift it is the model that is watched, and then the labels that have settled. */
static void watch_label(adamant_correction *correction, const struct sighting *seen, uint32_t pick) {
    struct state *state = correction->state;
    struct site *site = seen->site;
    int32_t expected = !state->epoch ? (int32_t)pick : site->label_votes > 1 ? site->label : (int32_t)seen->option;
    adamant_monitor_update(state->monitors + ADAMANT_OF_LABELS, seen->label != expected);
    site->contradictions = seen->label == (int32_t)pick ? 0 : site->contradictions + 1;
    site->has_jumped |= !state->epoch && site->is_known && site->contradictions >= CONTRADICTIONS;
}

/* How far the running model is from the evidence, in this one observation. */
static double staleness_of(const adamant_correction *correction, const struct sighting *seen, uint32_t pick) {
    const struct site *site = seen->site;
    const struct cell *cell = cells_of(correction, site) + seen->option, *picked = cells_of(correction, site) + pick;
    if (site->label != NONE) return site->label_votes > 1 && site->label != (int32_t)pick;
    if (!site->has_level) return 0.0;
    double belief = cell->before + cell->gap, regret = most(picked->before + picked->gap - belief, 0.0);
    return regret + (site->has_priors ? most(fabs(belief - cell->prior) - STALE_SLACK, 0.0) : 0.0);
}

static void judge_level(adamant_correction *correction, adamant_outcome *outcome) {
    struct state *state = correction->state;
    *outcome = (adamant_outcome){.level_before = (adamant_level)state->level};
    for (int signal = 0; signal < SIGNALS; signal++)
        if (state->monitors[signal].level > outcome->level) {
            outcome->level = (adamant_level)state->monitors[signal].level;
            outcome->signal = (adamant_signal)signal;
        }
    state->level = outcome->level;
}

/* The first refit after a drift waits until the sites in use have some evidence. Later ones come at growing
 * intervals, and only while the model is still in error. */
static int is_refit_due(struct state *state) {
    if (!state->has_changed || state->observations < state->check_at) return 0;
    uint64_t age = state->observations - state->epoch_at, since = state->observations - state->refit_at;
    if (state->is_refit_owed && age < least((double)VISITS_FOR_REFIT * state->visited_sites, LONGEST_WAIT)) return 0;
    int is_due = state->is_refit_owed || (state->epoch_at < state->refit_at && state->staleness > STALE * (double)since);
    state->check_at = state->observations + (uint64_t)least(most(3.0 * (double)age, LONGEST_WAIT), LONGEST_CHECK);
    state->refit_at = state->observations;
    state->staleness = 0.0;
    state->is_refit_owed = 0;
    return is_due;
}

adamant_status adamant_correction_observe(adamant_correction *correction, const double *environment, uint32_t option,
                                          double cost, int32_t best, adamant_outcome *outcome) {
    struct state *state = correction->state;
    struct query query;
    query.environment = environment;
    adamant_status status =
        adamant_expected_costs(&correction->model, environment, correction->settings.allowed, &query.decision, query.costs);
    if (status != ADAMANT_OK) return status;
    int is_exact;
    struct site *site = adamant_find_site(correction, &query, &is_exact);
    struct cell *cell = cells_of(correction, site) + option;
    struct sighting seen = {site, option, best, NAN};
    state->observations++;
    state->credit = least(state->credit + TRIAL_SHARE, MOST_CREDIT);
    if (!isnan(cost)) {
        seen.score = score_at_site(correction, &query, site, is_exact, option, cost);
        cell->has_failed = isinf(cost) != 0;
        watch_cost(correction, &seen);
    }
    if (best != NONE) watch_label(correction, &seen, query.decision.option);
    take(correction, &seen, state->epoch || !site->is_known);
    const struct cell *picked = cells_of(correction, site) + query.decision.option;
    int is_overruled = picked != cell && belies_model(correction, site, picked);
    adamant_monitor_update(state->monitors + ADAMANT_OF_JUMPS, site->has_jumped || is_overruled);
    if (state->has_changed) state->staleness += staleness_of(correction, &seen, query.decision.option);

    struct recent *recent = state->recent + state->recent_count++ % RECENT;
    *recent = (struct recent){site->hash, {0}, number_of(correction, site), (int32_t)option, best, (float)seen.score};
    for (int signal = 0; signal < SIGNALS; signal++) recent->samples[signal] = state->monitors[signal].samples;
    judge_level(correction, outcome);
    if (outcome->level == ADAMANT_LEVEL_DRIFT) start_epoch(correction, outcome->signal);
    outcome->refit_is_due = (uint32_t)is_refit_due(state);
    return ADAMANT_OK;
}
