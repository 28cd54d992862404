/* What C does on Linux, though no standard promises it. */

int registered(void);
int overridden(void);

int fewer_parameters(void);
int ignored_result(void);
int unread_parameter(void);
int other_widths(void);
double mixed_registers(void);
int through_void_pointer(void);
int cast_at_start(void);
int lacking_argument(void);
int variadic_pointer(void);

int disagreeing_files(void);

/* Each gives 0, or the line of the check that has failed. */
int scratch_file(void);
int absent_calls(void);
int signal_details(void);

int is_little_endian(void);
int has_caller(void);
