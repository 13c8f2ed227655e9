/* Choose a QoS profile with an exported selector, and watch whether its costs still hold.
 *
 *     adamant-ml fit src/adamant_ml/data/dds_cyclone.csv --out link.adamant
 *     adamant-ml export link.adamant --out link --name link
 *     cd link && cc -O2 -I . ../examples/c/choose.c *.c -lm && ./a.out
 */
#include <stdio.h>

#include "link.h"

/* Stands in for sending a message and timing it. The link gets three times slower at message 500. */
static double send_message(int number, const adamant_decision *decision) {
    double jitter = 0.95 + 0.01 * (number * 7 % 11);
    return decision->expected_cost * jitter * (number < 500 ? 1 : 3);
}

int main(void) {
    const double environment[LINK_FEATURE_COUNT] = {
        [LINK_FEATURE_LOSS_PCT] = 4.2, [LINK_FEATURE_RATE_HZ] = 25,     [LINK_FEATURE_PAYLOAD_B] = 200,
        [LINK_FEATURE_RECEIVERS] = 1,  [LINK_FEATURE_CAP_KBIT] = 50000,
    };
    adamant_decision decision;
    adamant_status status = link_select(environment, &decision);
    if (status != ADAMANT_OK) fprintf(stderr, "using the safe option: %s\n", adamant_status_text(status));
    printf("best: %s\n", adamant_option_name(link_model, decision.option));

    const uint64_t reliable = 1u << LINK_OPTION_REL_STOCK | 1u << LINK_OPTION_REL_MID | 1u << LINK_OPTION_REL_FAST;
    link_select_among(environment, &reliable, &decision);
    printf("best reliable: %s\n", adamant_option_name(link_model, decision.option));

    adamant_monitor monitor;
    adamant_monitor_init(&monitor, ADAMANT_RULE_SEQUENTIAL, ADAMANT_FALSE_ALARM_EVERY);
    for (int number = 0; number < 1000; number++) {
        adamant_monitor_update_cost(&monitor, send_message(number, &decision), decision.expected_cost);
        if (adamant_monitor_level(&monitor) == ADAMANT_LEVEL_DRIFT)
            printf("drift at message %d, since about %lld\n", number, (long long)monitor.drift_start);
    }
    return 0;
}
