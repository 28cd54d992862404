#pragma once

namespace calculator {

// Evaluates reverse Polish notation. Throws std::exception for a bad expression.
int evaluate(const char *expression);
// The same, with `fallback` for a bad expression.
int evaluate_or(const char *expression, int fallback);
// The what() of the last exception that evaluate_or caught.
const char *last_error();
// How many evaluations have begun and not run their destructors.
int unfinished();
// Throws something that is no std::exception.
void throw_number(int number);

} // namespace calculator
