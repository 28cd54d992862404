/* Writes to this many pages, up to 64, and gives the sum of what was there. */
int touch(int pages);
