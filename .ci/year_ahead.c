/* Preloaded into a process, this puts its clock a year ahead, and the times of the files that are written meanwhile.
 * libfaketime 0.9.10 would not do: under it, Python's sleep fails or its timed waits hang, and files keep real times.
 * YEAR_AHEAD_SINCE is the real Unix time at which the run began. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define YEAR (365 * 24 * 3600)
#define ORIGINAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int (*original_clock)(clockid_t, struct timespec *);
static time_t started_at;

__attribute__((constructor)) static void start(void) {
    const char *given = getenv("YEAR_AHEAD_SINCE");
    original_clock = ORIGINAL(clock_gettime);
    started_at = given ? atoll(given) : time(NULL) - YEAR;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    /* Another library's constructor may ask before ours has run. */
    int failed = original_clock ? original_clock(clock, now) : syscall(SYS_clock_gettime, clock, now);
    if (!failed && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) now->tv_sec += YEAR;
    return failed;
}

int gettimeofday(struct timeval *restrict result, void *restrict zone) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    TIMESPEC_TO_TIMEVAL(result, &now);
    return 0;
}

time_t time(time_t *result) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return result ? (*result = now.tv_sec) : now.tv_sec;
}

/* multiprocessing gives the kernel its deadlines by the wall clock. */
int sem_timedwait(sem_t *restrict semaphore, const struct timespec *restrict deadline) {
    return ORIGINAL(sem_timedwait)(semaphore, &(struct timespec){deadline->tv_sec - YEAR, deadline->tv_nsec});
}

/* Only what the kernel stamped during this run moves. A time that a test set stays, and so does cached bytecode's. */
static void move_stamp(struct timespec *stamp) {
    if (started_at <= stamp->tv_sec && stamp->tv_sec <= time(NULL) - YEAR) stamp->tv_sec += YEAR;
}

static int moved(int failed, struct stat64 *file) {
    if (!failed) {
        move_stamp(&file->st_mtim);
        move_stamp(&file->st_ctim);
    }
    return failed;
}

int stat64(const char *path, struct stat64 *file) { return moved(ORIGINAL(stat64)(path, file), file); }
int lstat64(const char *path, struct stat64 *file) { return moved(ORIGINAL(lstat64)(path, file), file); }
int fstat64(int opened, struct stat64 *file) { return moved(ORIGINAL(fstat64)(opened, file), file); }
int fstatat64(int folder, const char *path, struct stat64 *file, int flags) {
    return moved(ORIGINAL(fstatat64)(folder, path, file, flags), file);
}
