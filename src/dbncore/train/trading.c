#include "train/trading.h"

enum { TIMED_BATCHES = 16 }; /* in a thread's running mean */
enum { CLOSED, OPEN, ASKED /* plus the rank that asks */ };

struct dbn_trader {
    dbn_counter state, answers;
    dbn_position offer; /* while it waits for an answer */
    size_t n_batches;
    /* What the others choose by. It may be out of date, which costs only time. */
    _Alignas(64) atomic_size_t worker, batch;
    _Atomic double seconds;
};

static double min_ratio = DBN_USUAL_SPEED_RATIO;

void dbn_trade_above(double ratio) { min_ratio = ratio; }

dbn_trader *dbn_traders_new(dbn_arena *arena, size_t threads) {
    return DBN_NEW(arena, dbn_trader, threads);
}

static bool changes_state(dbn_trader *trader, size_t from, size_t to) {
    return atomic_compare_exchange_strong(&trader->state.value, &from, to);
}

static void show(dbn_trader *trader, dbn_position position) {
    atomic_store_explicit(&trader->worker, position.worker, memory_order_relaxed);
    atomic_store_explicit(&trader->batch, position.batch, memory_order_relaxed);
}

void dbn_open_trading(dbn_trader *traders, dbn_team team, dbn_position own) {
    show(&traders[team.rank], own);
    traders[team.rank].state.value = OPEN;
}

bool dbn_close_trading(dbn_trader *traders, dbn_team team) {
    return changes_state(&traders[team.rank], OPEN, CLOSED);
}

void dbn_answer_trade(dbn_trader *traders, dbn_team team, dbn_position *own) {
    size_t state = traders[team.rank].state.value;
    if (state < ASKED) return;
    dbn_trader *asker = &traders[state - ASKED];
    dbn_position offered = asker->offer;
    asker->offer = *own, *own = offered;
    asker->answers.value++;
    dbn_open_trading(traders, team, *own);
}

/* A thread closes before it asks, so two never wait for each other. */
static void ask(dbn_trader *traders, dbn_team team, dbn_trader *other, dbn_position *own) {
    dbn_trader *me = &traders[team.rank];
    if (!dbn_close_trading(traders, team)) return;
    size_t answers = me->answers.value;
    me->offer = *own;
    if (changes_state(other, OPEN, ASKED + team.rank)) dbn_wait_until(&me->answers, answers + 1);
    *own = me->offer;
    dbn_open_trading(traders, team, *own);
}

void dbn_trade_if_behind(dbn_trader *traders, dbn_team team, dbn_position *own, double seconds,
                         size_t batches) {
    if (team.size == 1) return;
    dbn_trader *me = &traders[team.rank];
    double mean = me->seconds;
    mean += (seconds - mean) / (double)dbn_min(++me->n_batches, TIMED_BATCHES);
    atomic_store_explicit(&me->seconds, mean, memory_order_relaxed);
    show(me, *own);
    /* One other thread at a time, since each look costs a cache line. */
    dbn_trader *other = &traders[(team.rank + 1 + me->n_batches % (team.size - 1)) % team.size];
    size_t allowed = other->worker < own->worker ? batches : 0;
    if (other->batch > own->batch + allowed && mean > min_ratio * other->seconds)
        ask(traders, team, other, own);
}
