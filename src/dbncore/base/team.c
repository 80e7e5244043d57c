#include "base/team.h"

#include <stdint.h>
#include <stdio.h>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef _WIN32
#include <windows.h>
#define sched_yield SwitchToThread
#else
#include <pthread.h>
#include <sched.h>
#endif

#if defined(__x86_64__)
#include <xmmintrin.h>
enum { FLUSH_DENORMALS = 0x8040 };
static uint64_t get_float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
static void relax(void) { _mm_pause(); }
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };
static uint64_t get_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static void relax(void) { __asm__ volatile("yield"); }
#else
enum { FLUSH_DENORMALS = 0 };
static uint64_t get_float_mode(void) { return 0; }
static void set_float_mode(uint64_t mode) { (void)mode; }
static void relax(void) {}
#endif

enum { SPINS_BEFORE_YIELD = 200 }; /* a few microseconds: longer than a balanced barrier takes */

typedef struct {
    size_t threads;
    void (*body)(void *, dbn_team);
    void *argument;
    size_t first_rank; /* of OpenMP's threads: 1 if the caller works outside their pool */
    dbn_counter size, arrivals, finished;
} launch;

static void run_member(launch *job, size_t rank, size_t size) {
    uint64_t mode = get_float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    job->body(job->argument, (dbn_team){rank, size, &job->arrivals});
    set_float_mode(mode);
}

static void *run_team(void *argument) {
    launch *job = argument;
#ifdef _OPENMP
#pragma omp parallel num_threads((int)(job->threads - job->first_rank))
    {
        size_t number = (size_t)omp_get_thread_num(), count = (size_t)omp_get_num_threads();
        if (number == 0) job->size.value = job->first_rank + count;
        run_member(job, job->first_rank + number, job->first_rank + count);
        /* OpenMP joins too, but ThreadSanitizer sees only this one. */
        atomic_fetch_add(&job->finished.value, 1);
        if (number == 0) dbn_wait_until(&job->finished, count);
    }
#else
    job->size.value = job->first_rank + 1;
    run_member(job, job->first_rank, job->first_rank + 1);
#endif
    return NULL;
}

#ifdef _WIN32
void dbn_team_init(void) {}
static void start_team(launch *job) { run_team(job); }
#else
/* After a fork, libgomp waits for ever on pool threads that were not copied. Its pool belongs to
 * the thread that opens the region, so a new thread gets a working one. ThreadSanitizer needs
 * the same route, since it cannot see libgomp wake a pooled thread. */
#ifdef __SANITIZE_THREAD__
static bool needs_new_pool = true;
#else
static bool needs_new_pool = false;
#endif

static void note_fork(void) { needs_new_pool = true; }

/* The fork may have come before this library was loaded, after another one had used libgomp. Linux
 * marks such a process, in the ninth field of its stat file (PF_FORKNOEXEC). */
static bool was_forked(void) {
    char line[512] = "";
    unsigned flags = 0;
    FILE *file = fopen("/proc/self/stat", "r");
    if (!file) return false;
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end && sscanf(name_end, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
           flags & 0x40;
}

void dbn_team_init(void) {
    needs_new_pool |= was_forked();
    pthread_atfork(NULL, NULL, note_fork);
}

/* The caller is always the first member, since only it can hear of a signal. */
static void start_team(launch *job) {
    pthread_t leader;
    job->first_rank = needs_new_pool;
    if (!needs_new_pool) {
        run_team(job);
    } else if (pthread_create(&leader, NULL, run_team, job)) {
        run_member(job, 0, 1);
    } else {
        dbn_wait_until(&job->size, 2);
        run_member(job, 0, job->size.value);
        pthread_join(leader, NULL);
    }
}
#endif

void dbn_team_run(size_t threads, void (*body)(void *, dbn_team), void *argument) {
    launch job = {.threads = threads, .body = body, .argument = argument};
    if (threads > 1) start_team(&job);
    else run_member(&job, 0, 1);
}

#ifdef _OPENMP
size_t dbn_max_threads(void) { return (size_t)omp_get_max_threads(); }
size_t dbn_thread_limit(void) { return (size_t)omp_get_thread_limit(); }
double dbn_seconds(void) { return omp_get_wtime(); }
#else
double dbn_seconds(void) { return 0; }
size_t dbn_max_threads(void) { return 1; }
size_t dbn_thread_limit(void) { return 1; }
#endif

void dbn_yield(void) { sched_yield(); }

void dbn_pause(size_t spins) {
    if (spins < SPINS_BEFORE_YIELD) relax();
    else sched_yield();
}

void dbn_wait_until(dbn_counter *counter, size_t value) {
    for (size_t spins = 0; atomic_load_explicit(&counter->value, memory_order_acquire) < value;)
        dbn_pause(spins++);
}

void dbn_barrier(dbn_team team) {
    if (team.size == 1) return;
    size_t ticket = atomic_fetch_add_explicit(&team.arrivals->value, 1, memory_order_acq_rel);
    dbn_wait_until(team.arrivals, (ticket / team.size + 1) * team.size);
}
