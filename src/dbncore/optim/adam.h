#pragma once
#include "optim/optimizer.h"

#define DBN_ADAM_SETTINGS(FIELD) \
    FIELD(float, momentum) /* the first decay rate */ \
    FIELD(float, penalty)  /* L2, added to the gradient, for a fit that must end at its optimum */
typedef DBN_STRUCT(DBN_ADAM_SETTINGS) dbn_adam_settings;

extern const dbn_optimizer dbn_adam;
