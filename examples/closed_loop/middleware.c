/* Watch the costs in C, hand a log to refit.py after a drift, and swap in the model that comes back.
 *
 *     adamant-ml fit src/adamant_ml/data/dds_cyclone.csv --out link.adamant
 *     adamant-ml export link.adamant --out link --name link
 *     cc -O2 -I link examples/closed_loop/middleware.c link/[a-z]*.c -lm -o middleware
 *     python examples/closed_loop/refit.py link.adamant observed.csv refit.adamant & ./middleware
 *
 * One thread does everything here. In a real program any number would call adamant_swap_select, and the files would
 * be left to a thread that has no deadline. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#include "link.h"

enum { CHANGE = 300, EVIDENCE = 200, PATIENCE = 100000 };

static const double LINK[LINK_FEATURE_COUNT] = {5, 25, 200, 1, 50000};

/* Stands in for sending a message and timing it. From message 300, the best transport is twenty times slower. */
static double send_message(int number, uint32_t option) {
    double costs[LINK_OPTION_COUNT];
    adamant_decision best;
    adamant_expected_costs(link_model, LINK, NULL, &best, costs);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return costs[option] * (0.95 + 0.01 * (number * 7 % 11)) * (number >= CHANGE && option == best.option ? 20 : 1);
}

/* The fingerprint refuses a model whose numbers would mean other features or options. */
static int open_refit(adamant_model *model, const char *path) {
    static _Alignas(64) char bytes[1 << 22];
    FILE *file = fopen(path, "rb");
    if (!file) return 0;
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    adamant_status status = adamant_open(model, bytes, size, LINK_FINGERPRINT);
    if (status != ADAMANT_OK) fprintf(stderr, "%s: %s\n", path, adamant_status_text(status));
    return status == ADAMANT_OK;
}

int main(void) {
    static adamant_swap swap;
    adamant_monitor monitor;
    adamant_model refit;
    adamant_decision decision;
    int drift = -1;
    adamant_swap_init(&swap, link_model);
    adamant_monitor_init(&monitor, ADAMANT_RULE_SEQUENTIAL, ADAMANT_FALSE_ALARM_EVERY);

    FILE *log = fopen("observed.part", "w");
    if (!log) return perror("observed.part"), 1;
    for (uint32_t i = 0; i < LINK_FEATURE_COUNT; i++) fprintf(log, "%s,", adamant_feature_name(link_model, i));
    fprintf(log, "option,cost\n");

    for (int number = 0; number < PATIENCE; number++) {
        adamant_swap_select(&swap, LINK, NULL, &decision);
        const char *option = adamant_option_name(link_model, decision.option);
        double cost = send_message(number, decision.option);
        adamant_monitor_update_cost(&monitor, cost, decision.expected_cost);
        if (drift < 0 && adamant_monitor_level(&monitor) == ADAMANT_LEVEL_DRIFT)
            printf("drift at message %d: %s costs %.1f, not %.1f\n", drift = number, option, cost,
                   decision.expected_cost);
        if (log) {
            for (uint32_t i = 0; i < LINK_FEATURE_COUNT; i++) fprintf(log, "%g,", LINK[i]);
            fprintf(log, "%s,%g\n", option, cost);
            if (drift < 0 || number < drift + EVIDENCE) continue;
            if (fclose(log) || rename("observed.part", "observed.csv")) return perror("observed.csv"), 1;
            log = NULL;
        } else if (open_refit(&refit, "refit.adamant") && adamant_swap_publish(&swap, &refit) == ADAMANT_OK) {
            adamant_monitor_reset(&monitor);
            adamant_swap_select(&swap, LINK, NULL, &decision);
            printf("swapped: %s costs %.1f\n", adamant_option_name(&refit, decision.option),
                   send_message(number, decision.option));
            return 0;
        }
    }
    fprintf(stderr, "no refit arrived\n");
    return 1;
}
