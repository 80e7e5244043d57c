#pragma once

typedef enum { DBN_OK, DBN_NO_MEMORY, DBN_BAD_STATE, DBN_INTERRUPTED } dbn_status;
