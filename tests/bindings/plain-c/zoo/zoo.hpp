// Each way in which C++ passes, makes and calls an object.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "zoo/version.hpp"

namespace zoo {

// How many animals and tags there are.
int alive();

class Animal {
public:
    explicit Animal(std::string name);
    Animal(const Animal &other);
    virtual ~Animal();
    virtual int legs() const;
    virtual int speed() const = 0;
    const std::string &name() const { return name_; }

private:
    std::string name_;
};

struct Swimmer {
    virtual ~Swimmer() {}
    virtual int depth() const { return 1; }
};

class Duck : public Animal, public Swimmer {
public:
    Duck() : Animal("duck") {}
    explicit Duck(std::string_view name) : Animal(std::string(name)) {}
    int legs() const override { return 2; }
    int speed() const override { return 30; }
    int depth() const override { return 3; }
};

class Guarded {
public:
    static Guarded *only();
    virtual int kind() const;

protected:
    virtual ~Guarded() {}
};

// It has one field, and still is not passed as that.
struct Tag {
    int number;
    explicit Tag(int number);
    Tag(const Tag &other);
    ~Tag();
};
Tag next(Tag tag);

struct Empty {};
int after_empty(Empty, int value);

struct Ledger {
    std::map<int, int> counts;
};
Ledger tally(const std::vector<int> &values);
int count_of(Ledger ledger, int value);

std::unique_ptr<Animal> hatch();
int race(std::unique_ptr<Animal> animal);

std::string greet(const std::string &name);
std::string_view initial(std::string_view name);
std::vector<double> halves(std::span<const int> values);
bool append(std::string *text, char letter);
void negate(std::span<int> values);

}
