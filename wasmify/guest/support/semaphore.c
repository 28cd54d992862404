/* Semaphores for one thread. Nothing can raise one while that thread waits, so waiting fails. */
#include <errno.h>
#include <semaphore.h>

#define WEAK __attribute__((weak))
#define COUNT(semaphore) (*(int *)(semaphore))

static int take(sem_t *it, int error) { return COUNT(it) ? COUNT(it)--, 0 : (errno = error, -1); }

WEAK int sem_init(sem_t *it, int is_shared, unsigned count) { return COUNT(it) = count, 0; }
WEAK int sem_destroy(sem_t *it) { return 0; }
WEAK int sem_getvalue(sem_t *it, int *count) { return *count = COUNT(it), 0; }
WEAK int sem_post(sem_t *it) { return COUNT(it)++, 0; }
WEAK int sem_wait(sem_t *it) { return take(it, EDEADLK); }
WEAK int sem_trywait(sem_t *it) { return take(it, EAGAIN); }
WEAK int sem_timedwait(sem_t *it, const struct timespec *end) { return take(it, ETIMEDOUT); }
