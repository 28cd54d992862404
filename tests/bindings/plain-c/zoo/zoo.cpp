#include "zoo.hpp"

namespace zoo {

static int living;
int alive() { return living; }

Animal::Animal(std::string name) : name_(std::move(name)) { living++; }
Animal::Animal(const Animal &other) : Animal(other.name_) {}
Animal::~Animal() { living--; }
int Animal::legs() const { return 4; }

int Guarded::kind() const { return 1; }
Guarded *Guarded::only() {
    struct Special : Guarded {
        int kind() const override { return 2; }
    };
    return new Special;
}

Tag::Tag(int number) : number(number) { living++; }
Tag::Tag(const Tag &other) : Tag(other.number) {}
Tag::~Tag() { living--; }
Tag next(Tag tag) { return Tag(tag.number + 1); }

int after_empty(Empty, int value) { return value; }

Ledger tally(const std::vector<int> &values) {
    Ledger ledger;
    for (int value : values) ledger.counts[value]++;
    return ledger;
}
int count_of(Ledger ledger, int value) { return ledger.counts[value]; }

std::unique_ptr<Animal> hatch() { return std::make_unique<Duck>(); }
int race(std::unique_ptr<Animal> animal) { return animal->speed(); }

std::string greet(const std::string &name) { return "Hello, " + name; }
std::string_view initial(std::string_view name) { return name.substr(0, 1); }

std::vector<double> halves(std::span<const int> values) {
    std::vector<double> all;
    for (int value : values) all.push_back(value / 2.0);
    return all;
}

bool append(std::string *text, char letter) { return *text += letter, true; }

void negate(std::span<int> values) {
    for (int &value : values) value = -value;
}

}
