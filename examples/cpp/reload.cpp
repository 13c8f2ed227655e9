// Open a model file with the installed library, and swap in a refit while a sender keeps choosing.
//
//     cmake -S examples/cpp -B build/reload -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/reload
//     build/reload/reload link.adamant refit.adamant 4.2 25 200 1 50000
#include <adamant.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

void check(adamant_status status, const std::string &what) {
    if (status != ADAMANT_OK) throw std::runtime_error(what + ": " + adamant_status_text(status));
}

// A model, and the memory that it points into.
class ModelFile {
public:
    explicit ModelFile(const std::string &path) {
        const auto size = static_cast<std::size_t>(std::filesystem::file_size(path));
        lines_ = std::make_unique<CacheLine[]>(size / sizeof(CacheLine) + 1);
        std::ifstream file(path, std::ios::binary);
        file.read(reinterpret_cast<char *>(lines_.get()), static_cast<std::streamsize>(size));
        check(adamant_open(&model_, lines_.get(), static_cast<std::size_t>(file.gcount()), 0), path);
    }
    const adamant_model *model() const { return &model_; }

private:
    struct alignas(64) CacheLine {
        char bytes[64];
    };
    std::unique_ptr<CacheLine[]> lines_;
    adamant_model model_{};
};

// Any thread may choose, and none ever waits. One thread at a time may reload.
class Chooser {
public:
    explicit Chooser(const std::string &path) : file_(path) { adamant_swap_init(&swap_, file_.model()); }

    // For a refused reading, this is the safe option.
    std::uint32_t choose(const std::vector<double> &environment) {
        adamant_decision decision;
        adamant_swap_select(&swap_, environment.data(), nullptr, &decision);
        return decision.option;
    }

    void reload(const std::string &path) {
        ModelFile refit(path);
        check(adamant_swap_publish(&swap_, refit.model()), path);
        while (adamant_swap_settled(&swap_) == ADAMANT_ERROR_BUSY)
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        file_ = std::move(refit);  // frees the old bytes
    }

    // For the thread that reloads.
    const adamant_model *model() const { return file_.model(); }

private:
    ModelFile file_;
    adamant_swap swap_{};
};

// Stands in for the middleware's own thread.
class Sender {
public:
    Sender(Chooser &chooser, const std::vector<double> &environment)
        : thread_([this, &chooser, &environment] {
              while (!stopped_) chooser.choose(environment);
          }) {}
    ~Sender() {
        stopped_ = true;
        thread_.join();
    }

private:
    std::atomic<bool> stopped_{false};
    std::thread thread_;
};

}  // namespace

int main(int count, char **arguments) try {
    if (count < 3) throw std::runtime_error("usage: reload MODEL REFIT READING...");
    Chooser chooser(arguments[1]);
    std::vector<double> environment;
    for (int i = 3; i < count; i++) environment.push_back(std::stod(arguments[i]));
    if (environment.size() != chooser.model()->feature_count) throw std::runtime_error("give one reading a feature");

    Sender sender(chooser, environment);
    std::cout << "before: " << adamant_option_name(chooser.model(), chooser.choose(environment)) << '\n';
    chooser.reload(arguments[2]);
    std::cout << "after: " << adamant_option_name(chooser.model(), chooser.choose(environment)) << '\n';
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
