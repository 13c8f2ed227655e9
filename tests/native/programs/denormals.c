/* denormals CASES: for each row, print whether a query's arithmetic underflowed, and whether it met a denormal
 * operand, on any instruction set. */
#include <xmmintrin.h>

#include "cases.h"

int main(int count, char **arguments) {
    CHECK(count == 2);
    FILE *cases = fopen(arguments[1], "rb");
    struct test_case test = {0};
    adamant_decision decision;
    double costs[ADAMANT_MAX_OPTIONS];
    while (next_case(cases, &test)) {
        for (size_t row = 0; row < test.count; row++) {
            _MM_SET_EXCEPTION_STATE(0);
            for (int set = ADAMANT_BASELINE;
                 adamant_use_instructions(&test.model, (adamant_instructions)set) == ADAMANT_OK; set++) {
                adamant_select(&test.model, row_of(&test, row), &decision);
                adamant_expected_costs(&test.model, row_of(&test, row), test.mask, &decision, costs);
            }
            unsigned flags = _MM_GET_EXCEPTION_STATE();
            printf("%d %d\n", (flags & _MM_EXCEPT_UNDERFLOW) != 0, (flags & _MM_EXCEPT_DENORM) != 0);
        }
    }
    return 0;
}
