#include "tool.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int outcome(int failed) { return failed ? -errno : 0; }

const char *variable(const char *name) { return getenv(name); }

int shout(void) {
    int count = 0;
    for (int c; (c = getchar()) != EOF; count++) putchar(toupper(c));
    if (ferror(stdin)) return -errno;
    fprintf(stderr, "%d bytes\n", count);
    return outcome(fflush(stdout) || ferror(stdout));
}

int copy_file(const char *from, const char *to, const char *mode) {
    FILE *in = fopen(from, "r");
    if (!in) return -errno;
    FILE *out = fopen(to, mode);
    for (int c; out && (c = getc(in)) != EOF;) putc(c, out);
    int result = outcome(!out || fclose(out));
    fclose(in);
    return result;
}

int size_of_file(const char *name) {
    struct stat status;
    return stat(name, &status) ? -errno : (int)status.st_size;
}

int last_byte(int descriptor) {
    unsigned char byte = 0;
    return lseek(descriptor, -1, SEEK_END) < 0 || read(descriptor, &byte, 1) < 0 ? -errno : byte;
}

int truncate_file(const char *name) { return outcome(truncate(name, 1)); }
int truncate_descriptor(int descriptor) { return outcome(ftruncate(descriptor, 1)); }
int touch(int descriptor) { return outcome(futimens(descriptor, NULL)); }
int remove_file(const char *name) { return outcome(unlink(name)); }
int nap(unsigned seconds) { return outcome(sleep(seconds)); }

int size_of_folder(const char *name) {
    DIR *folder = opendir(name);
    if (!folder) return -errno;
    int total = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%s", name, entry->d_name);
        if (entry->d_type == DT_REG) total += size_of_file(path);
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.') total += size_of_folder(path);
    }
    closedir(folder);
    return total;
}
