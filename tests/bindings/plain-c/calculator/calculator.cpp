#include "calculator.hpp"

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace calculator {
namespace {

int running;
std::string error;

struct Stack {
    std::vector<int> values;

    Stack() { running++; }
    ~Stack() { running--; }

    int pop() {
        if (values.empty()) throw std::underflow_error("an operand is missing");
        int top = values.back();
        values.pop_back();
        return top;
    }
};

} // namespace

int evaluate(const char *expression) {
    Stack stack;
    for (char symbol : std::string_view(expression)) {
        if (symbol >= '0' && symbol <= '9') {
            stack.values.push_back(symbol - '0');
        } else if (symbol == '+' || symbol == '*') {
            int right = stack.pop(), left = stack.pop();
            stack.values.push_back(symbol == '+' ? left + right : left * right);
        } else {
            throw std::invalid_argument(std::string("unknown symbol ") + symbol);
        }
    }
    return stack.pop();
}

int evaluate_or(const char *expression, int fallback) {
    try {
        return evaluate(expression);
    } catch (const std::exception &caught) {
        error = caught.what();
        return fallback;
    }
}

const char *last_error() { return error.c_str(); }

int unfinished() { return running; }

void throw_number(int number) { throw number; }

} // namespace calculator
