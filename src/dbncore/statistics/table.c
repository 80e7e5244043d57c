#include "statistics/call.h"

/* clang-format off */
#define EACH_FILE(X) \
    X(association) X(blending) X(comparison) X(contribution) X(coupling) X(feature) X(gaussian) \
    X(graph) X(held_out) X(identifier) X(importance) X(imputer) X(kind) X(nesting) X(outlier) \
    X(people) X(profile) X(relation) X(split) X(state) X(support) X(target) X(tilting) X(trend)
/* clang-format on */

#define DECLARE(name) extern const dbn_statistic dbn_##name##_statistics[];
#define LIST(name) dbn_##name##_statistics,

EACH_FILE(DECLARE)
const dbn_statistic *const dbn_statistics[] = {EACH_FILE(LIST) NULL};
