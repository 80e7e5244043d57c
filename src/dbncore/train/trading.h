/* Threads that trade workers, so that a slow core does not hold up the others.
 *
 * Cores differ in speed: by design in many laptops, and by their neighbours' load in the cloud.
 * A worker's batches must run in order, so they cannot be shared out. Instead, a thread that has
 * fallen behind trades places with a quicker one between two batches. No result changes. */
#pragma once
#include "base/team.h"

/* How far a worker has come. */
typedef struct {
    size_t worker, round, batch;
} dbn_position;

typedef struct dbn_trader dbn_trader;

/* One for each thread. */
dbn_trader *dbn_traders_new(dbn_arena *arena, size_t threads);

/* A thread that has opened must keep answering until it has closed. */
void dbn_open_trading(dbn_trader *traders, dbn_team team, dbn_position own);

/* Fails if another thread is asking. */
bool dbn_close_trading(dbn_trader *traders, dbn_team team);

/* Trades if another thread has asked to. */
void dbn_answer_trade(dbn_trader *traders, dbn_team team, dbn_position *own);

/* Call after each batch, with its time. Workers write in order, so an earlier one may lead by so
 * many `batches`, and a later one not at all. */
void dbn_trade_if_behind(dbn_trader *traders, dbn_team team, dbn_position *own, double seconds,
                         size_t batches);

/* A smaller difference in speed gains less than moving the workers' memory costs. */
#define DBN_USUAL_SPEED_RATIO 1.08

/* For tests and benchmarks: sets how many times as quick the other thread must be. */
void dbn_trade_above(double ratio);
