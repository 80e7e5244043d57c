/* The connection for fixed weights that are zero outside some blocks on their diagonal, as those of
 * an ensemble are. It multiplies by the blocks alone, on one thread, and gives the same bits. */
#pragma once
#include "model/connection.h"

/* Gives a dense layer this connection and its state, if its weights have several blocks. */
void dbn_use_blocks(dbn_arena *arena, dbn_layer *layer);
