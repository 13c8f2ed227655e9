/* A plain Cyclone DDS writer or reader that picks its timers with an exported selector.
 *
 * Cyclone's timers belong to the domain, so the choice is made once, at the start. Both ends are given the same
 * environment, and so make the same choice. CYCLONEDDS_URI says how they find each other. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dds/dds.h>

#include "feed.h"
#include "link.h"

#define SCANS 50
#define PATIENCE DDS_SECS(60)

#define TIMERS(heartbeat, nack)                                                                                        \
    "<General><MaxMessageSize>1456B</MaxMessageSize></General><Internal>"                                              \
    "<HeartbeatInterval minsched=\"" heartbeat "\">" heartbeat "</HeartbeatInterval>"                                  \
    "<NackDelay>" nack "</NackDelay></Internal>"

/* The delivery contract comes first: the table's best-effort options are not among these. */
static const struct {
    const char *name, *config;
} profiles[LINK_OPTION_COUNT] = {
    [LINK_OPTION_REL_STOCK] = {"rel_stock", "<Internal/>"},
    [LINK_OPTION_REL_MID] = {"rel_mid", TIMERS("20ms", "10ms")},
    [LINK_OPTION_REL_FAST] = {"rel_fast", TIMERS("5ms", "1ms")},
};

static int32_t check(int32_t result, const char *what) {
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, dds_strretcode(result));
        exit(EXIT_FAILURE);
    }
    return result;
}

static uint32_t choose(const double *environment) {
    uint64_t allowed[ADAMANT_MASK_WORDS] = {0};
    for (uint32_t option = 0; option < LINK_OPTION_COUNT; option++) {
        allowed[0] |= (uint64_t)(profiles[option].name != NULL) << option;
    }
    adamant_decision decision;
    if (link_select_among(environment, allowed, &decision) != ADAMANT_OK) {
        fprintf(stderr, "the readings must be finite numbers\n");
        exit(EXIT_FAILURE);
    }
    return decision.option;
}

static void await(dds_entity_t entity, uint32_t status, const char *what) {
    dds_entity_t waitset = check(dds_create_waitset(dds_get_participant(entity)), "waitset");
    check(dds_set_status_mask(entity, status), "status mask");
    check(dds_waitset_attach(waitset, entity, 0), "attach");
    check(dds_waitset_wait(waitset, NULL, 0, PATIENCE) > 0 ? DDS_RETCODE_OK : DDS_RETCODE_TIMEOUT, what);
    dds_delete(waitset);
}

static void write_scans(dds_entity_t writer, double rate_hz, uint32_t bytes) {
    feed_Scan scan = {.pixels = {._buffer = dds_alloc(bytes), ._length = bytes, ._maximum = bytes, ._release = true}};
    await(writer, DDS_PUBLICATION_MATCHED_STATUS, "waiting for a reader");
    for (; scan.number < SCANS; scan.number++) {
        check(dds_write(writer, &scan), "write");
        dds_sleepfor((dds_duration_t)(DDS_SECS(1) / rate_hz));
    }
    check(dds_wait_for_acks(writer, PATIENCE), "waiting for acknowledgements");
    feed_Scan_free(&scan, DDS_FREE_CONTENTS);
    printf("wrote %d scans\n", SCANS);
}

static void read_scans(dds_entity_t reader) {
    uint32_t count = 0, in_order = 0;
    while (count < SCANS) {
        void *loan = NULL;
        dds_sample_info_t info;
        if (check(dds_take(reader, &loan, &info, 1, 1), "take") == 0) {
            await(reader, DDS_DATA_AVAILABLE_STATUS, "waiting for a scan");
            continue;
        }
        if (info.valid_data) in_order += ((feed_Scan *)loan)->number == count++;
        dds_return_loan(reader, &loan, 1);
    }
    printf("read %u scans, %u in order\n", count, in_order);
}

int main(int argc, char **argv) {
    const char *discovery = getenv("CYCLONEDDS_URI");
    int writes = argc == 7 && strcmp(argv[1], "write") == 0, reads = argc == 7 && strcmp(argv[1], "read") == 0;
    if (!discovery || !(writes || reads) || !(atof(argv[4]) >= 0.1) || atoi(argv[5]) < 1) {
        fprintf(stderr, "usage: CYCLONEDDS_URI=... feed write|read DOMAIN LOSS_PCT RATE_HZ BYTES CAPACITY_KBIT\n");
        return EXIT_FAILURE;
    }
    const double environment[LINK_FEATURE_COUNT] = {
        [LINK_FEATURE_LOSS_PCT] = atof(argv[3]),  [LINK_FEATURE_RATE_HZ] = atof(argv[4]),
        [LINK_FEATURE_PAYLOAD_B] = atoi(argv[5]), [LINK_FEATURE_CAP_KBIT] = atof(argv[6]),
        [LINK_FEATURE_RECEIVERS] = 1,
    };
    uint32_t option = choose(environment);
    printf("profile %s\n", profiles[option].name);

    char *config = dds_string_alloc(strlen(discovery) + 1 + strlen(profiles[option].config));
    sprintf(config, "%s,%s", discovery, profiles[option].config);
    dds_domainid_t number = (dds_domainid_t)atoi(argv[2]);
    dds_entity_t domain = check(dds_create_domain(number, config), "domain");
    dds_string_free(config);

    dds_entity_t participant = check(dds_create_participant(number, NULL, NULL), "participant");
    dds_entity_t topic = check(dds_create_topic(participant, &feed_Scan_desc, "scans", NULL, NULL), "topic");
    dds_qos_t *qos = dds_create_qos();
    dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, PATIENCE);
    dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
    /* The writer may know of the reader first. This keeps what it writes meanwhile. */
    dds_qset_durability(qos, DDS_DURABILITY_TRANSIENT_LOCAL);
    dds_qset_durability_service(qos, 0, DDS_HISTORY_KEEP_LAST, SCANS, -1, -1, -1);
    if (writes) {
        write_scans(check(dds_create_writer(participant, topic, qos, NULL), "writer"),
                    environment[LINK_FEATURE_RATE_HZ], (uint32_t)environment[LINK_FEATURE_PAYLOAD_B]);
    } else {
        read_scans(check(dds_create_reader(participant, topic, qos, NULL), "reader"));
    }
    dds_delete_qos(qos);
    dds_delete(domain);
    return EXIT_SUCCESS;
}
