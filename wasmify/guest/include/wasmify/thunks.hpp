// What the thunks for a C++ library use. src/frontend/header/cxx writes those.
#pragma once

#include <new>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <type_traits>

namespace wasmify {

template <class T> using Same = T;
template <class Class, class T> using Member = T Class::*;
template <class T> using Plain = typename std::remove_cv<T>::type;

template <class T> T &&moved(T &object) { return static_cast<T &&>(object); }

// An object's bytes, which C passes as it passes any struct.
template <class T> struct alignas(T) Bytes {
    unsigned char bytes[sizeof(T)];
};

// What a call by value makes of an object: a copy, or else a move.
template <class T>
typename std::conditional<std::is_copy_constructible<T>::value, const T &, T &&>::type take(T &object) {
    return static_cast<T &&>(object);
}

// A copy of the object whose bytes these are. Their owner still has to destroy that object.
template <class T, class From> Plain<T> from_bytes(const From &from) {
    Bytes<T> copy;
    memcpy(&copy, &from, sizeof copy);
    asm volatile("" : : "r"(&copy) : "memory");
    return *reinterpret_cast<const T *>(&copy);
}

// Makes an object and gives it up as bytes, which its new owner may move.
template <class T, class To, class Make> To to_bytes(Make make) {
    Bytes<T> place;
    ::new (static_cast<void *>(&place)) Plain<T>(make());
    for (size_t at = 0; !std::is_trivially_copyable<T>::value && at + 8 <= sizeof place; at += 8) {
        size_t word;
        memcpy(&word, place.bytes + at, 8);
        if (word - reinterpret_cast<size_t>(&place) < sizeof place) {
            fputs("the result points into itself, so it cannot be returned as a struct; call the "
                  "function whose name ends in `_rs`", stderr);
            abort();
        }
    }
    To to;
    memcpy(&to, &place, sizeof to);
    return to;
}

// A copy of the elements, for the host to read once the call has returned. It lasts until the next
// call that uses the same slot.
template <int slot> const void *keep(const void *data, size_t size) {
    static void *kept;
    void *copy = malloc(size + 1);
    if (!copy) abort();
    if (size) memcpy(copy, data, size);
    free(kept);
    return kept = copy;
}

template <int slot, class Element, class Sequence> const Element *give(const Sequence &all, size_t *len) {
    *len = all.size();
    return static_cast<const Element *>(keep<slot>(all.data(), all.size() * sizeof(Element)));
}

// Memory of its own for the elements of a span that a function may change.
template <class Element> struct Elements {
    Element *start;
    Elements(const Element *from, size_t len) : start(new Element[len + 1]) {
        memcpy(start, from, len * sizeof(Element));
    }
    ~Elements() { delete[] start; }
};

// Runs the action when the scope ends, which is after a `return` has made its value.
template <class Action> struct Finally {
    Action action;
    ~Finally() { action(); }
};

}
