/* A function that returns `int` gives 0 or a negative `errno`, unless it says otherwise. */

const char *variable(const char *name);
/* Copies standard input to standard output in upper case, and counts it on standard error. */
int shout(void);
int copy_file(const char *from, const char *to, const char *mode);
/* Gives the size. */
int size_of_file(const char *name);
/* Gives the byte. */
int last_byte(int descriptor);
int truncate_file(const char *name);
int truncate_descriptor(int descriptor);
int touch(int descriptor);
int remove_file(const char *name);
int nap(unsigned seconds);
/* Gives the total size of the files in a folder, at any depth. */
int size_of_folder(const char *name);
