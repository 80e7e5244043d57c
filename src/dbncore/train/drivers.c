/* The ways of sharing an epoch among workers. A thread takes on several workers in turn when the
 * runtime grants too few, so none of them waits for a worker that does not exist. */
#include "train/trainer.h"

enum { MAX_MISSED_TURNS = 2 };
enum { MIN_LEAD = 2 }; /* batches, since a trade keeps one thread waiting for part of one */

/* All threads work on each batch: the serial algorithm, and with one thread the serial driver. */
static void run_sync(void *argument, dbn_team team) {
    dbn_trainer *trainer = argument;
    DBN_EACH(batch, trainer->batches) dbn_train_batch(trainer, team, batch);
}

/* Returns the first batch of a round, in which each worker has one turn. */
static size_t start_of(const dbn_trainer *trainer, size_t round) {
    return trainer->batches.begin + round * trainer->parallel.workers * trainer->parallel.period;
}

static dbn_position position_of(const dbn_trainer *trainer, size_t worker, size_t round) {
    return (dbn_position){worker, round, start_of(trainer, round) + worker};
}

/* Ends a worker's turn, or returns false if that has to wait for another thread. */
typedef bool (*turn_ending)(dbn_trainer *trainer, dbn_team team, dbn_position at);

static void take_turns(dbn_trainer *trainer, dbn_team team, turn_ending ends_turn) {
    size_t workers = trainer->parallel.workers, end = trainer->batches.end, spins = 0;
    size_t lead = workers * dbn_max(MIN_LEAD, trainer->parallel.period / 4);
    dbn_position at = position_of(trainer, team.rank, 0);
    dbn_open_trading(trainer->traders, team, at);
    for (;;) {
        dbn_answer_trade(trainer->traders, team, &at);
        if (start_of(trainer, at.round) >= end) {
            if (dbn_close_trading(trainer->traders, team)) return;
        } else if (at.batch < dbn_min(end, start_of(trainer, at.round + 1))) {
            double started = dbn_seconds();
            dbn_train_batch(trainer, DBN_ALONE, at.batch);
            at.batch += workers, spins = 0;
            dbn_trade_if_behind(trainer->traders, team, &at, dbn_seconds() - started, lead);
        } else if (!ends_turn(trainer, team, at)) {
            dbn_pause(spins++);
        } else if (at.worker + team.size < workers) {
            at = position_of(trainer, at.worker + team.size, at.round);
        } else {
            at = position_of(trainer, at.worker % team.size, at.round + 1);
        }
    }
}

static bool writes_nothing(dbn_trainer *trainer, dbn_team team, dbn_position at) { return true; }

static void run_hogwild(void *argument, dbn_team team) {
    take_turns(argument, team, writes_nothing);
}

/* Adds a worker's progress to the shared parameters and refreshes its copy.
 *
 * All workers mend the same error in a stiff direction, so only `scale` of their progress is safe
 * to write at once. The rest joins a backlog, which is written over so many turns that they can
 * answer it. That is kept for a learning rate of one, to die away with the schedule. */
DBN_INLINE void write_lines(const dbn_shared *shared, size_t worker, dbn_range range,
                            dbn_parallel how, float rate, bool has_backlog) {
    float *restrict parameters = shared->layer.weights.data, *restrict backlog =
                                                                 shared->backlog[worker];
    float *restrict local = shared->local[worker], *restrict snapshot = shared->snapshot[worker];
    float deferred = rate > 0 ? (1 - how.scale) / rate : 0, due = how.catch_up * rate;
    dbn_matrix weights = shared->layer.weights;
    size_t tail = dbn_tail_offset(&shared->layer), col = range.begin % weights.stride;
    /* A line at a time, leaving out those of padding: a third of a narrow layer's. */
    for (size_t line = range.begin; line < range.end; line += DBN_PAD) {
        for (size_t i = line; i < line + DBN_PAD && (col < weights.cols || line >= tail);
             i += LANES) {
            vec progress = load(local + i) - load(snapshot + i);
            vec sum = load(parameters + i) + how.scale * progress;
            if (has_backlog) {
                vec owed = load(backlog + i) + deferred * progress;
                sum += due * owed;
                store(backlog + i, (1 - how.catch_up) * owed);
            }
            store(parameters + i, sum), store(local + i, sum), store(snapshot + i, sum);
        }
        col = col + DBN_PAD == weights.stride ? 0 : col + DBN_PAD;
    }
}

/* `batch` is the first of the round. */
static void write_back(const dbn_trainer *trainer, const dbn_shared *shared, size_t worker,
                       dbn_range range, size_t batch) {
    float rate = trainer->epoch.rates[batch];
    if (shared->backlog[worker]) write_lines(shared, worker, range, trainer->parallel, rate, true);
    else write_lines(shared, worker, range, trainer->parallel, rate, false);
}

/* Each slice has a token of its own and they go round together, so that many workers can be
 * writing at once. Every parameter still sees the same writes in the same order. */
static void write_in_turn(dbn_trainer *trainer, size_t worker, size_t turn, size_t batch) {
    for (dbn_shared *shared = trainer->shared; shared < trainer->shared + trainer->n_shared;
         shared++) {
        for (size_t slice = 0; slice < shared->n_slices; slice++) {
            dbn_team slicer = {slice, shared->n_slices, NULL};
            dbn_wait_until(&shared->tokens[slice], turn);
            write_back(trainer, shared, worker,
                       dbn_part(slicer, dbn_layer_size(&shared->layer), DBN_PAD), batch);
            atomic_store_explicit(&shared->tokens[slice].value, turn + 1, memory_order_release);
        }
    }
}

/* Once the first token has come, the others are sure to follow it. */
static bool writes_in_turn(dbn_trainer *trainer, dbn_team team, dbn_position at) {
    size_t turn = at.round * trainer->parallel.workers + at.worker;
    if (trainer->n_shared && trainer->shared->tokens->value < turn) return false;
    write_in_turn(trainer, at.worker, turn, start_of(trainer, at.round));
    return true;
}

static void run_token(void *argument, dbn_team team) { take_turns(argument, team, writes_in_turn); }

/* A worker that finds the token writes what it has, and one that does not trains on. It waits only
 * once it is so far behind that its update would do harm, and while the holder can still come. */
static bool writes_if_it_can(dbn_trainer *trainer, dbn_team team, dbn_position at) {
    size_t holder = trainer->turn->value % trainer->parallel.workers;
    if (holder != at.worker) {
        dbn_yield(); /* the holder may be waiting for this very core */
        return at.round <= trainer->written[at.worker] + MAX_MISSED_TURNS ||
               holder % team.size == at.worker % team.size || trainer->finished->value;
    }
    trainer->written[at.worker] = at.round;
    for (dbn_shared *shared = trainer->shared; shared < trainer->shared + trainer->n_shared;
         shared++)
        write_back(trainer, shared, at.worker, dbn_upto(dbn_layer_size(&shared->layer)),
                   start_of(trainer, at.round));
    trainer->turn->value++;
    return true;
}

/* The slides' own form. At the end each worker takes one last turn, so that no update is lost. */
static void run_token_async(void *argument, dbn_team team) {
    dbn_trainer *trainer = argument;
    EACH_WORKER(worker, trainer, team) trainer->written[worker] = 0;
    take_turns(trainer, team, writes_if_it_can);
    trainer->finished->value = 1;
    dbn_barrier(team);
    EACH_WORKER(worker, trainer, team)
        write_in_turn(trainer, worker, worker, trainer->batches.end - 1);
}

/* The slides' straw man, kept for comparison: all sum their steps, then all update. */
static void run_summed(void *argument, dbn_team team) {
    dbn_trainer *trainer = argument;
    size_t workers = trainer->parallel.workers, length = workers * trainer->parallel.period;
    const dbn_shared *end = trainer->shared + trainer->n_shared;
    for (size_t begin = trainer->batches.begin; begin < trainer->batches.end; begin += length) {
        EACH_WORKER(worker, trainer, team)
            for (size_t batch = begin + worker;
                 batch < dbn_min(begin + length, trainer->batches.end); batch += workers)
                dbn_train_batch(trainer, DBN_ALONE, batch);
        dbn_barrier(team);
        for (const dbn_shared *shared = trainer->shared; shared < end; shared++) {
            float *parameters = shared->layer.weights.data, scale = trainer->parallel.scale;
            DBN_EACH(worker, dbn_upto(workers)) {
                const float *local = shared->local[worker], *start = shared->snapshot[0];
                DBN_EACH(i, dbn_part(team, dbn_layer_size(&shared->layer), DBN_PAD))
                    parameters[i] += scale * (local[i] - start[i]);
            }
            dbn_copy(shared->snapshot[0], parameters,
                     dbn_part(team, dbn_layer_size(&shared->layer), DBN_PAD));
        }
        dbn_barrier(team);
        EACH_WORKER(worker, trainer, team)
            for (const dbn_shared *shared = trainer->shared; shared < end; shared++)
                dbn_copy(shared->local[worker], shared->layer.weights.data,
                         dbn_upto(dbn_layer_size(&shared->layer)));
    }
}

const dbn_driver *dbn_find_driver(const char *name) {
    static const dbn_driver drivers[] = {
        {"sync", false, false, run_sync},   {"hogwild", true, false, run_hogwild},
        {"token", true, true, run_token},   {"token-async", true, true, run_token_async},
        {"summed", true, true, run_summed},
    };
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++)
        if (!strcmp(name, drivers[i].name)) return &drivers[i];
    return NULL;
}
