// Uses the run-time support of C++: exceptions, type information, allocation, statics and containers.

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <unordered_set>
#include <vector>

struct Noisy {
    int id;
    ~Noisy() { printf("~%d/%d ", id, std::uncaught_exceptions()); }
};

struct Top { int top = 1; virtual ~Top() = default; };
struct Left : virtual Top { int left = 2; };
struct Right : virtual Top { int right = 3; };
struct Diamond : Left, Right {};
struct First : Top {};
struct Second : Top {};
struct Twice : First, Second {};
struct Hidden : private Top { Top *base() { return this; } };
struct Custom : std::runtime_error { using runtime_error::runtime_error; };
struct Bare : std::exception {};

static void attempt(const std::function<void()> &action) {
    try {
        Noisy noisy{0};
        action();
    } catch (const Right &right) { printf("right %d %d", right.right, right.top);
    } catch (Top top) { printf("top %d", top.top);
    } catch (Right *right) { printf("right* %d", right ? right->right : 0);
    } catch (const Top *top) { printf("top* %d", top->top);
    } catch (const int *const *number) { printf("int** %d", **number);
    } catch (const char *text) { printf("text %s", text);
    } catch (void *) { printf("void*");
    } catch (long number) { printf("long %ld", number);
    } catch (std::logic_error error) { printf("logic %s", error.what());
    } catch (const std::exception &error) { printf("%s %s", typeid(error).name(), error.what());
    } catch (...) { printf("other");
    }
    putchar('\n');
}

template <class To> static long cast(Top *from) {
    To *to = dynamic_cast<To *>(from);
    return to ? reinterpret_cast<char *>(from) - reinterpret_cast<char *>(to) : -1;
}

static int flaky() {
    static int tries;
    return ++tries < 2 ? throw 5L : tries;
}

static void with_static() {
    static Noisy once{flaky()};
    printf("static %d ", once.id);
}

static void containers() {
    std::map<int, int> tree;
    for (int step = 0; step < 3000; step++) {
        int key = rand() % (step < 100 ? 4 : 200);
        if (!tree.erase(key)) tree[key] = step;
        // The shape and colours of the tree must be those that libstdc++ gives it.
        unsigned long digest = 0;
        for (auto at = tree.begin(); step % 10 == 0 && at != tree.end(); ++at) {
            digest = digest * 31 + at->first * 8 + at._M_node->_M_color + 2 * !at._M_node->_M_left + 4 * !at._M_node->_M_right;
        }
        if (digest) printf("%lx:%d ", digest, tree.rbegin()->first);
    }
    std::unordered_set<std::string> words;
    std::list<int> numbers, others;
    for (auto at = tree.rbegin(); at != tree.rend(); ++at) {
        words.insert(std::string(at->first % 19, 'x') + std::to_string(at->second));
        numbers.push_front(at->second);
    }
    words.reserve(300);
    for (const std::string &word : words) printf("%s ", word.c_str());
    numbers.sort(), numbers.pop_back(), numbers.reverse(), numbers.swap(others), numbers.reverse();
    for (int number : others) printf("%d ", number);
    printf("%zu %d\n", words.bucket_count(), others.back());
}

int main() {
    containers();
    static Diamond diamond;
    static Twice twice;
    static Hidden hidden;
    static int seven = 7, *pointer = &seven;
    attempt([] { throw Diamond(); });
    attempt([] { throw Left(); });
    attempt([] { throw Twice(); });
    attempt([] { throw Hidden(); });
    attempt([] { throw &diamond; });
    attempt([] { throw static_cast<const Diamond *>(&diamond); });
    attempt([] { throw static_cast<Diamond *>(nullptr); });
    attempt([] { throw &twice; });
    attempt([] { throw nullptr; });
    attempt([] { throw &pointer; });
    attempt([] { throw "text"; });
    attempt([] { throw 1; });
    attempt([] { throw Custom("custom"); });
    attempt([] { throw Bare(); });
    attempt([] { throw std::invalid_argument("argument"); });
    attempt([] { throw std::bad_alloc(); });
    attempt([] { std::vector<int>(3).at(4) = 1; });
    attempt([] { std::optional<int>().value(); });
    attempt([] { std::function<void()>()(); });
    attempt([] { (void)dynamic_cast<Twice &>(static_cast<Top &>(diamond)); });
    attempt([] { try { throw Noisy{1}; } catch (Noisy &) { try { throw; } catch (...) { printf("again "); } throw; } });
    attempt([] { try { throw Noisy{2}; } catch (...) { throw 3L; } });
    attempt([] {
        std::exception_ptr kept;
        try { throw Noisy{4}; } catch (...) { kept = std::current_exception(); }
        printf("kept ");
        std::rethrow_exception(kept);
    });
    attempt([] { std::rethrow_exception(std::make_exception_ptr(std::range_error("made"))); });
    attempt([] { int items[] = {2, 1}; qsort(items, 2, sizeof *items, [](const void *, const void *) -> int { throw 6L; }); });
    attempt(with_static);
    attempt(with_static);

    for (Top *top : std::initializer_list<Top *>{&diamond, static_cast<Second *>(&twice), hidden.base()}) {
        printf("%ld %ld %ld %ld %ld %ld\n", cast<Right>(top), cast<Diamond>(top), cast<First>(top), cast<Second>(top),
               cast<Twice>(top), cast<Hidden>(top));
    }
    struct alignas(64) Wide { Noisy noisy{8}; };
    delete[] new Wide[2];
    std::unique_ptr<std::exception> owned(new (std::nothrow) std::overflow_error("owned"));
    printf("%s %s\n", owned->what(), typeid(const char *).name());
    std::set_terminate([] { puts("terminate"); exit(0); });
    Noisy never{9};
    throw 10;
}
