/* Each function describes an answer of the C library, in text that lasts until the next call. */

#define _DEFAULT_SOURCE
#define _XOPEN_SOURCE 700
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static _Thread_local char text[256];

static const char *describe(int64_t when, const struct tm *it) {
    snprintf(text, sizeof text,
             "%lld: %d-%02d-%02d %02d:%02d:%02d, weekday %d, day %d, dst %d, offset %ld, zone %s",
             (long long)when, it->tm_year + 1900, it->tm_mon + 1, it->tm_mday, it->tm_hour,
             it->tm_min, it->tm_sec, it->tm_wday, it->tm_yday, it->tm_isdst, (long)it->tm_gmtoff,
             it->tm_zone ? it->tm_zone : "none");
    return text;
}

const char *time_localtime(int64_t when) { return describe(when, localtime(&(time_t){when})); }
const char *time_ctime(int64_t when) { return ctime(&(time_t){when}); }
int64_t time_offset(int64_t when) { return localtime(&(time_t){when})->tm_gmtoff; }

const char *time_localtime_r(int64_t when) {
    struct tm parts;
    return describe(when, localtime_r(&(time_t){when}, &parts));
}

const char *time_strftime(int64_t when) {
    strftime(text, sizeof text, "%F %T %z %Z %s", localtime(&(time_t){when}));
    return text;
}

/* mktime carries the minutes over into hours and days. */
const char *time_mktime(int year, int month, int minutes, int is_dst) {
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = 1};
    parts.tm_min = minutes;
    parts.tm_isdst = is_dst;
    time_t when = mktime(&parts);
    return describe(when, &parts);
}

const char *time_tzset(void) {
    tzset();
    snprintf(text, sizeof text, "%s %s %ld %d", tzname[0], tzname[1], (long)timezone, !!daylight);
    return text;
}
