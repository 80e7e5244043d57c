/* The connection for long chains on fixed weights, which pays only for the units that flip.
 *
 * Each row keeps its last states as bits, and the other side's inputs as sums of 16-bit weights. A
 * pass adds the weights of the units that turned on and subtracts those that turned off, or starts
 * afresh if that is less work. Integer sums are exact, so what a row keeps changes only the time.
 *
 * Where the weights cannot be rounded, or a row's values are not discrete, it multiplies floats.
 * The threads of a team must each keep whole rows. */
#pragma once
#include "model/connection.h"

extern const dbn_connection dbn_flips;

/* Rounds a layer of discrete units again, after its weights have changed. Every thread of the team
 * calls it. If that leaves a step of 0, the layer may not be used until it is renewed again. */
void dbn_renew_flips(dbn_team team, const dbn_layer *layer);
