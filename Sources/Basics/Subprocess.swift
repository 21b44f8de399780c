import CSystem
import Glibc

/// Other programs, always started directly and never through a shell.
package enum Subprocess {
    /// Any stream that is not given is /dev/null. `package` is what to install if the program is missing.
    package static func spawn(
        _ words: [String], input: Int32 = -1, output: Int32 = -1, errors: Int32 = -1, report: Int32 = -1,
        package: String? = nil
    ) throws(Failure) -> pid_t {
        var child: pid_t = 0
        let errorNumber = withVector(words) { dyad_spawn($0, [input, output, errors, report], &child) }
        if errorNumber == ENOENT, let package { throw .missing(words[0], package: package) }
        guard errorNumber == 0 else { throw .system("run \(words[0])", errorNumber: errorNumber) }
        return child
    }

    /// Splits at spaces, and honours quotes and backslashes as a shell does, but expands nothing. Nil for an open quote.
    package static func words(in command: String) -> [String]? {
        var (words, word, quote, rest) = ([String](), String?.none, Character?.none, command[...])
        while var character = rest.popFirst() {
            if character == quote || (quote == nil && "'\"".contains(character)) {
                (quote, word) = (quote == nil ? character : nil, word ?? "")
            } else if quote == nil, character.isWhitespace {
                words += word.take().map { [$0] } ?? []
            } else {
                if character == "\\", quote != "'", let escaped = rest.popFirst() { character = escaped }
                word = (word.take() ?? "") + String(character)
            }
        }
        return quote == nil ? words + (word.map { [$0] } ?? []) : nil
    }

    /// How a program ended, from the status that `waitpid` gave. It follows the program's name.
    package static func describe(status: Int32) -> String {
        let signal = status & 0x7f
        return signal == 0 ? "exited with status \(status >> 8)" : "was killed by signal \(signal)"
    }

    /// `words[0]` is a path, and `descriptors` become the program's 0, 1, 2 and so on.
    package static func spawn(_ words: [String], inheriting descriptors: [Int32]) throws(Failure) -> pid_t {
        var child: pid_t = 0
        let errorNumber = withVector(words) { dyad_spawn_inheriting($0, descriptors, Int32(descriptors.count), &child) }
        guard errorNumber == 0 else { throw .system("run \(words[0])", errorNumber: errorNumber) }
        return child
    }

    /// Returns only if it fails.
    package static func replaceThisProcess(with words: [String]) {
        _ = withVector(words) { execv(words[0].systemString, $0) }
    }

    /// Runs it to its end, and returns its exit status and the first MiB of its output.
    package static func capture(
        _ words: [String], input: Int32 = -1, package: String, until deadline: Instant?
    ) throws(Failure) -> (status: Int32, output: Bytes) {
        let (reading, writing) = try pipe()
        defer { close(reading) }
        let child: pid_t
        do {
            defer { close(writing) }
            child = try spawn(words, input: input, output: writing, package: package)
        }
        var (output, status, isAtEnd) = (Bytes(), Int32(0), false)
        let stream = Descriptor(reading, name: words[0])
        while !isAtEnd, output.count < 1 << 20, stream.wait(for: POLLIN, until: deadline) {
            let more = (try? stream.read()) ?? []
            output += more
            isAtEnd = more.isEmpty
        }
        if !isAtEnd { kill(child, SIGKILL) }
        waitpid(child, &status, 0)
        return (status & 0x7f == 0 ? status >> 8 : -1, output)
    }

    package static func pipe() throws(Failure) -> (reading: Int32, writing: Int32) {
        var ends: [Int32] = [-1, -1]
        guard Glibc.pipe(&ends) == 0 else { throw .system("make a pipe") }
        return (ends[0], ends[1])
    }

    private static func withVector(_ words: [String], _ body: ([UnsafeMutablePointer<CChar>?]) -> Int32) -> Int32 {
        let vector = words.map { strdup($0.systemString) }
        defer { for word in vector { free(word) } }
        return body(vector + [nil])
    }
}

extension Failure {
    /// An optional part's library or tool.
    package static func missing(_ what: String, package: String) -> Self {
        Self(
            .failed, .notInstalled, "this needs \(what), which is not installed",
            remedy: "install the package \(package)")
    }
}
