/* Local time. The host's C library knows the time zone, and answers for it. A guest that has set a
 * TZ of its own gets musl's reading of that, which needs no file for a rule such as "EST5EDT". */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WEAK __attribute__((weak))
#define HOST(name) __attribute__((import_module("wasmify:guest/host"), import_name(name)))

enum { NAME_SIZE = 16, SEASON = 91 * 24 * 60 * 60 };

/* As `zone-at` in guest.wit describes it. */
struct zone {
    int32_t offset, is_daylight;
    char name[NAME_SIZE];
};

HOST("zone-at") bool wasmify_zone_at(int64_t seconds, struct zone *into);
HOST("from-local") int64_t wasmify_from_local(int64_t seconds, int32_t is_daylight);

struct tm *__musl_localtime_r(const time_t *, struct tm *);
time_t __musl_mktime(struct tm *);
void __musl_tzset(void);

/* musl looks for files of zones through these, and a guest has none. */
WEAK const char *__map_file(const char *path, size_t *size) { return NULL; }
WEAK int __munmap(void *start, size_t size) { return 0; }

/* Callers keep the names of zones for good, so each is stored once and never freed. */
static char *lasting(const char *name) {
    static struct known {
        struct known *next;
        char name[NAME_SIZE];
    } *first;
    for (struct known *known = first; known; known = known->next)
        if (strcmp(known->name, name) == 0) return known->name;
    struct known *added = malloc(sizeof *added);
    if (!added) return "";
    added->next = first;
    first = added;
    return strcpy(added->name, name);
}

WEAK void tzset(void) {
    if (getenv("TZ")) return __musl_tzset();
    /* The last four seasons show both kinds of time, if the zone has two. */
    struct zone standard = {0}, summer = {0};
    time_t now = time(NULL);
    for (int season = 0; season < 4; season++) {
        struct zone zone = {0};
        wasmify_zone_at(now - season * SEASON, &zone);
        struct zone *kind = zone.is_daylight ? &summer : &standard;
        if (!kind->name[0]) *kind = zone;
    }
    timezone = -standard.offset;
    daylight = summer.is_daylight;
    tzname[0] = lasting(standard.name);
    tzname[1] = daylight ? lasting(summer.name) : tzname[0];
}

WEAK struct tm *localtime_r(const time_t *seconds, struct tm *tm) {
    if (getenv("TZ")) return __musl_localtime_r(seconds, tm);
    if (!tzname[0]) tzset();
    struct zone zone;
    if (!wasmify_zone_at(*seconds, &zone)) return errno = EOVERFLOW, NULL;
    if (!gmtime_r(&(time_t){*seconds + zone.offset}, tm)) return NULL;
    tm->tm_isdst = zone.is_daylight;
    tm->__tm_gmtoff = zone.offset;
    tm->__tm_zone = lasting(zone.name);
    return tm;
}

WEAK struct tm *localtime(const time_t *seconds) {
    static struct tm tm;
    return localtime_r(seconds, &tm);
}

time_t timegm(struct tm *);

WEAK time_t mktime(struct tm *tm) {
    if (getenv("TZ")) return __musl_mktime(tm);
    struct tm copy = *tm;
    /* A day of the week is written only if the date is in range. */
    copy.tm_wday = -1;
    time_t local = timegm(&copy);
    if (copy.tm_wday < 0) return -1;
    time_t seconds = wasmify_from_local(local, tm->tm_isdst);
    return localtime_r(&seconds, tm) ? seconds : -1;
}

/* musl's own shows only the names that musl has read. */
const char *__tm_to_tzname(const struct tm *tm) { return tm->__tm_zone ? tm->__tm_zone : ""; }
